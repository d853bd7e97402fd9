/* A program that reads its own code sees the patches that could not be hidden. So now and then, and
 * before a new crash is told, a run is repeated without them. If they make the difference, they are
 * taken back for good, and the result is that of a run without them.
 *
 * That takes 17 runs by turns. With a persistent loop or --reset snapshot only crashes are
 * repeated. Triage, and the start-up before the forkserver, get no patches that cannot be
 * hidden. */
#include "base/error.h"
#include "forkserver/feedback/crash_slots.h"
#include "forkserver/runner/parts.h"

enum {
    /* With and without patches by turns, so that a crash which comes by chance is not put down to
     * them. Most trials end after one or two. */
    TRIAL_RUNS = 17,
    USUAL_COST = 4, /* in runs, the first included */
    LONGEST_GAP = 1 << 16,
};

/* Crashes may all have one map, so ever rarer ones count as new too. */
static bool is_new_crash(struct runner *runner)
{
    struct patch_trial *trial = &runner->patch_trial;
    trial->crashes++;
    return crash_slots_add(trial->crash_slots, runner->feedback.output.map,
                           runner_map_size(runner)) ||
           !(trial->crashes & (trial->crashes - 1));
}

static bool is_due(struct runner *runner, const struct attempt *attempt)
{
    const struct runner_client *client = runner->options.client;
    const struct patch_trial *trial = &runner->patch_trial;
    if (client && !client->allows(client->context, USUAL_COST * attempt->duration))
        return false;
    if (is_crash_status(runner, attempt->result.status))
        return is_new_crash(runner);
    /* A trial ends the worker, which the user may have asked to keep. */
    return WIFEXITED(attempt->result.status) && runner->policy.way != RESET_BY_LOOP &&
           runner->target.reset != RESET_SNAPSHOT &&
           (runner->stats.runs >= trial->next_run ||
            session_visible_patches(runner->session) != trial->patches_tried);
}

static int hold_trial(struct runner *runner, const struct job *job, uint64_t first,
                      bool *are_at_fault)
{
    uint64_t plain = 0;
    for (int i = 0; i < TRIAL_RUNS; i++) {
        bool has_patches = i % 2;
        struct job repeat = {
            job->input, job->size, {.is_off_clock = true, .duration = job->attempt.duration}};
        session_show_patches(runner->session, has_patches ? PATCHES_AS_BEFORE : PATCHES_NONE);
        int result = run_again(runner, &repeat, true);
        uint64_t outcome =
            run_fingerprint(runner, repeat.attempt.result.status, job->attempt.threads_ran);
        plain = i ? plain : outcome;
        if (result < 0 || plain == first || (outcome == plain) == has_patches)
            return result;
    }
    *are_at_fault = true;
    return 0;
}

int patch_trial_settle(struct runner *runner, struct job *job)
{
    struct patch_trial *trial = &runner->patch_trial;
    if (!session_visible_patches(runner->session) || !runner->delivery.is_given ||
        runner->options.skips_reviews)
        return 0;
    trial->map = trial->map ?: malloc(runner_map_size(runner));
    trial->crash_slots = trial->crash_slots ?: calloc(1, runner_map_size(runner));
    if (!trial->map || !trial->crash_slots)
        return fail_memory();
    if (!is_due(runner, &job->attempt))
        return 0;
    bool are_at_fault = false;
    uint64_t first = run_fingerprint(runner, job->attempt.result.status, job->attempt.threads_ran);
    struct run_coverage *output = &runner->feedback.output, held = *output;
    *output = (struct run_coverage){trial->map};
    int result = hold_trial(runner, job, first, &are_at_fault);
    run_coverage_finish_sets(output);
    *output = held;
    job->was_repeated = true;
    session_retire(runner->session);
    session_show_patches(runner->session, are_at_fault ? PATCHES_NEVER : PATCHES_ALL);
    trial->patches_tried = session_visible_patches(runner->session);
    trial->next_run = runner->stats.runs + MIN(runner->stats.runs * 3, LONGEST_GAP);
    if (result < 0 || !are_at_fault)
        return result;
    log_warning("the program behaves otherwise when its system calls are patched, as one that "
                "reads its own code does; so each call costs a signal from here on");
    job->attempt.is_off_clock = true;
    return run_again(runner, job, true);
}

void patch_trial_finish(struct patch_trial *trial)
{
    free(trial->map);
    free(trial->crash_slots);
}
