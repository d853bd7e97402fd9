#include "coverage/profile/profiler.h"

#include <sys/wait.h>

#include "base/error.h"
#include "base/file.h"
#include "coverage/profile/tally.h"

/* What one runner has seen. */
struct job {
    const struct target *target;
    struct tally *tally;
    struct profile_totals totals;
};

enum reading {
    READ_ONE = 1,
    LEFT_ONE = 2,
};

struct profiler {

    const struct profiler_options *options;
    const struct corpus *corpus;
    struct profile *parts; /* one for each worker */
    unsigned reading;      /* what the program has done with its inputs */
};

static int follow_space(struct job *job, const struct runner *runner)
{
    int result = job->tally ? 0 : tally_create(&job->target->scope, &job->tally);
    return result ?: tally_add_space(job->tally, runner_space(runner));
}

static int add_result(struct job *job, const struct runner *runner,
                      const struct corpus_input *input, const struct run_result *result)
{
    struct tally_run run = {input ? input->path : NULL, input ? input->time_ms : 0, result->edges,
                            result->arrivals, result->stops};
    job->totals.timeouts += result->timed_out;
    job->totals.crashes +=
        !result->timed_out &&
        (WIFSIGNALED(result->status) || target_exit_is_crash(job->target, result->status));
    job->totals.generated += result->ran_generated;
    job->totals.gaps += trace_losses_total(&result->losses);
    return follow_space(job, runner) ?: tally_add_run(job->tally, &run);
}

static int take_part(struct job *job, const struct runner *runner, struct profile *part)
{
    int result = follow_space(job, runner) ?: tally_take_profile(job->tally, part);
    for (size_t i = 0; i < PROFILE_TOTAL_COUNT; i++)
        profile_total_add(&part->totals, i, profile_total(&job->totals, i));
    return result;
}

static int replay_input(struct profiler *profiler, struct job *job, struct runner *runner,
                        const struct corpus_input *input)
{
    char *bytes;
    size_t size;
    if (file_read(input->path, CORPUS_MAX_INPUT_SIZE, &bytes, &size) < 0) {
        log_warning_once("skipping an input: %s", error_message());
        job->totals.skipped++;
        return 0;
    }
    struct run_result run;
    int result = runner_name_input(runner, input->path)
                     ?: runner_run(runner, bytes, size, profiler->options->timeout_ms, &run);
    if (result == 0 && size)
        __atomic_or_fetch(&profiler->reading, run.read_input ? READ_ONE : LEFT_ONE,
                          __ATOMIC_RELAXED);
    free(bytes);
    if (pool_is_cancelled(&profiler->options->pool))
        return 0;
    if (result < 0)
        error_set("%s: %s", input->path, error_message());
    return result ?: add_result(job, runner, input, &run);
}

static int replay_share(void *context, struct pool_worker *worker)
{
    struct profiler *profiler = context;
    struct job job = {profiler->options->target};
    struct runner *runner = NULL;
    int result = runner_create(&(struct runner_options){job.target, .exact = true}, &runner);
    for (size_t index; result == 0 && pool_take(worker, &index);)
        result = replay_input(profiler, &job, runner, &profiler->corpus->inputs.items[index]);
    result = result ?: take_part(&job, runner, &profiler->parts[worker->number]);
    tally_destroy(job.tally);
    runner_destroy(runner);
    return result;
}

int profile_corpus(struct profile *profile, const struct corpus *corpus,
                   const struct profiler_options *options)
{
    size_t count = corpus->inputs.count, jobs = pool_size(&options->pool, count);
    struct profiler profiler = {options, corpus, calloc(jobs, sizeof *profiler.parts)};
    if (!profiler.parts)
        return fail_memory();
    int result = pool_run(&options->pool, "replaying", count, replay_share, &profiler)
                     ?: profile_merge(profile, profiler.parts, jobs);
    if (result == 0 && profiler.reading == LEFT_ONE)
        runner_warn_of_unread_input(options->target);
    profile->totals.not_run = count - profile->totals.runs - profile->totals.skipped;
    profile->totals.skipped += corpus->skipped;
    for (size_t i = 0; i < jobs; i++)
        profile_finish(&profiler.parts[i]);
    free(profiler.parts);
    return result;
}

int profile_run(struct profile *profile, const struct target *target, const struct runner *runner,
                const struct run_result *run)
{
    struct job job = {target};
    struct profile part = {0};
    int result = add_result(&job, runner, NULL, run);
    result = result ?: take_part(&job, runner, &part);
    result = result ?: profile_merge(profile, &part, 1);
    profile_finish(&part);
    tally_destroy(job.tally);
    return result;
}
