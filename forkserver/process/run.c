/* One execution of the input that is in place.
 *
 * - A run begins when the waiting worker gets its answer. It ends when the worker is ready again,
 *   when the forkserver reports the worker's death, or when the first process ends.
 * - Any process of the target may be killed at any time, so every wait also ends with the first.
 * - A run that is out of time loses its worker, whose state is then unknown.
 * - What only this input brings about, such as wrecking the agent or using up hwcov's memory, is
 *   the run's outcome and no error: an error would end the campaign. */
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/process.h"
#include "forkserver/process/heap.h"
#include "forkserver/process/state.h"
#include "forkserver/process/timeline.h"

/* A timer that is due before the kernel's next tick is costly to set. */
#define LONG_RUN_TIME (4 * MILLISECOND)
/* That a run is given for its translation. One that generates code may need it without end. */
#define LONGEST_GRACE (3 * SECOND)
/* For a run that is out of time to say where it is. */
#define REPORT_TIME (500 * MILLISECOND)
/* For what a single run leaves behind to end by itself. */
#define STRAY_TIME (500 * MILLISECOND)
#define MEMORY_CHECK_TIME (20 * MILLISECOND)

enum {
    FORK_TRIES = 50,
    FORK_PAUSE_MICROSECONDS = 20000,
    START_TRIES = 3,
    ABANDONED_RUNS_TOLD = 8
};

static bool has_news(const struct session *session)
{
    return session->state.worker_waits || session->state.server_waits ||
           session_root_ended(session);
}

static bool server_waits(const struct session *session)
{
    return session->state.server_waits || session_root_ended(session);
}

static bool run_ended(const struct session *session)
{
    return session->state.run_ended || session_root_ended(session);
}

static bool is_alone(const struct session *session)
{
    return session->keeper.news->is_alone || session->stops_waiting;
}

/* It has started before, so a failure is likely to be another kill. */
static int restart(struct session *session)
{
    int result = -1;
    for (unsigned tries = 0; result < 0 && tries < START_TRIES; tries++) {
        session_stop(session);
        session->stats->restarts++;
        result = session_start(session);
    }
    return result;
}

/* A thread that is killed in the middle of a request never gives its mailbox back. */
static void reclaim_mailboxes(struct session *session)
{
    struct mailbox *mailboxes = session->channel.block->mailboxes;
    for (unsigned i = MAILBOX_FIRST_FREE; i < MAILBOX_COUNT; i++)
        if (mailboxes[i].state && !process_is_running(mailboxes[i].owner))
            mailboxes[i].state = 0;
}

static int fork_worker(struct session *session, enum reset_way way)
{
    const struct space *space = session_root(session)->spaces.items[session->state.entry_space];
    int result = feedback_before_fork(session->feedback, session->state.server, space);
    if (result < 0)
        return result;
    reclaim_mailboxes(session);
    session->state.server_waits = false;
    session->channel.block->mailboxes[MAILBOX_WORKER].state = 0;
    pages_forget_worker(&session->pages);
    session->stats->forks++;
    channel_answer(&session->channel.block->mailboxes[MAILBOX_SERVER],
                   &(struct message){.answer.serve.reset = way});
    return service_until(session, has_news, 0);
}

int session_prepare(struct session *session, enum reset_way way)
{
    struct process_state *state = &session->state;
    if (!session_forks(session))
        return 0;
    /* The cache may be emptied only with no process in it. */
    bool can_go_on = session->programs.count && !session->has_new_probes &&
                     !code_cache_is_crowded(&session_root(session)->cache) &&
                     file_store_reset(&session->files);
    int result = can_go_on ? service_until(session, has_news, 0) : restart(session);
    if (result >= 0 && state->worker_waits && state->worker_runs &&
        (state->is_suspect || way == RESET_BY_FORK)) {
        state->worker_waits = false;
        channel_answer(&session->channel.block->mailboxes[MAILBOX_WORKER], &(struct message){0});
        result = service_until(session, server_waits, 0);
    }
    state->is_suspect = false;
    for (unsigned tries = 0; result >= 0 && (!state->worker_waits || session_root_ended(session));
         tries++) {
        if (tries == FORK_TRIES)
            return fail(ERROR_SYSTEM, "the target cannot fork: %s",
                        state->fork_error ? strerror(state->fork_error)
                                          : "each child is killed at once");
        if (state->fork_error)
            usleep(FORK_PAUSE_MICROSECONDS);
        result = session_root_ended(session) ? restart(session) : fork_worker(session, way);
    }
    return MIN(result, 0);
}

/* The run loses about as much again in being woken, and in touching the new code. */
static uint64_t grace_time(const struct session *session)
{
    return MIN(2 * session->state.code_time, LONGEST_GRACE);
}

