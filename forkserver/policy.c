/* When a run is repeated, and when resetting a process gives way to forking.
 *
 * Whoever asked for a run knows only its first process, and cannot kill a repeat. So every repeat
 * has a time limit of its own. */
#include <string.h>
#include <sys/wait.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/text.h"
#include "forkserver/session.h"

enum {
    REPEAT_TIME_MS = 1000,
    REPEAT_TIME_FACTOR = 10,   /* of the first attempt, if that is longer */
    FIRST_RUN_TIME_MS = 20000, /* where there was none to go by */
    LOSS_REPEATS = 2,
    CUT_OFF_REPEATS = 2,
    FIRST_COMPARISON = 3, /* runs; then ever more rarely */
    LONGEST_COMPARISON_GAP = 1 << 16,
    SLOW_RUN_NS = 5 * MILLISECOND, /* three of them might pass afl-fuzz's time limit */
    DISAGREEMENT_LIMIT = 2,
    /* A run that cannot be undone costs only what a fork would, so it takes most runs to lose. */
    SPOILED_WEIGHT = 1,
    UNDONE_WEIGHT = 4,
    SPOILED_LIMIT = 32,
    MAX_UNCONFIRMED = 100,
};

struct job {
    struct runner *runner;
    const void *input;
    size_t size;
    struct attempt attempt;
    bool was_repeated;
};

static bool uses_snapshots(const struct runner *runner)
{
    return runner->policy.resets && (!runner->loop.enabled || runner->loop.restores_memory);
}

static void give_up_snapshots(struct runner *runner, const char *why)
{
    runner->policy.resets = false;
    snprintf(runner->stats.why_fork, sizeof runner->stats.why_fork, "%s", why);
    log_info("forking for each run, as snapshots do not suit this program: %s", why);
}

int policy_init(struct runner *runner)
{
    runner->policy = (struct policy){
        .resets = !runner->options.single_run && runner->target.reset != RESET_FORK,
        .next_comparison = FIRST_COMPARISON,
    };
    if (!uses_snapshots(runner) || !runner->pages.obstacle)
        return 0;
    if (runner->target.reset == RESET_SNAPSHOT)
        return fail(ERROR_UNSUPPORTED,
                    "--reset snapshot cannot work with this program: %s; use "
                    "--reset fork",
                    runner->pages.obstacle);
    give_up_snapshots(runner, runner->pages.obstacle);
    return 0;
}

static int run_again(struct job *job, bool fresh)
{
    struct runner *runner = job->runner;
    struct attempt *attempt = &job->attempt;
    uint64_t limit =
        attempt->never_began || attempt->lost_server
            ? FIRST_RUN_TIME_MS
            : MAX(REPEAT_TIME_MS, REPEAT_TIME_FACTOR * attempt->duration / MILLISECOND);
    *attempt = (struct attempt){attempt->timeout_ms ?: limit, .is_muted = !attempt->never_began};
    job->was_repeated = true;
    runner->stats.repeats++;
    int result = attempt_prepare(runner, fresh);
    memset(runner->map, 0, runner_map_size(runner));
    result = result ?: session_deliver(runner, job->input, job->size, true);
    return result ?: attempt_run(runner, attempt);
}

/* Such a signal comes from outside: a time limit, or the kernel's lack of memory. */
static bool was_killed(const struct job *job)
{
    const struct runner_client *client = job->runner->options.client;
    int status = job->attempt.result.status;
    return WIFSIGNALED(status) &&
           (WTERMSIG(status) == SIGKILL || (client && WTERMSIG(status) == client->kill_signal));
}

static bool has_crashed(const struct job *job)
{
    int status = job->attempt.result.status;
    return WIFSIGNALED(status) ? !was_killed(job)
                               : runner_client_sees_crash(job->runner->options.client, status);
}

/* Then the run says nothing about its input, unless a repeat ends the same way. */
static bool was_cut_off(const struct job *job)
{
    const struct runner_client *client = job->runner->options.client;
    const struct attempt *attempt = &job->attempt;
    if (attempt->never_began || attempt->lost_server)
        return true;
    return was_killed(job) && !attempt->result.timed_out && !job->runner->options.stops_at_input &&
           !(client && client->may_have_killed(client->context));
}

static int repeat_if_cut_off(struct job *job)
{
    int result = 0;
    for (int i = 0; result == 0 && i < CUT_OFF_REPEATS && was_cut_off(job); i++)
        result = run_again(job, true);
    return result;
}

static int repeat(struct job *job, bool fresh)
{
    return run_again(job, fresh) ?: repeat_if_cut_off(job);
}

/* As with afl-fuzz -f. The run may have changed or removed it, and it cannot be kept. */
static bool is_input_unseen(const struct job *job)
{
    return !job->input && job->runner->options.input == RUNNER_INPUT_INHERITED;
}

static void keep_unconfirmed(struct runner *runner, int signal)
{
    char *folder = NULL;
    const char *parent = runner->options.unconfirmed_folder;
    if (++runner->stats.unconfirmed_crashes > MAX_UNCONFIRMED)
        return;
    if (parent && runner->history.count &&
        history_save(&runner->history, parent, signal, &folder) == 0)
        log_warning("a crash (signal %d) did not recur in a fresh process; it is kept in %s with "
                    "the inputs before it",
                    signal, folder);
    else
        log_warning("a crash (signal %d) did not recur in a fresh process%s%s", signal,
                    folder ? ", and cannot be kept: " : "", folder ? error_message() : "");
    free(folder);
}

static int confirm_crash(struct job *job)
{
    int status = job->attempt.result.status;
    int result = repeat(job, true);
    if (result == 0 && !has_crashed(job))
        keep_unconfirmed(job->runner, WTERMSIG(status));
    return result;
}

