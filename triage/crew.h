/* A pool of threads, each with an examiner of its own. */
#pragma once

#include "base/pool.h"
#include "triage/examiner.h"

struct crew {
    struct pool pool;
    struct examiner_options examiner;
};

typedef int (*crew_task)(void *context, struct examiner *examiner, size_t index);

/* As pool_run(). */
int crew_run(const struct crew *crew, const char *stage, size_t count, crew_task task,
             void *context);
