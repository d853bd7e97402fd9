#include "report/coverage/profiler.h"

#include <sys/wait.h>

#include "base/error.h"
#include "report/coverage/tally.h"

/* What one runner has seen. */
struct share {
    const struct target *target;
    struct tally *tally;
    struct profile_totals totals;
};

struct profiler {
    const struct replay_options *options;
    struct share *shares;
    struct profile *parts;
};

static int follow_space(struct share *share, const struct runner *runner)
{
    return (share->tally ? 0 : tally_create(&share->target->scope, &share->tally))
               ?: tally_add_space(share->tally, runner_space(runner));
}

static int add_result(struct share *share, const struct runner *runner,
                      const struct corpus_input *input, const struct run_result *result)
{
    struct tally_run run = {input ? input->path : NULL, input ? input->time_ms : 0, result->edges,
                            result->arrivals, result->stops};
    share->totals.timeouts += result->timed_out;
    share->totals.crashes += !result->timed_out && WIFSIGNALED(result->status);
    share->totals.gaps += trace_losses_total(&result->losses);
    return follow_space(share, runner) ?: tally_add_run(share->tally, &run);
}

static int take_part(struct share *share, const struct runner *runner, struct profile *part)
{
    int result = follow_space(share, runner) ?: tally_take_profile(share->tally, part);
    for (size_t i = 0; i < PROFILE_TOTAL_COUNT; i++)
        profile_total_add(&part->totals, i, profile_total(&share->totals, i));
    return result;
}

static int on_run(void *context, const struct replay_run *run)
{
    struct profiler *profiler = context;
    return add_result(&profiler->shares[run->worker], run->runner, run->input, &run->result);
}

static int on_worker_end(void *context, size_t worker, struct runner *runner)
{
    struct profiler *profiler = context;
    return take_part(&profiler->shares[worker], runner, &profiler->parts[worker]);
}

static void on_progress(void *context, size_t done, size_t total)
{
    const struct replay_options *options = ((struct profiler *)context)->options;
    if (options->on_progress)
        options->on_progress(options->context, done, total);
}

int profile_corpus(struct profile *profile, const struct corpus *corpus,
                   const struct replay_options *options)
{
    size_t jobs = replay_job_count(corpus, options);
    struct profiler profiler = {options, calloc(jobs, sizeof *profiler.shares),
                                calloc(jobs, sizeof *profiler.parts)};
    struct replay_options own = {.runner = options->runner,
                                 .jobs = jobs,
                                 .timeout_ms = options->timeout_ms,
                                 .cancelled = options->cancelled,
                                 .on_run = on_run,
                                 .on_worker_end = on_worker_end,
                                 .on_progress = on_progress,
                                 .context = &profiler};
    own.runner.exact = true;
    struct replay_totals totals = {0};
    bool allocated = profiler.shares && profiler.parts;
    for (size_t i = 0; i < jobs && allocated; i++)
        profiler.shares[i].target = own.runner.target;
    int result = allocated ? 0 : fail_memory();
    result = result ?: replay_corpus(corpus, &own, &totals)
             ?: profile_merge(profile, profiler.parts, jobs);
    profile->totals.skipped = totals.skipped;
    profile->totals.not_run = corpus->inputs.count + corpus->skipped - totals.runs - totals.skipped;
    for (size_t i = 0; i < jobs && allocated; i++) {
        tally_destroy(profiler.shares[i].tally);
        profile_finish(&profiler.parts[i]);
    }
    free(profiler.shares);
    free(profiler.parts);
    return result;
}

int profile_run(struct profile *profile, const struct target *target, const struct runner *runner,
                const struct run_result *run)
{
    struct share share = {target};
    struct profile part = {0};
    int result = add_result(&share, runner, NULL, run) ?: take_part(&share, runner, &part)
                 ?: profile_merge(profile, &part, 1);
    profile_finish(&part);
    tally_destroy(share.tally);
    return result;
}
