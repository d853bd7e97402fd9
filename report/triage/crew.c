#include "report/triage/crew.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "base/error.h"
#include "report/replay.h"

struct shift {
    const struct crew *crew;
    const char *stage;
    size_t count;
    crew_task task;
    void *context;
    pthread_mutex_t lock; /* guards all that follows */
    size_t next, done;
    int result;
    char *message;
};

/* Hands in the result of the last step. False if there is no more to do. */
static bool take_task(struct shift *shift, int result, bool was_task, size_t *index)
{
    const struct crew *crew = shift->crew;
    pthread_mutex_lock(&shift->lock);
    if (result < 0 && !shift->result && !crew_is_cancelled(crew)) {
        shift->result = result;
        shift->message = strdup(error_message());
    }
    shift->done += was_task;
    if (was_task && crew->on_progress)
        crew->on_progress(crew->context, shift->stage, shift->done, shift->count);
    bool taken = !shift->result && !crew_is_cancelled(crew) && shift->next < shift->count;
    *index = shift->next;
    shift->next += taken;
    pthread_mutex_unlock(&shift->lock);
    return taken;
}

static void *work(void *argument)
{
    struct shift *shift = argument;
    struct examiner *examiner = NULL;
    int result = examiner_create(&shift->crew->examiner, &examiner);
    size_t index;
    for (bool was_task = false; take_task(shift, result, was_task, &index); was_task = true)
        result = shift->task(shift->context, examiner, index);
    examiner_destroy(examiner);
    return NULL;
}

int crew_run(const struct crew *crew, const char *stage, size_t count, crew_task task,
             void *context)
{
    if (!count)
        return 0;
    struct shift shift = {crew, stage, count, task, context, PTHREAD_MUTEX_INITIALIZER};
    size_t jobs = replay_job_count(&(struct corpus){.inputs.count = count},
                                   &(struct replay_options){.jobs = crew->jobs});
    pthread_t threads[REPLAY_MAX_JOBS];
    size_t started = 0;
    while (started < jobs && (errno = pthread_create(&threads[started], NULL, work, &shift)) == 0)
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
