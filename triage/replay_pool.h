/* A pool of threads, each with an examiner of its own. */
#pragma once

#include "base/pool.h"
#include "triage/examiner.h"

struct replay_pool {
    struct pool pool;
    struct examiner_options examiner;
};

typedef int (*replay_task)(void *context, struct examiner *examiner, size_t index);

/* As pool_run(). */
int replay_pool_run(const struct replay_pool *jobs, const char *stage, size_t count,
                    replay_task task, void *context);
