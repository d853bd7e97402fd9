/* One execution of the input that is in place. */
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/process.h"
#include "forkserver/heap.h"
#include "forkserver/session.h"

/* A timer that is due before the kernel's next tick is costly to set. */
#define LONG_RUN_TIME (4 * MILLISECOND)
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

static bool has_news(const struct runner *runner)
{
    return runner->standing.worker_waits || runner->standing.server_waits ||
           session_root_ended(runner);
}

static bool server_waits(const struct runner *runner)
{
    return runner->standing.server_waits || session_root_ended(runner);
}

static bool run_ended(const struct runner *runner)
{
    return runner->standing.run_ended || session_root_ended(runner);
}

static bool is_alone(const struct runner *runner)
{
    return runner->keeper.news->is_alone || runner->stops_waiting;
}

/* It has started before, so a failure is likely to be another kill. */
static int restart(struct runner *runner)
{
    int result = -1;
    for (unsigned tries = 0; result < 0 && tries < START_TRIES; tries++) {
        launch_stop(runner);
        runner->stats.restarts++;
        result = launch_start(runner);
    }
    return result;
}

/* A thread that is killed in the middle of a request never gives its mailbox back. */
static void reclaim_mailboxes(struct runner *runner)
{
    struct mailbox *mailboxes = runner->channel.block->mailboxes;
    for (unsigned i = MAILBOX_FIRST_FREE; i < MAILBOX_COUNT; i++)
        if (mailboxes[i].state && !process_is_running(mailboxes[i].owner))
            mailboxes[i].state = 0;
}

static int fork_worker(struct runner *runner)
{
    reclaim_mailboxes(runner);
    runner->standing.server_waits = false;
    runner->channel.block->mailboxes[MAILBOX_WORKER].state = 0;
    pages_forget_worker(&runner->pages);
    runner->stats.forks++;
    channel_answer(
        &runner->channel.block->mailboxes[MAILBOX_SERVER],
        &(struct message){.values = {runner->policy.resets, runner->loop.restores_memory}});
    return service_until(runner, has_news, 0);
}

int attempt_prepare(struct runner *runner, bool fresh)
{
    struct standing *standing = &runner->standing;
    if (runner->options.single_run)
        return runner->run_number ? fail(ERROR_USAGE, "this runner does only one run") : 0;
    /* The cache may be emptied only with no process in it. */
    int result = !runner->programs.count || code_cache_is_crowded(&session_root(runner)->cache)
                     ? restart(runner)
                     : service_until(runner, has_news, 0);
    if (result >= 0 && standing->worker_waits && standing->worker_runs &&
        (fresh || standing->is_suspect || !runner->policy.resets)) {
        standing->worker_waits = false;
        channel_answer(&runner->channel.block->mailboxes[MAILBOX_WORKER], &(struct message){0});
        result = service_until(runner, server_waits, 0);
    }
    standing->is_suspect = false;
    for (unsigned tries = 0; result >= 0 && (!standing->worker_waits || session_root_ended(runner));
         tries++) {
        if (tries == FORK_TRIES)
            return fail(ERROR_SYSTEM, "the target cannot fork: %s",
                        standing->fork_error ? strerror(standing->fork_error)
                                             : "each child is killed at once");
        if (standing->fork_error)
            usleep(FORK_PAUSE_MICROSECONDS);
        result = session_root_ended(runner) ? restart(runner) : fork_worker(runner);
    }
    return MIN(result, 0);
}

/* As service_until(). Resource limits would not do: they count what is only reserved. */
static int wait_for_run(struct runner *runner, pid_t pid, uint64_t deadline,
                        struct attempt *attempt)
{
    bool *out_of_memory = &attempt->result.out_of_memory;
    uint64_t limit = runner->options.memory_limit;
    const struct runner_client *client = runner->options.client;
    if (client && client->on_long_run && !attempt->is_off_clock) {
        int result = service_until(runner, run_ended, clock_now() + LONG_RUN_TIME);
        if (result != 0)
            return result;
        client->on_long_run(client->context);
    }
    while (limit && (!deadline || clock_now() + MEMORY_CHECK_TIME < deadline)) {
        int result = service_until(runner, run_ended, clock_now() + MEMORY_CHECK_TIME);
        if (result != 0 || (*out_of_memory = process_resident_size(pid) > limit))
            return result;
    }
    return service_until(runner, run_ended, deadline);
}