static uint64_t fingerprint(const struct job *job)
{
    return XXH3_64bits_withSeed(job->runner->map, runner_map_size(job->runner),
                                job->attempt.result.status);
}

/* A program that differs from one fork to the next is no fault of the snapshot. */
static int compare_with_fork(struct job *job)
{
    struct policy *policy = &job->runner->policy;
    uint64_t runs = job->runner->stats.runs, reused = fingerprint(job);
    policy->next_comparison = runs + MIN(runs * 3, LONGEST_COMPARISON_GAP);
    int result = repeat(job, true);
    uint64_t forked = fingerprint(job);
    if (result < 0 || forked == reused || (result = repeat(job, true)) < 0 ||
        fingerprint(job) != forked)
        return result;
    policy->next_comparison = runs + 1;
    if (++policy->disagreements == DISAGREEMENT_LIMIT)
        give_up_snapshots(job->runner, "runs from a snapshot take other paths than forked ones");
    return 0;
}

/* The first result stands if the repeats may have had another input, or met a time limit that the
 * client knows nothing of: it would take that kill for a crash. */
static int compare_for_client(struct job *job)
{
    struct runner *runner = job->runner;
    struct attempt first = job->attempt;
    size_t size = runner_map_size(runner);
    uint8_t *map = malloc(size);
    if (!map)
        return fail_memory();
    memcpy(map, runner->map, size);
    int result = compare_with_fork(job);
    if (is_input_unseen(job) || job->attempt.result.timed_out) {
        job->attempt = first;
        memcpy(runner->map, map, size);
    }
    free(map);
    return result;
}

static bool is_comparison_due(const struct job *job)
{
    const struct runner *runner = job->runner;
    return runner->target.reset == RESET_AUTO && uses_snapshots(runner) &&
           job->attempt.was_reused && runner->stats.runs >= runner->policy.next_comparison &&
           WIFEXITED(job->attempt.result.status) &&
           (job->attempt.duration < SLOW_RUN_NS ||
            runner->policy.next_comparison == FIRST_COMPARISON);
}

static void describe_retirement(const struct attempt *attempt, char *text, size_t size)
{
    static const char *const reasons[] = {
        [RETIRE_TASK] = "it starts threads or processes",
        [RETIRE_MAPPING] = "it unmaps or changes memory that it had at the entry point",
        [RETIRE_SIGNAL] = "signals arrive as it ends",
        [RETIRE_TOO_MUCH] = "it writes, maps or opens too much",
    };
    if (attempt->retired == RETIRE_SYSCALL)
        snprintf(text, size, "it makes system call %d, which cannot be undone",
                 (int)attempt->retire_detail);
    else
        snprintf(text, size, "%s", reasons[attempt->retired]);
}

static void weigh_retirement(struct runner *runner, const struct attempt *attempt)
{
    struct policy *policy = &runner->policy;
    if (attempt->retired == RETIRE_LEFT_LOOP)
        log_warning_once("a run left the --persistent function by exit, which costs a fork; "
                         "--reset snapshot avoids that");
    if (!uses_snapshots(runner))
        return;
    if (attempt->result.process_survives)
        policy->spoiled -= MIN(policy->spoiled, UNDONE_WEIGHT);
    if (attempt->retired == RETIRE_NONE || attempt->retired >= RETIRE_ROUTINE ||
        (policy->spoiled += SPOILED_WEIGHT) < SPOILED_LIMIT)
        return;
    char why[sizeof runner->stats.why_fork];
    describe_retirement(attempt, why, sizeof why);
    if (runner->target.reset == RESET_AUTO)
        give_up_snapshots(runner, why);
    else
        log_warning_once("most runs need a fresh fork in spite of --reset snapshot: %s", why);
}

/* Code that is missing or changed would be so again. */
static bool may_be_whole_next_time(const struct job *job)
{
    const struct run_result *result = &job->attempt.result;
    return (result->losses.overflows || result->losses.truncations) && !was_killed(job);
}

static int settle(struct job *job)
{
    struct runner *runner = job->runner;
    const struct attempt *attempt = &job->attempt;
    int result = repeat_if_cut_off(job);
    weigh_retirement(runner, attempt);
    if (result == 0 && attempt->was_reused && has_crashed(job) && !is_input_unseen(job))
        result = confirm_crash(job);
    else if (result == 0 && is_comparison_due(job))
        result = runner->options.client ? compare_for_client(job) : compare_with_fork(job);
    for (int i = 0; result == 0 && i < LOSS_REPEATS && may_be_whole_next_time(job); i++)
        result = repeat(job, false);
    return result;
}

int policy_run(struct runner *runner, const void *input, size_t size, uint64_t timeout_ms,
               struct run_result *outcome)
{
    struct job job = {runner, input, size, {.timeout_ms = timeout_ms}};
    bool keeps_history = input && runner->policy.resets && runner->options.unconfirmed_folder;
    if (!runner->standing.worker_runs)
        history_clear(&runner->history);
    runner->stats.runs++;
    int result = (keeps_history ? history_add(&runner->history, input, size) : 0)
                     ?: attempt_run(runner, &job.attempt);
    if (result == 0 && !runner->options.single_run)
        result = settle(&job);
    if (result == 0 && job.was_repeated && keeps_history && !job.attempt.was_reused) {
        history_clear(&runner->history);
        result = history_add(&runner->history, input, size);
    }
    *outcome = job.attempt.result;
    outcome->process_survives &= !job.was_repeated;
    if (result == 0 && trace_losses_total(&outcome->losses))
        runner->stats.lost_runs++;
    return result;
}
