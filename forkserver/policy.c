/* When a run is repeated, and when resetting a process gives way to forking.
 *
 * Whoever asked for a run knows only its first process, and cannot kill a repeat. So every repeat
 * has a time limit of its own. */
#include <string.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"
#include "forkserver/session.h"

enum {
    REPEAT_TIME_MS = 1000,
    REPEAT_TIME_FACTOR = 10,   /* of the first attempt, if that is longer */
    FIRST_RUN_TIME_MS = 20000, /* where there was none to go by */
    LOSS_REPEATS = 2,
    CUT_OFF_REPEATS = 2,
    DISAGREEMENT_LIMIT = 2,
    /* A run that cannot be undone costs only what a fork would, so it takes most runs to lose. */
    SPOILED_WEIGHT = 1,
    UNDONE_WEIGHT = 4,
    SPOILED_LIMIT = 32,
};

struct job {
    struct runner *runner;
    const void *input;
    size_t size;
    struct attempt attempt;
    bool was_repeated;
};

bool policy_uses_snapshots(const struct runner *runner)
{
    return runner->policy.resets && (!runner->loop.enabled || runner->loop.restores_memory);
}

bool policy_keeps_memory(const struct runner *runner)
{
    return runner->policy.resets && !policy_uses_snapshots(runner);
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
    };
    if (!policy_uses_snapshots(runner) || !runner->pages.obstacle)
        return 0;
    if (runner->target.reset == RESET_SNAPSHOT)
        return fail(ERROR_UNSUPPORTED,
                    "--reset snapshot cannot work with this program: %s; use "
                    "--reset fork",
                    runner->pages.obstacle);
    give_up_snapshots(runner, runner->pages.obstacle);
    return 0;
}

void policy_note_disagreement(struct runner *runner)
{
    if (++runner->policy.disagreements == DISAGREEMENT_LIMIT)
        give_up_snapshots(runner, "runs from a snapshot take other paths than forked ones");
}

int policy_repeat(struct runner *runner, const void *input, size_t size, bool fresh,
                  struct attempt *attempt)
{
    uint64_t limit =
        attempt->never_began || attempt->lost_server
            ? FIRST_RUN_TIME_MS
            : MAX(REPEAT_TIME_MS, REPEAT_TIME_FACTOR * attempt->duration / MILLISECOND);
    *attempt = (struct attempt){attempt->timeout_ms ?: limit, .is_muted = !attempt->never_began,
                                .is_off_clock = attempt->is_off_clock};
    runner->stats.repeats++;
    int result = attempt_prepare(runner, fresh);
    memset(runner->map, 0, runner_map_size(runner));
    result = result ?: session_deliver(runner, input, size, true);
    return result ?: attempt_run(runner, attempt);
}

static int run_again(struct job *job, bool fresh)
{
    job->was_repeated = true;
    return policy_repeat(job->runner, job->input, job->size, fresh, &job->attempt);
}

/* Such a signal comes from outside: a time limit, or the kernel's lack of memory. */
static bool is_kill(const struct runner *runner, int status)
{
    const struct runner_client *client = runner->options.client;
    return WIFSIGNALED(status) &&
           (WTERMSIG(status) == SIGKILL || (client && WTERMSIG(status) == client->kill_signal));
}

bool policy_is_crash(const struct runner *runner, int status)
{
    return WIFSIGNALED(status) ? !is_kill(runner, status)
                               : target_exit_is_crash(&runner->target, status);
}

/* Then the run says nothing about its input, unless a repeat ends the same way. */
static bool was_cut_off(const struct job *job)
{
    const struct runner_client *client = job->runner->options.client;
    const struct attempt *attempt = &job->attempt;
    if (attempt->lost_server)
        return true;
    bool was_killed = is_kill(job->runner, attempt->result.status) && !attempt->result.timed_out &&
                      !job->runner->options.stops_at_input;
    return (attempt->never_began || was_killed) &&
           !(client && client->may_have_killed(client->context));
}

static int repeat_if_cut_off(struct job *job)
{
    int result = 0;
    for (int i = 0; result == 0 && i < CUT_OFF_REPEATS && was_cut_off(job); i++)
        result = run_again(job, true);
    return result;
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
    if (!policy_uses_snapshots(runner))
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

/* Code that is missing or changed would be so again. A crash stands, whatever its map lacks. */
static bool may_be_whole_next_time(const struct job *job)
{
    const struct run_result *result = &job->attempt.result;
    return (result->losses.overflows || result->losses.truncations) &&
           !WIFSIGNALED(result->status) && !policy_is_crash(job->runner, result->status);
}

static int repeat_if_lossy(struct job *job)
{
    const struct runner_client *client = job->runner->options.client;
    uint64_t spent = 0;
    int result = 0;
    for (int i = 0; result == 0 && i < LOSS_REPEATS && may_be_whole_next_time(job); i++) {
        spent += job->attempt.duration;
        if (client && !client->allows(client->context, spent + 2 * job->attempt.duration))
            break;
        job->attempt.is_off_clock = true;
        result = run_again(job, false) ?: repeat_if_cut_off(job);
    }
    return result;
}

/* What a turn leaves in memory may keep later ones from their input: a stream's end-of-file flag,
 * the rest of its buffer, a closed descriptor. A fresh process shows whether that is the cause. */
static int repeat_if_blind(struct job *job)
{
    struct runner *runner = job->runner;
    const struct run_result *turn = &job->attempt.result;
    if (!policy_keeps_memory(runner) || !turn->was_reused || turn->read_input ||
        !runner->has_read_input || (job->input && !job->size) || !WIFEXITED(turn->status) ||
        policy_is_crash(runner, turn->status))
        return 0;
    int result = run_again(job, true);
    if (result < 0 || !turn->read_input)
        return result;
    log_warning("later turns of --persistent %s do not read their input, so memory is restored "
                "between turns, as with --reset snapshot",
                runner->target.persistent);
    runner->loop.restores_memory = true;
    runner_retire(runner);
    if (runner->pages.obstacle)
        give_up_snapshots(runner, runner->pages.obstacle);
    return 0;
}

static int settle(struct job *job)
{
    int result = repeat_if_cut_off(job);
    if (result == 0)
        result = repeat_if_blind(job);
    weigh_retirement(job->runner, &job->attempt);
    return result ?: repeat_if_lossy(job) ?: review_note_result(job->runner, &job->attempt);
}

int policy_run(struct runner *runner, const void *input, size_t size, uint64_t timeout_ms,
               struct run_result *outcome)
{
    struct job job = {runner, input, size, {.timeout_ms = timeout_ms}};
    runner->stats.runs++;
    int result = review_note_input(runner, input, size) ?: attempt_run(runner, &job.attempt);
    if (result == 0 && !runner->options.single_run)
        result = settle(&job);
    *outcome = job.attempt.result;
    outcome->process_survives &= !job.was_repeated && runner->review.due == REVIEW_NONE;
    /* A program may go by the size alone to see that there is nothing to read. */
    outcome->read_input |= size == 0;
    if (result == 0 && trace_losses_total(&outcome->losses))
        runner->stats.lost_runs++;
    return result;
}
