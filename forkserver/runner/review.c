/* Checks on a run whose result has been given already: whether a crash recurs in a fresh process,
 * and whether a snapshot does what a fork does. They count against nobody's time limit, and no
 * outcome of theirs takes a result back. */
#include <string.h>

#include "base/error.h"
#include "forkserver/feedback/crash_slots.h"
#include "forkserver/runner/parts.h"

enum {
    FIRST_COMPARISON = 3, /* runs; then ever more rarely */
    LONGEST_COMPARISON_GAP = 1 << 16,
    MAX_HISTORIES = 1000,
};

static bool keeps_history(const struct runner *runner)
{
    return runner->delivery.is_given && runner->options.unconfirmed_folder;
}

static bool is_comparison_due(const struct runner *runner)
{
    /* An input that hwcov does not see cannot be given again. */
    return runner->delivery.is_given && runner->target.reset == RESET_AUTO &&
           runner->policy.way == RESET_BY_SNAPSHOT && !runner->options.skips_reviews &&
           runner->stats.runs >= MAX(runner->review.next_comparison, FIRST_COMPARISON);
}

int review_note_input(struct runner *runner, const void *input, size_t size)
{
    struct review *review = &runner->review;
    review->due = REVIEW_NONE;
    if (session_worker_is_fresh(runner->session) || !keeps_history(runner))
        history_clear(&review->history);
    if (runner->policy.way == RESET_BY_FORK ||
        !(keeps_history(runner) || is_comparison_due(runner)))
        return 0;
    return history_add(&review->history, input ?: "", size);
}

/* One that afl-fuzz will not save needs no history. */
static bool is_new_crash(const struct runner *runner)
{
    return crash_slots_add(runner->review.crash_slots, runner->feedback.output.map,
                           runner_map_size(runner)) ||
           !runner->options.client;
}

int review_note_result(struct runner *runner, const struct attempt *attempt)
{
    struct review *review = &runner->review;
    int status = attempt->result.status;
    bool checks_crash = keeps_history(runner) && is_crash_status(runner, status);
    bool compares = WIFEXITED(status) && is_comparison_due(runner);
    if (!attempt->result.was_reused || !review->history.count || !(checks_crash || compares))
        return 0;
    review->map = review->map ?: malloc(runner_map_size(runner));
    review->crash_slots = review->crash_slots ?: calloc(1, runner_map_size(runner));
    if (!review->map || !review->crash_slots)
        return fail_memory();
    if (checks_crash && is_new_crash(runner))
        review->due = REVIEW_CRASH;
    else if (compares)
        review->due = REVIEW_SNAPSHOT;
    review->status = status;
    review->threads_ran = attempt->threads_ran;
    review->duration = attempt->duration;
    review->fingerprint = run_fingerprint(runner, status, review->threads_ran);
    return 0;
}

static int repeat_afresh(struct runner *runner, int *status)
{
    const struct review *review = &runner->review;
    const history_input *input = history_at(&review->history, review->history.count - 1);
    struct job job = {
        input->items, input->count, {.is_off_clock = true, .duration = review->duration}};
    int result = run_again(runner, &job, true);
    *status = job.attempt.result.status;
    return result;
}

static void keep_history(struct runner *runner)
{
    const struct review *review = &runner->review;
    char *folder = NULL;
    int signal = WTERMSIG(review->status);
    if (++runner->stats.unconfirmed_crashes > MAX_HISTORIES)
        return;
    if (history_save(&review->history, runner->options.unconfirmed_folder, signal, &folder) == 0)
        log_warning("a crash (signal %d) did not recur in a fresh process; the inputs before it "
                    "are kept in %s",
                    signal, folder);
    else
        log_warning("a crash (signal %d) did not recur in a fresh process, and the inputs before "
                    "it cannot be kept: %s",
                    signal, error_message());
    free(folder);
}

static int check_crash(struct runner *runner)
{
    int status;
    int result = repeat_afresh(runner, &status);
    if (result == 0 && !is_crash_status(runner, status))
        keep_history(runner);
    return result;
}

/* A program that differs from one fork to the next is no fault of the snapshot. */
static int compare_with_fork(struct runner *runner)
{
    struct review *review = &runner->review;
    uint64_t runs = runner->stats.runs;
    review->next_comparison = runs + MIN(runs * 3, LONGEST_COMPARISON_GAP);
    int status;
    int result = repeat_afresh(runner, &status);
    uint64_t forked = run_fingerprint(runner, status, review->threads_ran);
    if (result < 0 || forked == review->fingerprint)
        return result;
    result = repeat_afresh(runner, &status);
    if (result < 0 || run_fingerprint(runner, status, review->threads_ran) != forked)
        return result;
    review->next_comparison = runs + 1;
    policy_note_disagreement(&runner->policy);
    return 0;
}

int review_last_run(struct runner *runner)
{
    struct review *review = &runner->review;
    if (review->due == REVIEW_NONE)
        return 0;
    /* The caller still holds what the last run has filled. */
    struct run_coverage *output = &runner->feedback.output, held = *output;
    *output = (struct run_coverage){review->map};
    int result = review->due == REVIEW_CRASH ? check_crash(runner) : compare_with_fork(runner);
    run_coverage_finish_sets(output);
    *output = held;
    review->due = REVIEW_NONE;
    /* Its history would begin with a run that nobody asked for. */
    runner_retire(runner);
    return result;
}

void review_finish(struct review *review)
{
    history_finish(&review->history);
    free(review->map);
    free(review->crash_slots);
}