static int stop_late_run(struct runner *runner, pid_t pid)
{
    int result = 0;
    if (runner->options.on_crash || runner->options.exact) {
        runner->channel.block->out_of_time = true;
        syscall(SYS_tgkill, pid, pid, SIGTRAP);
        result = service_until(runner, run_ended, clock_now() + REPORT_TIME);
    }
    if (result != 0 && !runner->standing.worker_waits)
        return result;
    /* Even if it has just finished: after a timeout, the next run starts from a fresh fork. */
    kill(pid, SIGKILL);
    runner->standing.worker_waits = false;
    return service_until(runner, server_waits, 0);
}

/* Other inputs would not meet it, so it must not end a campaign. */
static bool is_failure_of_run(const struct runner *runner)
{
    return !runner->options.single_run &&
           (runner->failure == -ERROR_MEMORY || runner->failure == -ERROR_LIMIT ||
            runner->failure == -ERROR_INTERNAL);
}

/* The code cache and the counters also hold what earlier runs have needed. */
static bool may_fit_new_server(const struct runner *runner)
{
    return runner->failure == -ERROR_LIMIT && runner->standing.server_runs > 1;
}

static int end_failed_server(struct runner *runner)
{
    if (!session_root_ended(runner))
        kill(runner->keeper.news->root, SIGKILL);
    int result;
    do {
        service_forget_failure(runner);
        result = service_until(runner, session_root_ended, 0);
    } while (result < 0 && runner->failure);
    runner->standing.worker_waits = false;
    return result;
}

/* A run that has wrecked the agent counts as the crash that it would be with nothing mapped there.
 * One that needs more than hwcov has is out of memory. */
static int abandon_run(struct runner *runner, struct run_result *outcome)
{
    bool is_crash = runner->failure == -ERROR_INTERNAL;
    *outcome = (struct run_result){is_crash ? SIGSEGV : SIGKILL, !is_crash, !is_crash};
    snprintf(runner->stats.why_abandoned, sizeof runner->stats.why_abandoned, "%s",
             error_message());
    if (runner->stats.abandoned_runs++ < ABANDONED_RUNS_TOLD)
        log_warning("a run was stopped, and counts as %s: %s",
                    is_crash ? "a crash" : "out of memory", error_message());
    return end_failed_server(runner);
}

/* Fills in how the run has ended. */
static int await_end(struct runner *runner, pid_t pid, uint64_t deadline, struct attempt *attempt)
{
    const struct standing *standing = &runner->standing;
    struct run_result *outcome = &attempt->result;
    *outcome = (struct run_result){.status = SIGKILL};
    int result = wait_for_run(runner, pid, deadline, attempt);
    outcome->timed_out = result == 0;
    if (outcome->timed_out)
        result = stop_late_run(runner, pid);
    if (result < 0 && !outcome->timed_out && may_fit_new_server(runner)) {
        attempt->lost_server = true;
        return end_failed_server(runner);
    }
    if (result < 0 && is_failure_of_run(runner))
        return abandon_run(runner, outcome);
    if (result < 0 || outcome->timed_out)
        return result;
    if (standing->run_ended)
        outcome->status = standing->status;
    else if (runner->options.single_run)
        outcome->status = runner->keeper.news->root_status;
    else
        attempt->lost_server = true;
    return result;
}

static int end_other_tasks(struct runner *runner)
{
    int result = 0;
    if (runner->options.single_run) {
        bool waits = runner->options.waits_for_children;
        result = service_until(runner, is_alone, waits ? 0 : clock_now() + STRAY_TIME);
    }
    pthread_mutex_unlock(&runner->lock);
    bool found = keeper_kill_strays(&runner->keeper);
    pthread_mutex_lock(&runner->lock);
    if (found && runner->options.single_run && !runner->options.waits_for_children)
        log_warning("the program left processes behind, and they were killed; to follow a daemon, "
                    "add --wait-children");
    /* A loop's process may go on, and its children with it. */
    if (!runner->standing.worker_waits) {
        follow_finish(runner);
        reclaim_mailboxes(runner);
    }
    return MIN(result, 0);
}

