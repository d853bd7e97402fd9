/* Sorts the pieces of a run into one decoder stream for each event, that is, for each task. */
#pragma once

#include "collector/perf/backlog.h"

enum {
    STREAMS_LIMIT = 16384
};

struct streams {
    struct pipeline *pipeline; /* borrowed */
    struct trace_format format;
    const struct space *first_space; /* for a process whose fork went unrecorded */
    VEC(struct stream) open;
    struct table by_event;
    uint64_t dropped; /* pieces past the limit, or with only another source's trace */
    uint64_t cuts;    /* pieces that break off, though the kernel has reported no loss */
};

/* Decodes up to `limit` bytes of the backlog's first piece, and drops it once it is used up. */
int streams_decode(struct streams *streams, struct backlog *backlog, size_t limit);
/* Ends the run's streams. That of `spared_task`, unless it is 0, goes on in the next run. */
int streams_close(struct streams *streams, uint32_t spared_task);
void streams_finish(struct streams *streams);
