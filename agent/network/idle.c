/* What happens when every task waits. The first of these that applies:
 *
 * 1. A sleep ends, if it is part of the work that the peer has caused.
 * 2. The peer takes its next step, if the program waits for that. But first it allows for
 *    an answer that a new timer is to bring.
 * 3. A timed wait ends or an alarm expires, if the program has still something to do for the peer.
 * 4. The run ends.
 *
 * Most servers have timers that recur for ever, so each kind of wait has a budget.
 *
 * The peer waits up to 0.1 seconds for a new timer, and after the last message 5. It does not
 * wait for an answer that only a recurring timer brings, as for Redis's BLPOP. */
#include "agent/network/simulation.h"

enum {
    STARTING_EXPIRATIONS = 1024, /* before the program waits on the socket */
    SERVING_EXPIRATIONS = 128,   /* while there is input that it does not ask for */
    CLOSING_EXPIRATIONS = 16,    /* while it is still at work on the last of it */
    STARTING_PATIENCE_MS = 250,  /* for what the simulation cannot see, such as a POSIX timer */
};

#define LONGEST_ANSWER (100 * MILLISECOND)
#define LONGEST_LAST_ANSWER (5 * SECOND)

uint64_t idle_now(void)
{
    return agent.boot->fixed_clock ? agent.channel->timeline.elapsed : kernel_time(CLOCK_MONOTONIC);
}

static void pause_really(uint64_t length)
{
    struct timespec time = timespec_of(length);
    sys(nanosleep, &time);
    simulation->head.turns++;
    scheduler_stir();
}

static bool is_timed(const struct task *task)
{
    return task->state == TASK_WAITS && task->wait.has_limit;
}

static void expire_until(uint64_t time)
{
    if (agent.boot->fixed_clock)
        timeline_skip_to(time);
    tasks_each (task)
        if (is_timed(task) && task->deadline <= time)
            task->has_expired = task->is_woken = true;
    alarms_each (alarm) {
        if (!alarm->deadline || alarm->deadline > time)
            continue;
        alarm->is_due = true;
        tasks_each (task)
            task->is_woken |= task->process == alarm->process && task->state == TASK_WAITS;
    }
}

void idle_pass_time(uint64_t length)
{
    expire_until(idle_now() + (agent.boot->fixed_clock ? length : 0));
}

/* False if the real clock has not got there yet. */
static bool reach_deadline(uint64_t deadline)
{
    uint64_t left = time_after(deadline, idle_now());
    if (left && !agent.boot->fixed_clock) {
        pause_really(MIN(left, 10 * MILLISECOND));
        return false;
    }
    expire_until(deadline);
    return true;
}

static bool end_nap(void)
{
    struct task *first = NULL;
    tasks_each (task)
        if (is_timed(task) && task->wait.is_sleep && task->naps &&
            (!first || task->deadline < first->deadline))
            first = task;
    if (first && reach_deadline(first->deadline))
        first->naps--;
    return first != NULL;
}

/* UINT64_MAX if there is none. */
static uint64_t first_deadline(bool of_engaged)
{
    uint64_t first = UINT64_MAX;
    tasks_each (task)
        if (is_timed(task) && (task->is_engaged || !of_engaged))
            first = MIN(first, task->deadline);
    alarms_each (alarm)
        if (alarm->deadline && !alarm->is_due)
            first = MIN(first, alarm->deadline);
    return first;
}

/* 0 if there is none. */
static uint64_t last_deadline(uint64_t limit)
{
    uint64_t last = 0;
    tasks_each (task)
        if (is_timed(task) && task->deadline <= limit)
            last = MAX(last, task->deadline);
    alarms_each (alarm)
        if (!alarm->is_due && alarm->deadline <= limit)
            last = MAX(last, alarm->deadline);
    return last;
}

/* The timer that matters may be far off, behind many rounds of routine ones. So time goes on in
 * ever longer strides, up to weeks at the end of the budget, and those within a stride expire at
 * once. */
static bool end_timed_wait(uint32_t budget)
{
    uint32_t *expirations = &simulation->head.peer.expirations;
    uint64_t first = first_deadline(false);
    if (first == UINT64_MAX || *expirations >= budget)
        return false;
    uint64_t stride = agent.boot->fixed_clock ? MILLISECOND << (32 * *expirations / budget) : 0;
    *expirations += reach_deadline(MAX(first, last_deadline(idle_now() + stride)));
    return true;
}

