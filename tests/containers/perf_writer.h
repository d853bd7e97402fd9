/* Writes perf.data files, and the programs that they map. */
#pragma once

#include "tests/containers/etm_writer.h"

#define NO_CPU UINT32_MAX
#define TEXT_OFFSET 0x2000 /* of the code in memory; in the file it lies a page earlier */

struct perf_writer {
    byte_list records, build_ids;
    bool is_pipe;
    uint64_t config,
        sample_type; /* bits to flip in the event's config, and to add to its samples */
    /* For the records that follow. */
    uint32_t pid, cpu;
    uint64_t time;
    uint64_t offsets[4]; /* in each CPU's buffer */
};

/* An ELF file with an execute-only segment, whose build id is twenty times `id`. */
void write_program(const char *name, unsigned machine, uint8_t id, const void *code, size_t size);

/* One nanosecond is one TSC tick, and an MTC packet comes every 800. */
void write_pt_info(struct perf_writer *writer, bool is_snapshot);
/* For two CPUs, with the trace IDs 0x10 and 0x12. */
void write_etm_info(struct perf_writer *writer, bool is_ete);
/* A record of the kernel's, with the writer's task, time and CPU after it. */
void write_record(struct perf_writer *writer, uint32_t type, uint16_t misc, const void *body,
                  size_t size);
/* Maps the program's code as if it were loaded at `base`. An `id` of 0 gives no build id. */
void write_mapping(struct perf_writer *writer, const char *path, uint64_t base, uint8_t id);
void write_build_id(struct perf_writer *writer, const char *path, uint8_t id);
void write_aux(struct perf_writer *writer, uint64_t offset, uint64_t size, uint64_t flags);
void write_auxtrace(struct perf_writer *writer, const byte_list *trace);
/* Both of the above. */
void write_trace(struct perf_writer *writer, const byte_list *trace, uint64_t flags);
byte_list zstd_compress(const uint8_t *bytes, size_t size);
/* Turns the records from `start` on into compressed ones, cut without regard to their ends. */
void compress_records(struct perf_writer *writer, size_t start, uint32_t type);
/* Writes "perf.data" in the scratch folder. */
void save_perf_data(const struct perf_writer *writer);
