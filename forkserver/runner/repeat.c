/* Runs that have to be repeated before their result is given.
 *
 * Whoever asked for a run knows only its first process, and cannot kill a repeat. So every repeat
 * has a time limit of its own. */
#include <string.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/error.h"
#include "forkserver/runner/parts.h"

enum {
    REPEAT_TIME_MS = 1000,
    REPEAT_TIME_FACTOR = 10,   /* of the first attempt, if that is longer */
    FIRST_RUN_TIME_MS = 20000, /* where there was none to go by */
    LOSS_REPEATS = 2,
    CUT_OFF_REPEATS = 2,
};

int run_once(struct runner *runner, struct job *job)
{
    return delivery_put(&runner->delivery, job->input, job->size)
               ?: session_run(runner->session, &job->attempt);
}

int run_again(struct runner *runner, struct job *job, bool fresh)
{
    struct attempt *attempt = &job->attempt;
    uint64_t limit = MAX(REPEAT_TIME_MS, REPEAT_TIME_FACTOR * attempt->duration / MILLISECOND);
    if (attempt->never_began || attempt->lost_server)
        limit = FIRST_RUN_TIME_MS;
    *attempt = (struct attempt){attempt->timeout_ms ?: limit, .is_muted = !attempt->never_began,
                                .is_off_clock = attempt->is_off_clock};
    job->was_repeated = true;
    runner->stats.repeats++;
    if (fresh)
        session_retire(runner->session);
    int result = session_prepare(runner->session, runner->policy.way);
    memset(runner->feedback.output.map, 0, runner_map_size(runner));
    delivery_rewind(&runner->delivery);
    return result ?: run_once(runner, job);
}

/* Such a signal comes from outside: a time limit, or the kernel's lack of memory. */
static bool is_kill(const struct runner *runner, int status)
{
    const struct runner_client *client = runner->options.client;
    return WIFSIGNALED(status) &&
           (WTERMSIG(status) == SIGKILL || (client && WTERMSIG(status) == client->kill_signal));
}

bool is_crash_status(const struct runner *runner, int status)
{
    return WIFSIGNALED(status) ? !is_kill(runner, status)
                               : target_exit_is_crash(&runner->target, status);
}

/* The paths of threads follow their timing, which a repeat changes. */
uint64_t run_fingerprint(const struct runner *runner, int status, bool threads_ran)
{
    if (threads_ran)
        return (uint64_t)status;
    return XXH3_64bits_withSeed(runner->feedback.output.map, runner_map_size(runner), status);
}

/* Then the run says nothing about its input, unless a repeat ends the same way. */
static bool was_cut_off(const struct runner *runner, const struct job *job)
{
    const struct runner_client *client = runner->options.client;
    const struct attempt *attempt = &job->attempt;
    if (attempt->lost_server)
        return true;
    bool was_killed = is_kill(runner, attempt->result.status) && !attempt->result.timed_out &&
                      !runner->options.stops_at_input;
    return (attempt->never_began || was_killed) &&
           !(client && client->may_have_killed(client->context));
}

static int repeat_if_cut_off(struct runner *runner, struct job *job)
{
    int result = 0;
    for (int i = 0; result == 0 && i < CUT_OFF_REPEATS && was_cut_off(runner, job); i++)
        result = run_again(runner, job, true);
    return result;
}

/* Code that is missing or changed would be so again. A crash stands, whatever its map lacks. */
static bool may_be_whole_next_time(const struct runner *runner, const struct job *job)
{
    const struct run_result *result = &job->attempt.result;
    return (result->losses.overflows || result->losses.truncations) &&
           !WIFSIGNALED(result->status) && !is_crash_status(runner, result->status);
}

static int repeat_if_lossy(struct runner *runner, struct job *job)
{
    const struct runner_client *client = runner->options.client;
    uint64_t spent = 0;
    int result = 0;
    for (int i = 0; result == 0 && i < LOSS_REPEATS && may_be_whole_next_time(runner, job); i++) {
        spent += job->attempt.duration;
        if (client && !client->allows(client->context, spent + 2 * job->attempt.duration))
            break;
        job->attempt.is_off_clock = true;
        result = run_again(runner, job, false) ?: repeat_if_cut_off(runner, job);
    }
    return result;
}

/* What a turn leaves in memory may keep later ones from their input: a stream's end-of-file flag,
 * the rest of its buffer, a closed descriptor. A fresh process shows whether that is the cause. */
static int repeat_if_blind(struct runner *runner, struct job *job)
{
    const struct run_result *turn = &job->attempt.result;
    if (runner->policy.way != RESET_BY_LOOP || !turn->was_reused || turn->read_input ||
        !runner->delivery.was_ever_read || (job->input && !job->size) || !WIFEXITED(turn->status) ||
        is_crash_status(runner, turn->status))
        return 0;
    int result = run_again(runner, job, true);
    if (result < 0 || !turn->read_input)
        return result;
    log_warning("later turns of --persistent %s do not read their input, so memory is restored "
                "between turns, as with --reset snapshot",
                runner->target.persistent);
    policy_restore_memory(&runner->policy);
    session_retire(runner->session);
    return 0;
}

int repeat_until_settled(struct runner *runner, struct job *job)
{
    int result = repeat_if_cut_off(runner, job) ?: repeat_if_blind(runner, job);
    policy_note_run(&runner->policy, &job->attempt);
    return result ?: repeat_if_lossy(runner, job);
}
