/* Trace that has left the ring and waits for the decoder. Copying is much faster than decoding, so
 * the ring empties in time even while the decoder lags behind the hardware. */
#pragma once

#include "collector/perf/task_counts.h"

#define BACKLOG_LIMIT (256 * MIB)

/* The trace of one AUX record. */
struct piece {
    struct piece *next;
    struct ring_sample origin;
    const struct space *space; /* NULL if the process is unknown */
    bool framed;               /* CoreSight formatter frames */
    bool gap_before, gap_after;
    size_t size, decoded;
    uint8_t bytes[];
};

/* What went wrong in a run, by cause. */
struct backlog_faults {
    uint64_t gaps;          /* for any cause but a failed start */
    uint64_t suppressed;    /* among them: a hypervisor had the CPU */
    uint64_t failed_starts; /* CoreSight could not get its sink */
};

struct backlog {
    enum trace_protocol protocol;
    uint8_t trace_id;
    uint32_t forkserver; /* a task whose trace is dropped, or 0; set by the owner */
    struct piece *first, *last;
    size_t size;
    struct table spaces; /* by process id */
    struct task_counts task_counts;
    struct backlog_faults faults;
    bool has_trace; /* the run has written a byte or more */
    bool stopped;   /* a full buffer has turned tracing off; the owner clears this */
};

void backlog_init(struct backlog *backlog, const struct trace_format *format);
void backlog_finish(struct backlog *backlog);
/* Forgets the pieces, processes and faults of a run. */
void backlog_clear(struct backlog *backlog);

/* From now on the trace of `pid`, and of the processes that it forks, belongs to `space`. */
int backlog_set_space(struct backlog *backlog, pid_t pid, const struct space *space);
const struct space *backlog_space(const struct backlog *backlog, pid_t pid);

/* Moves all that the ring's records describe. If `final`, the run's tasks have left the CPU, and
 * whatever the records do not describe is a gap. */
int backlog_fill(struct backlog *backlog, struct ring *ring, bool final);
void backlog_drop_first(struct backlog *backlog);