/* As service_until(), but the deadline moves on while code is translated: the input that first
 * reaches new code must not count as a hang for that. */
static int serve_run(struct session *session, uint64_t deadline)
{
    int result;
    uint64_t grace;
    do {
        grace = grace_time(session);
        result = service_until(session, run_ended, deadline ? deadline + grace : 0);
    } while (result == 0 && grace_time(session) > grace);
    return result;
}

/* As service_until(). Resource limits would not do: they count what is only reserved. */
static int wait_for_run(struct session *session, pid_t pid, uint64_t deadline,
                        struct attempt *attempt)
{
    bool *out_of_memory = &attempt->result.out_of_memory;
    uint64_t limit = session->options->memory_limit;
    const struct runner_client *client = session->options->client;
    if (client && client->on_long_run && !attempt->is_off_clock) {
        int result = serve_run(session, clock_now() + LONG_RUN_TIME);
        if (result != 0)
            return result;
        client->on_long_run(client->context);
    }
    while (limit &&
           (!deadline || clock_now() + MEMORY_CHECK_TIME < deadline + grace_time(session))) {
        int result = service_until(session, run_ended, clock_now() + MEMORY_CHECK_TIME);
        if (result != 0 || (*out_of_memory = process_resident_size(pid) > limit))
            return result;
    }
    return serve_run(session, deadline);
}

static int stop_late_run(struct session *session, pid_t pid)
{
    int result = 0;
    if (session->options->on_crash || session->options->exact) {
        session->channel.block->out_of_time = true;
        syscall(SYS_tgkill, pid, pid, SIGTRAP);
        result = service_until(session, run_ended, clock_now() + REPORT_TIME);
    }
    if (result != 0 && !session->state.worker_waits)
        return result;
    /* Even if it has just finished: after a timeout, the next run starts from a fresh fork. */
    kill(pid, SIGKILL);
    session->state.worker_waits = false;
    return service_until(session, server_waits, 0);
}

/* Other inputs would not meet it, so it must not end a campaign. */
static bool is_failure_of_run(const struct session *session)
{
    return session_forks(session) &&
           (session->service.failure == -ERROR_MEMORY || session->service.failure == -ERROR_LIMIT ||
            session->service.failure == -ERROR_INTERNAL);
}

/* The code cache and the counters also hold what earlier runs have needed. */
static bool may_fit_new_server(const struct session *session)
{
    return session->service.failure == -ERROR_LIMIT && session->state.server_runs > 1;
}

static int end_failed_server(struct session *session)
{
    if (!session_root_ended(session))
        kill(session->keeper.news->root, SIGKILL);
    int result;
    do {
        service_forget_failure(session);
        result = service_until(session, session_root_ended, 0);
    } while (result < 0 && session->service.failure);
    session->state.worker_waits = false;
    return result;
}

/* A run that has wrecked the agent counts as the crash that it would be with nothing mapped there.
 * One that needs more than hwcov has is out of memory. */
static int abandon_run(struct session *session, struct run_result *outcome)
{
    bool is_crash = session->service.failure == -ERROR_INTERNAL;
    *outcome = (struct run_result){is_crash ? SIGSEGV : SIGKILL, !is_crash, !is_crash};
    snprintf(session->stats->why_abandoned, sizeof session->stats->why_abandoned, "%s",
             error_message());
    if (session->stats->abandoned_runs++ < ABANDONED_RUNS_TOLD)
        log_warning("a run was stopped, and counts as %s: %s",
                    is_crash ? "a crash" : "out of memory", error_message());
    return end_failed_server(session);
}

/* Fills in how the run has ended. */
static int await_end(struct session *session, pid_t pid, uint64_t deadline, struct attempt *attempt)
{
    const struct process_state *state = &session->state;
    struct run_result *outcome = &attempt->result;
    *outcome = (struct run_result){.status = SIGKILL};
    int result = wait_for_run(session, pid, deadline, attempt);
    outcome->timed_out = result == 0;
    if (outcome->timed_out)
        result = stop_late_run(session, pid);
    if (result < 0 && !outcome->timed_out && may_fit_new_server(session)) {
        attempt->lost_server = true;
        return end_failed_server(session);
    }
    if (result < 0 && is_failure_of_run(session))
        return abandon_run(session, outcome);
    if (result < 0 || outcome->timed_out)
        return result;
    if (state->run_ended)
        outcome->status = state->status;
    else if (!session_forks(session))
        outcome->status = session->keeper.news->root_status;
    else
        attempt->lost_server = true;
    return result;
}

