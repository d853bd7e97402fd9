/* The layout of perf.data: its header, records and features, in a file or from a pipe (Linux,
 * tools/perf/Documentation/perf.data-file-format.txt). */
#pragma once

#include "base/file.h"
#include "base/table.h"
#include "decoders/containers/perf/inflate.h"

enum {
    PERF_MAX_ATTRS = 65536,
    PERF_MAX_IDS = 4 << 20,
};

#define PERF_NONE UINT32_MAX /* no pid, tid or CPU */

/* Records that perf itself writes. */
enum perf_tool_record {
    PERF_TOOL_ATTR = 64,
    PERF_TOOL_TRACING_DATA = 66,
    PERF_TOOL_BUILD_ID = 67,
    PERF_TOOL_AUXTRACE_INFO = 70,
    PERF_TOOL_AUXTRACE = 71,
    PERF_TOOL_FEATURE = 80,
    PERF_TOOL_COMPRESSED = 81,
    PERF_TOOL_COMPRESSED2 = 83,
    /* Not in any file: the body is the text of the CPUID feature. */
    PERF_TOOL_CPUID = -1,
};

/* Borrowed for the call, except for the payload, which lies in the file. */
struct perf_record {
    int32_t type;
    uint16_t misc;
    struct file_view body;    /* after the header */
    struct file_view payload; /* the trace bytes after an AUXTRACE */
    uint64_t offset;          /* in the file; for a compressed record, that of its wrapper */
};

/* Where and when the kernel wrote a record. */
struct perf_stamp {
    uint64_t time;
    uint32_t pid, tid, cpu;
    bool has_time;
};

struct perf_attr {
    uint64_t config, sample_type;
    uint32_t type;
    bool stamps_records;
};

/* Fill in the first group and zero the rest. */
struct perf_file {
    const char *path;
    struct file_view view;
    int (*take)(void *context, const struct perf_record *record);
    void *context;

    VEC(struct perf_attr) attrs;
    struct table attr_by_id;
    bool is_compressed;
    struct perf_inflater inflater;
};

bool perf_file_has_magic(struct file_view view);
/* Passes on each record, and the build ids and CPUID of the features as records too. After damage,
 * all that came before it has been passed on. */
int perf_file_read(struct perf_file *file);
void perf_file_finish(struct perf_file *file);

struct perf_stamp perf_file_stamp(const struct perf_file *file, const struct perf_record *record);
/* Fails with the file's name and the offset. */
int perf_file_damage(const struct perf_file *file, uint64_t offset, const char *what);

/* Whatever lies past the end of the view reads as 0. */
uint64_t perf_u64(struct file_view view, uint64_t offset);
uint32_t perf_u32(struct file_view view, uint64_t offset);
/* The part of `view` from `offset`, with up to `size` bytes. */
struct file_view perf_slice(struct file_view view, uint64_t offset, uint64_t size);
