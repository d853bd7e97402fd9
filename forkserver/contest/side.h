/* One source's part in a contest. */
#pragma once

#include "forkserver/runner.h"

/* What both sides run. All borrowed. */
struct bout {
    const char *path; /* or NULL */
    const void *input;
    size_t size;
    uint64_t timeout_ms;
};

/* Its runner starts with the first run. */
struct side {
    struct runner_options options;
    struct target target;
    bool is_pinned; /* runs have one CPU, as they do under a trace unit */
    struct runner *runner;
    /* Of the last run. */
    struct run_result result;
    uint64_t map_hash, duration;
};

int side_run(struct side *side, const struct bout *bout);
/* A side like this one, for another start of the program. */
struct side side_copy(const struct side *side);
void side_finish(struct side *side);

/* Whether their last runs ended in the same way. */
static inline bool sides_end_alike(const struct side *a, const struct side *b)
{
    return a->result.status == b->result.status && a->result.timed_out == b->result.timed_out;
}