static bool kill_strays(struct session *session)
{
    pthread_mutex_unlock(&session->lock);
    bool found = keeper_kill_strays(&session->keeper);
    pthread_mutex_lock(&session->lock);
    return found;
}

/* What a single run leaves behind may still be at its work. */
static int await_strays(struct session *session)
{
    bool waits = session->options->waits_for_children;
    int result = service_until(session, is_alone, waits ? 0 : clock_now() + STRAY_TIME);
    if (kill_strays(session) && !waits)
        log_warning("the program left processes behind, and they were killed; to follow a daemon, "
                    "add --wait-children");
    return result;
}

static int end_other_tasks(struct session *session)
{
    int result = 0;
    /* A server's other processes all wait, for good. */
    if (session_forks(session) || session->target->socket)
        kill_strays(session);
    else
        result = await_strays(session);
    /* A loop's process may go on, and its children with it. */
    if (!session->state.worker_waits) {
        follow_finish(session);
        reclaim_mailboxes(session);
    }
    return MIN(result, 0);
}

static int release_other_tasks(struct session *session)
{
    struct process_state *state = &session->state;
    if (state->worker_waits)
        return 0;
    int result = state->has_children ? follow_drop_programs(session, true) : 0;
    state->has_children = false;
    for (size_t i = 0; i < session->channel.lanes.count; i++) {
        if (i == state->entry_lane)
            continue;
        session->channel.lanes.items[i].tid = 0;
        session->channel.lanes.items[i].space = NULL;
    }
    return result;
}

static int begin(struct session *session, pid_t pid, bool is_muted)
{
    struct process_state *state = &session->state;
    struct channel_block *block = session->channel.block;
    struct program *root = session_root(session);
    struct lane_owner *lane = &session->channel.lanes.items[state->entry_lane];
    const struct space *space = root->spaces.items[state->entry_space];
    int result = lane->space == space ? 0
                                      : session_assign_lane(session, state->entry_lane, pid, root,
                                                            state->entry_space);
    lane->tid = pid;
    result = result ?: feedback_begin(session->feedback, root, pid, space);
    if (result < 0)
        return result;
    block->out_of_time = block->has_cloned = block->threads_ran = block->retire_reason = 0;
    heap_begin_run(session);
    timeline_begin_run(&block->timeline);
    block->run_taken = session->run_number;
    state->worker_waits = state->run_ended = false;
    state->code_time = 0;
    state->worker_runs++;
    state->server_runs++;
    session->in_run = true;
    session->visible_patches.run += session->patch_showing == PATCHES_ALL;
    channel_answer(&block->mailboxes[MAILBOX_WORKER],
                   &(struct message){.answer.ready = {++session->run_number, is_muted}});
    return 0;
}

static const char *explain_retirement(struct session *session)
{
    const struct channel_block *block = session->channel.block;
    struct retirement kind = {block->retire_reason, block->retire_detail};
    const char *told = session->state.why_retired;
    session->state.why_retired = NULL;
    return told ? told : retirements_explain(&session->retirements, kind, NULL);
}

int session_run(struct session *session, struct attempt *attempt)
{
    struct process_state *state = &session->state;
    const struct channel_block *block = session->channel.block;
    pid_t pid = state->worker;
    uint64_t start = clock_now();
    bool was_reused = state->worker_runs > 0;
    uint64_t deadline = attempt->timeout_ms ? start + attempt->timeout_ms * MILLISECOND : 0;
    int result =
        begin(session, pid, attempt->is_muted) ?: await_end(session, pid, deadline, attempt);
    if (result < 0)
        return result;
    attempt->duration = clock_now() - start;
    attempt->never_began = !attempt->result.timed_out && WIFSIGNALED(attempt->result.status) &&
                           session_forks(session) && block->run_taken == session->run_number - 1;
    attempt->result.was_reused = was_reused;
    attempt->result.read_input =
        delivery_was_read(session->delivery) || session->stats->untraced_programs;
    attempt->result.was_crowded = block->heap.crowded_out;
    attempt->result.ran_generated = state->ran_generated;
    state->ran_generated = false;
    attempt->threads_ran = block->threads_ran;
    attempt->retired = block->retire_reason;
    attempt->why_retired = explain_retirement(session);
    state->has_children |= block->has_cloned != 0;
    result = state->has_children || session_root_ended(session) ? end_other_tasks(session) : 0;
    attempt->result.process_survives = state->worker_waits;
    heap_end_run(session);
    result = result ?: feedback_collect(session->feedback, &session->programs, &attempt->result);
    if (result == 0 && session->target->socket)
        result = serving_end_run(session, attempt);
    session->in_run = false;
    return result ?: release_other_tasks(session);
}