static int collect(struct runner *runner, struct run_result *result)
{
    bool exact = runner->options.exact;
    struct source_output output = {.map = runner->map};
    if (exact) {
        edge_set_clear(&runner->edges);
        output.edges = &runner->edges;
        output.arrivals = &runner->arrivals;
        output.stops = &runner->stops;
    }
    int outcome = runner->ops->end ? runner->ops->end(runner->source, &output) : 0;
    outcome = outcome ?: feedback_collect(runner, &output);
    heap_end_run(runner);
    runner->in_run = false;
    result->losses = output.losses;
    result->map = runner->map;
    result->edges = output.edges;
    if (runner->context.coverage == COVERAGE_EXACT) {
        result->arrivals = output.arrivals;
        result->stops = output.stops;
    }
    return outcome;
}

static int release_other_tasks(struct runner *runner)
{
    if (!runner->standing.has_other_tasks || runner->standing.worker_waits)
        return 0;
    runner->standing.has_other_tasks = false;
    int result = follow_drop_programs(runner, true);
    for (size_t i = 1; i < runner->channel.lanes.count; i++) {
        runner->channel.lanes.items[i].tid = 0;
        runner->channel.lanes.items[i].space = NULL;
    }
    return result;
}

/* Watching costs a system call for each read, and a fuzzer needs to hear of it only once, unless
 * one run can keep the next from reading. */
static void watch_input(struct runner *runner)
{
    struct input_watch *watch = &runner->channel.block->input_watch;
    watch->device = runner->input.device;
    watch->inode = runner->input.inode;
    watch->was_read =
        !watch->inode || runner->loop.takes_input ||
        (runner->options.client && runner->has_read_input && !policy_keeps_memory(runner));
}

static bool has_read_input(const struct runner *runner)
{
    const struct input_watch *watch = &runner->channel.block->input_watch;
    return watch->was_read || watch->is_mapped || runner->stats.untraced_programs;
}

static int begin(struct runner *runner, pid_t pid, bool is_muted)
{
    struct standing *standing = &runner->standing;
    struct channel_block *block = runner->channel.block;
    struct program *root = session_root(runner);
    struct lane_owner *lane = runner->channel.lanes.items;
    const struct space *space = root->spaces.items[standing->entry_space];
    int result =
        lane->space == space ? 0 : session_assign_lane(runner, 0, pid, root, standing->entry_space);
    lane->tid = pid;
    result = result ?: feedback_begin(runner, pid);
    if (result == 0 && runner->ops->begin)
        result = runner->ops->begin(runner->source, pid, space);
    if (result < 0)
        return result;
    block->out_of_time = block->has_cloned = block->retire_reason = 0;
    watch_input(runner);
    heap_begin_run(runner);
    block->run_time = clock_time_of_day();
    block->run_taken = runner->run_number;
    standing->worker_waits = standing->run_ended = false;
    standing->worker_runs++;
    standing->server_runs++;
    runner->in_run = true;
    channel_answer(&block->mailboxes[MAILBOX_WORKER],
                   &(struct message){.values = {++runner->run_number, is_muted}});
    return 0;
}

int attempt_run(struct runner *runner, struct attempt *attempt)
{
    struct standing *standing = &runner->standing;
    const struct channel_block *block = runner->channel.block;
    pid_t pid = standing->worker;
    uint64_t start = clock_now();
    bool was_reused = standing->worker_runs > 0;
    uint64_t deadline = attempt->timeout_ms ? start + attempt->timeout_ms * MILLISECOND : 0;
    int result = begin(runner, pid, attempt->is_muted) ?: await_end(runner, pid, deadline, attempt);
    if (result < 0)
        return result;
    attempt->duration = clock_now() - start;
    attempt->never_began = !attempt->result.timed_out && WIFSIGNALED(attempt->result.status) &&
                           !runner->options.single_run &&
                           block->run_taken == runner->run_number - 1;
    attempt->result.was_reused = was_reused;
    attempt->result.read_input = has_read_input(runner);
    runner->has_read_input |= attempt->result.read_input;
    attempt->retired = block->retire_reason;
    attempt->retire_detail = block->retire_detail;
    standing->has_other_tasks |= block->has_cloned != 0;
    result = standing->has_other_tasks || session_root_ended(runner) ? end_other_tasks(runner) : 0;
    attempt->result.process_survives = standing->worker_waits;
    return result ?: collect(runner, &attempt->result) ?: release_other_tasks(runner);
}