/* An event loop waits on the socket also while it puts an answer off. A longer timer is more likely
 * a limit on the wait for the next message. */
static bool await_answer(void)
{
    const struct peer *peer = &simulation->head.peer;
    if (peer->stage != PEER_SENDS || !peer->sent || peer->is_answered)
        return false;
    bool is_last = peer->sent == agent.channel->network.message_count;
    uint64_t first = first_deadline(true);
    /* Limits that are given in milliseconds move a little each time. */
    return first < idle_now() + (is_last ? LONGEST_LAST_ANSWER : LONGEST_ANSWER) &&
           first + 2 * MILLISECOND < peer->routine && end_timed_wait(CLOSING_EXPIRATIONS);
}

static bool let_peer_act(struct socket *awaited)
{
    if (!peer_act(awaited))
        return false;
    simulation->head.peer.routine = first_deadline(false);
    return true;
}

static bool await_outside(void)
{
    uint32_t *patience = &simulation->head.peer.patience;
    if (!*patience)
        return false;
    --*patience;
    pause_really(MILLISECOND);
    return true;
}

static void give_up(enum network_problem problem)
{
    agent.channel->network.problem = problem;
    simulation->head.has_ended = true;
}

void idle_start_earlier(uint32_t fork)
{
    agent.channel->network.start_fork = fork;
    give_up(NETWORK_NEEDS_EARLIER_START);
}

/* A snapshot holds one process. Runs then start before the fork that has made the second. */
static void start_runs_in(struct task *starter)
{
    uint32_t oldest = starter->process, second = UINT32_MAX;
    tasks_each (task)
        oldest = task_is_alive(task) ? MIN(oldest, task->process) : oldest;
    tasks_each (task)
        if (task_is_alive(task) && task->process != oldest)
            second = MIN(second, task->process);
    if (second == UINT32_MAX && !starter->is_descendant) {
        starter->starts_runs = starter->is_woken = true;
        return;
    }
    /* A daemon's parent may only be pausing before it exits. */
    if (second == UINT32_MAX || !agent.boot->fixed_clock || !end_timed_wait(CLOSING_EXPIRATIONS))
        idle_start_earlier(second == UINT32_MAX ? oldest : second);
}

static void await_opening(void)
{
    static uint32_t waited_ms;
    if (agent.channel->network.problem)
        give_up(agent.channel->network.problem);
    else if (await_outside() || end_timed_wait(STARTING_EXPIRATIONS))
        return;
    else if (!agent.channel->network.was_opened && waited_ms++ < STARTING_PATIENCE_MS)
        pause_really(MILLISECOND);
    else
        give_up(NETWORK_NOT_OPENED);
}

static uint32_t expirations_due(bool is_awaited)
{
    const struct socket *socket = peer_socket();
    bool is_held = false;
    tasks_each (task)
        is_held |= task_is_alive(task) && task->holds_connection;
    if (socket && socket_has_connections(socket) && !is_held)
        return 0;
    if (!peer_is_spent() || !peer_is_drained())
        return SERVING_EXPIRATIONS;
    return is_awaited && socket && !socket_has_connections(socket) ? 0 : CLOSING_EXPIRATIONS;
}

void idle_step(void)
{
    struct socket *awaited = peer_find_awaited();
    bool is_absent = simulation->head.peer.stage == PEER_ABSENT;
    if (!awaited && is_absent) {
        await_opening();
        return;
    }
    if (awaited && simulation->head.awaits_start) {
        start_runs_in(&simulation->tasks[awaited->awaiter % TASK_CAPACITY]);
        return;
    }
    if (await_outside() || (!is_absent && end_nap()) || await_answer())
        return;
    if (awaited && peer_is_drained() && let_peer_act(awaited))
        return;
    if (end_timed_wait(expirations_due(awaited)))
        return;
    /* It wants more before it reads what it has. */
    if (awaited && socket_is_stream(awaited) && let_peer_act(awaited))
        return;
    simulation->head.has_ended = true;
}
