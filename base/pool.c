#include "base/pool.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

struct pool_shift {
    const struct pool *pool;
    const char *stage;
    size_t count;
    pool_work work;
    void *context;
    pthread_mutex_t lock; /* guards all that follows */
    size_t workers, next, done;
    int result; /* the first failure, with the message from its thread */
    char *message;
};

size_t pool_core_count(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

size_t pool_size(const struct pool *pool, size_t count)
{
    size_t jobs = pool->jobs ?: pool_core_count();
    return MIN(jobs, MIN(count, (size_t)POOL_MAX_JOBS)) ?: 1;
}

bool pool_take(struct pool_worker *worker, size_t *index)
{
    struct pool_shift *shift = worker->shift;
    const struct pool *pool = shift->pool;
    pthread_mutex_lock(&shift->lock);
    shift->done += worker->has_task;
    if (worker->has_task && pool->on_progress)
        pool->on_progress(pool->context, shift->stage, shift->done, shift->count);
    worker->has_task = !shift->result && !pool_is_cancelled(pool) && shift->next < shift->count;
    *index = shift->next;
    shift->next += worker->has_task;
    pthread_mutex_unlock(&shift->lock);
    return worker->has_task;
}

static void *run_worker(void *argument)
{
    struct pool_shift *shift = argument;
    pthread_mutex_lock(&shift->lock);
    struct pool_worker worker = {shift->workers++, shift};
    pthread_mutex_unlock(&shift->lock);
    int result = shift->work(shift->context, &worker);
    pthread_mutex_lock(&shift->lock);
    if (result < 0 && !shift->result && !pool_is_cancelled(shift->pool)) {
        shift->result = result;
        shift->message = strdup(error_message());
    }
    pthread_mutex_unlock(&shift->lock);
    return NULL;
}

int pool_run(const struct pool *pool, const char *stage, size_t count, pool_work work,
             void *context)
{
    struct pool_shift shift = {pool, stage, count, work, context, PTHREAD_MUTEX_INITIALIZER};
    pthread_t threads[POOL_MAX_JOBS];
    size_t wanted = pool_size(pool, count), started = 0;
    while (started < wanted &&
           !(errno = pthread_create(&threads[started], NULL, run_worker, &shift)))
        started++;
    if (!started)
        return fail_errno("cannot start a thread");
    while (started)
        pthread_join(threads[--started], NULL);
    if (shift.result < 0)
        error_set("%s", shift.message ?: "out of memory");
    free(shift.message);
    return shift.result;
}
