/* A perf.data file with a hardware trace. It is read twice: first for all but the trace bytes,
 * as records about code may come after the trace that needs them, and then for the trace. */
#pragma once

#include "decoders/containers/perf/file.h"
#include "decoders/containers/perf/pt_clock.h"
#include "decoders/containers/perf/tasks.h"

enum {
    PERF_MAX_BUFFERS = 65536,
    PERF_MAX_NOTES = 64 << 20, /* records of the kinds that are kept in memory */
};

/* An AUXTRACE record: bytes that perf copied out of a buffer. */
struct perf_chunk {
    struct file_view bytes;
    uint64_t offset;    /* in the buffer's stream */
    uint64_t reference; /* for PT, the TSC at about that time */
    uint64_t file_offset;
    struct perf_moment moment;
    uint32_t cpu, tid;
    uint32_t buffer; /* an index */
    uint8_t padding; /* zeros at the end that are no part of the stream, where that is known */
};

/* An AUX record: bytes that the trace unit wrote between a start and a stop. */
struct perf_piece {
    struct range offsets;
    struct perf_moment moment;
    uint64_t earliest; /* the time of the piece before it */
    uint32_t pid, tid, cpu;
    uint32_t buffer; /* an index, or PERF_NONE if the file has none of that buffer's bytes */
    bool is_raw;     /* CoreSight without frames */
    bool lost_trace;
    bool seen; /* its bytes are in the file */
};

/* What a chunk has of one piece. */
struct perf_part {
    struct file_view bytes;
    const struct perf_chunk *chunk;
    const struct perf_piece *piece; /* without an AUX record, one that is made up */
};

struct perf_etm_unit {
    struct etm_format format;
    uint32_t cpu;
};

struct perf {
    struct container container;
    char *path;
    struct perf_file file;
    struct perf_code code;
    struct perf_layouts layouts;
    struct perf_tasks tasks;

    VEC(struct perf_chunk) chunks; /* in the order of the file */
    VEC(struct perf_piece) pieces; /* by buffer and offset */
    size_t buffer_count;
    bool has_times;

    const struct perf_protocol *protocol;
    VEC(uint8_t) info; /* the body of AUXTRACE_INFO */
    uint64_t info_offset;
    bool is_snapshot; /* buffers were overwritten, and copied on demand */
    bool has_aux;     /* there is an AUX record with trace, if only one of snapshot mode */
    bool is_raw;      /* what to take for granted of bytes that no piece describes */
    struct pt_format pt;
    struct pt_clock_config pt_clock;
    VEC(struct perf_etm_unit) units;
    struct table trace_id_by_cpu;
};

/* One buffer, while it is fed. The first member of each protocol's own state. */
struct perf_buffer {
    struct perf *perf;
    struct pipeline *pipeline;
    struct perf_part part; /* the one being fed */
};

struct perf_protocol {
    enum trace_protocol protocol;
    /* Whether the trace unit starts afresh with each piece; if not, only after lost bytes. */
    bool pieces_stand_alone;
    size_t buffer_size; /* of the state, which starts zeroed */
    /* Reads the AUXTRACE_INFO. */
    int (*open)(struct perf *perf, struct file_view info);
    /* Feeds buffer->part. */
    int (*feed)(struct perf_buffer *buffer);
    /* Closes the buffer's streams, and frees what it holds. More may be fed afterwards. */
    int (*close)(struct perf_buffer *buffer);
    /* Adds what --stats should say of the open streams to `label`. May be NULL. */
    void (*describe)(const struct perf_buffer *buffer, char *label, size_t size);
};

extern const struct perf_protocol perf_pt_protocol, perf_etm_protocol;

/* Reads all but the trace bytes. Damage is noted in the container. */
int perf_index(struct perf *perf);
int perf_feed(struct perf *perf, struct pipeline *pipeline);

static inline const struct space *perf_space(const struct perf *perf, uint32_t pid,
                                             struct perf_moment moment)
{
    return perf->layouts.list.items[perf_tasks_layout(&perf->tasks, pid, moment)].space;
}

/* Whether it matters which process a piece of trace is from. */
static inline bool perf_tasks_differ(const struct perf *perf)
{
    return perf->layouts.list.count > 1;
}
