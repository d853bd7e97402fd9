/* Shares numbered tasks among threads. */
#pragma once

#include <signal.h>

#include "base/util.h"

enum {
    POOL_MAX_JOBS = 1024
};

/* What the user decides, and gets to see. All may be zero. */
struct pool {
    size_t jobs;                            /* 0: one for each core that this process may use */
    const volatile sig_atomic_t *cancelled; /* once it is set, no more tasks start */
    void (*on_progress)(void *context, const char *stage, size_t done, size_t total);
    void *context;
};

/* One thread's view of the work. */
struct pool_worker {
    size_t number; /* below pool_size() */
    struct pool_shift *shift;
    bool has_task;
};

/* Runs in each thread, and takes tasks with pool_take() until there are none. */
typedef int (*pool_work)(void *context, struct pool_worker *worker);

size_t pool_core_count(void);
/* How many threads `count` tasks get: at least 1. */
size_t pool_size(const struct pool *pool, size_t count);
/* Gives the first error, which ends the work. Cancellation is no error. */
int pool_run(const struct pool *pool, const char *stage, size_t count, pool_work work,
             void *context);
/* Counts the worker's last task as done. Each worker gets its tasks in rising order. */
bool pool_take(struct pool_worker *worker, size_t *index);

/* Ctrl-C may reach the target too, so what a task saw since then is void. */
static inline bool pool_is_cancelled(const struct pool *pool)
{
    return pool->cancelled && *pool->cancelled;
}
