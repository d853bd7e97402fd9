#include "triage/crew.h"

struct assignment {
    const struct crew *crew;
    crew_task task;
    void *context;
};

static int work(void *context, struct pool_worker *worker)
{
    const struct assignment *assignment = context;
    struct examiner *examiner = NULL;
    int result = examiner_create(&assignment->crew->examiner, &examiner);
    for (size_t index; result >= 0 && pool_take(worker, &index);)
        result = assignment->task(assignment->context, examiner, index);
    examiner_destroy(examiner);
    return result;
}

int crew_run(const struct crew *crew, const char *stage, size_t count, crew_task task,
             void *context)
{
    return pool_run(&crew->pool, stage, count, work, &(struct assignment){crew, task, context});
}
