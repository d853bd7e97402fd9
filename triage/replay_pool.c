#include "triage/replay_pool.h"

struct assignment {
    const struct replay_pool *jobs;
    replay_task task;
    void *context;
};

static int work(void *context, struct pool_worker *worker)
{
    const struct assignment *assignment = context;
    struct examiner *examiner = NULL;
    int result = examiner_create(&assignment->jobs->examiner, &examiner);
    for (size_t index; result >= 0 && pool_take(worker, &index);)
        result = assignment->task(assignment->context, examiner, index);
    examiner_destroy(examiner);
    return result;
}

int replay_pool_run(const struct replay_pool *jobs, const char *stage, size_t count,
                    replay_task task, void *context)
{
    return pool_run(&jobs->pool, stage, count, work, &(struct assignment){jobs, task, context});
}
