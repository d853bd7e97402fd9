#include "report/replay.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/file.h"

struct replay {
    const struct corpus *corpus;
    const struct replay_options *options;
    pthread_mutex_t lock; /* guards all that follows */
    size_t next, done;
    struct replay_totals totals;
    int result; /* the first failure, with the message from its thread */
    char *message;
};

struct worker {
    struct replay *replay;
    size_t number;
    pthread_t thread;
    struct runner *runner;
};

size_t replay_job_count(const struct corpus *corpus, const struct replay_options *options)
{
    size_t jobs = options->jobs;
    cpu_set_t cores;
    if (!jobs && sched_getaffinity(0, sizeof cores, &cores) == 0)
        jobs = CPU_COUNT(&cores);
    jobs = MIN(jobs, MIN(corpus->inputs.count, (size_t)REPLAY_MAX_JOBS));
    return jobs ?: 1;
}

static bool is_cancelled(const struct replay *replay)
{
    return replay->options->cancelled && *replay->options->cancelled;
}

static void keep_first_failure(struct replay *replay, int result)
{
    pthread_mutex_lock(&replay->lock);
    if (result < 0 && replay->result == 0) {
        replay->result = result;
        replay->message = strdup(error_message());
    }
    pthread_mutex_unlock(&replay->lock);
}

static bool take_input(struct replay *replay, size_t *index)
{
    pthread_mutex_lock(&replay->lock);
    bool taken =
        replay->result == 0 && !is_cancelled(replay) && replay->next < replay->corpus->inputs.count;
    if (taken)
        *index = replay->next++;
    pthread_mutex_unlock(&replay->lock);
    return taken;
}

/* `result` is NULL for an input that was skipped. */
static void count_input(struct replay *replay, const struct run_result *result)
{
    const struct replay_options *options = replay->options;
    pthread_mutex_lock(&replay->lock);
    if (result) {
        replay->totals.runs++;
        replay->totals.timeouts += result->timed_out;
        replay->totals.crashes += !result->timed_out && WIFSIGNALED(result->status);
    } else {
        replay->totals.skipped++;
    }
    replay->done++;
    if (options->on_progress)
        options->on_progress(options->context, replay->done, replay->corpus->inputs.count);
    pthread_mutex_unlock(&replay->lock);
}

static int replay_input(struct worker *worker, size_t index)
{
    struct replay *replay = worker->replay;
    const struct replay_options *options = replay->options;
    struct replay_run run = {.worker = worker->number,
                             .index = index,
                             .input = &replay->corpus->inputs.items[index],
                             .runner = worker->runner};
    char *bytes;
    if (file_read(run.input->path, CORPUS_MAX_INPUT_SIZE, &bytes, &run.size) < 0) {
        log_warning_once("skipping an input: %s", error_message());
        count_input(replay, NULL);
        return 0;
    }
    run.bytes = (const uint8_t *)bytes;
    int result = runner_run(worker->runner, bytes, run.size, options->timeout_ms, &run.result);
    /* Ctrl-C may reach the target too, and that is no crash of its own. */
    if (is_cancelled(replay)) {
        result = 0;
    } else if (result < 0) {
        error_set("%s: %s", run.input->path, error_message());
    } else {
        result = options->on_run ? options->on_run(options->context, &run) : 0;
        count_input(replay, &run.result);
    }
    free(bytes);
    return result;
}

static void forward_crash(void *context, const struct runner_crash *crash)
{
    const struct worker *worker = context;
    const struct replay_options *options = worker->replay->options;
    options->on_crash(options->context, worker->number, crash);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct replay *replay = worker->replay;
    const struct replay_options *options = replay->options;
    struct runner_options runner_options = options->runner;
    runner_options.on_crash = options->on_crash ? forward_crash : NULL;
    runner_options.context = worker;
    int result = runner_create(&runner_options, &worker->runner);
    if (result < 0) {
        keep_first_failure(replay, is_cancelled(replay) ? 0 : result);
        return NULL;
    }
    for (size_t index; result >= 0 && take_input(replay, &index);)
        result = replay_input(worker, index);
    if (result >= 0 && options->on_worker_end)
        result = options->on_worker_end(options->context, worker->number, worker->runner);
    keep_first_failure(replay, result);
    runner_destroy(worker->runner);
    return NULL;
}

int replay_corpus(const struct corpus *corpus, const struct replay_options *options,
                  struct replay_totals *totals)
{
    struct replay replay = {corpus, options, PTHREAD_MUTEX_INITIALIZER,
                            .totals.skipped = corpus->skipped};
    size_t jobs = replay_job_count(corpus, options), started = 0;
    struct worker *workers = calloc(jobs, sizeof *workers);
    if (!workers)
        return fail_memory();
    for (; started < jobs; started++) {
        workers[started] = (struct worker){&replay, started};
        errno = pthread_create(&workers[started].thread, NULL, work, &workers[started]);
        if (errno) {
            keep_first_failure(&replay, fail_errno("cannot start a worker; try fewer jobs"));
            break;
        }
    }
    for (size_t i = 0; i < started; i++)
        pthread_join(workers[i].thread, NULL);
    free(workers);
    *totals = replay.totals;
    totals->cancelled = replay.done < corpus->inputs.count;
    if (replay.result < 0)
        error_set("%s", replay.message ?: "out of memory");
    free(replay.message);
    return replay.result;
}
