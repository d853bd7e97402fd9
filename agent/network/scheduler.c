/* Turns. One task runs, and the others sleep on their own state. The one whose turn ends finds the
 * next, in the order of the table.
 *
 * A task may keep its turn by spinning, by a wait that the simulation does not know, or by being
 * killed. So those that sleep look now and then whether it still gets anywhere. That only lets
 * others run beside it; no run ends while a task has not come to a wait. */
#include <linux/futex.h>

#include "agent/network/simulation.h"

#define LONGEST_TURN (20 * MILLISECOND)
/* Another process may be dead already when it gets the turn. */
#define FIRST_LOOK MILLISECOND

static uint32_t state_of(const struct task *task)
{
    return __atomic_load_n(&task->state, __ATOMIC_SEQ_CST);
}

static bool try_lock(void)
{
    return !__atomic_exchange_n(&simulation->head.lock, 1, __ATOMIC_ACQUIRE);
}

void scheduler_lock(void)
{
    while (!try_lock())
        sys(sched_yield);
}

/* The task that has been given the turn. It is woken once the lock is free. */
static struct task *successor;

void scheduler_unlock(void)
{
    struct task *task = successor;
    successor = NULL;
    __atomic_store_n(&simulation->head.lock, 0, __ATOMIC_RELEASE);
    if (task)
        sys(futex, &task->state, FUTEX_WAKE, 1);
}

void scheduler_stir(void)
{
    __atomic_fetch_add(&simulation->head.epoch, 1, __ATOMIC_SEQ_CST);
}

void scheduler_wake_all(void)
{
    tasks_each (task)
        task->is_woken |= task->state == TASK_WAITS;
}

void scheduler_give(struct task *task)
{
    task->is_woken = false;
    simulation->head.turns++;
    __atomic_store_n(&task->state, TASK_RUNS, __ATOMIC_SEQ_CST);
    successor = task;
}

static bool has_changed(const struct wait *wait)
{
    uint32_t value;
    return !machine_copy(&value, (void *)wait->word, sizeof value) || value != wait->value;
}

/* Within one process, the thread can look for another, which spares two switches. */
static bool may_go_on(const struct thread *thread, struct task *task)
{
    if (task->state != TASK_WAITS)
        return task->state == TASK_READY;
    if (task->is_woken)
        return true;
    if (task->checked == simulation->head.epoch)
        return false;
    task->checked = simulation->head.epoch;
    bool is_sibling = task->process == thread->task->process && thread->owns_memory;
    switch (task->wait.kind) {
    case WAIT_NOTHING:
        return false;
    case WAIT_FUTEX:
        return is_sibling ? has_changed(&task->wait) : task->wait.is_shared;
    case WAIT_DESCRIPTOR:
        return !is_sibling || readiness_is_readable(thread, task->wait.fd, task);
    default:
        return true;
    }
}

static struct task *find_next(const struct thread *thread)
{
    uint32_t count = MIN(simulation->head.task_count, TASK_CAPACITY);
    uint32_t own = thread->task - simulation->tasks;
    for (uint32_t step = 1; step <= count; step++) {
        struct task *task = &simulation->tasks[(own + step) % count];
        if (may_go_on(thread, task))
            return task;
    }
    return NULL;
}

static struct task *find_ender(void)
{
    struct task *chosen = &simulation->tasks[simulation->head.ender % TASK_CAPACITY];
    if (chosen->process == simulation->head.host && chosen->state >= TASK_READY)
        return chosen;
    tasks_each (task)
        if (task->process == simulation->head.host && task->state == TASK_WAITS)
            return task;
    return NULL;
}

static bool has_task(enum task_state state)
{
    tasks_each (task)
        if (task->state == state)
            return true;
    return false;
}

/* Its descriptors are closed and its parent is told only then. */
static void await_deaths(void)
{
    tasks_each (task) {
        if (task->state != TASK_DIES)
            continue;
        while (!agent.is_nested && !tasks_has_ended(task->pid))
            sys(sched_yield);
        tasks_forget_process(task->process);
    }
}

void scheduler_pass_turn(struct thread *thread)
{
    bool holds_connection = handles_hold(peer_socket());
    tasks_each (task)
        if (task->process == thread->task->process)
            task->holds_connection = holds_connection;
    if (has_task(TASK_RUNS))
        return;
    struct task *next = NULL;
    while (!simulation->head.has_ended) {
        await_deaths();
        thread->task->is_woken |= thread->head.pending != 0;
        next = find_next(thread);
        if (next || has_task(TASK_OVERDUE))
            break;
        idle_step();
    }
    if (simulation->head.has_ended)
        next = find_ender();
    if (next)
        scheduler_give(next);
    if (next == thread->task)
        successor = NULL;
}

static struct task *find_runner(const struct task *own)
{
    struct task *found = NULL;
    tasks_each (task)
        if (task != own && (task->state == TASK_RUNS || (task->state == TASK_OVERDUE && !found)))
            found = task;
    return found;
}

/* Between two runs there is a stopper, which it takes the call lock to become. */
static void look_at_runner(struct thread *thread, struct activity *activity)
{
    struct task *runner = agent.stopper ? NULL : find_runner(thread->task);
    if (!runner)
        return;
    struct activity now = stalls_observe(runner);
    bool is_dead = runner->pid != thread->pid && !agent.is_nested && tasks_has_ended(runner->pid);
    if (!is_dead && !stalls_judge(activity, now))
        return;
    call_lock_take(thread);
    if (!agent.stopper && try_lock()) {
        if (now.progress == stalls_progress() && runner == find_runner(thread->task)) {
            runner->state = TASK_OVERDUE;
            if (is_dead)
                tasks_forget_process(runner->process);
            else
                idle_pass_time(LONGEST_TURN);
            simulation->head.turns++;
            scheduler_stir();
            scheduler_pass_turn(thread);
        }
        scheduler_unlock();
    }
    call_lock_release(thread);
}

static bool must_leave(const struct thread *thread)
{
    const siginfo_t *info = &thread->pending_info;
    if (thread->head.pending && (signal_is_agents(info) || signal_is_timeout(info)))
        return true;
    return agent.stopper && agent.stopper != thread && thread->is_summoned;
}

/* A process from before the start is no part of any run. It stays for as long as the forkserver. */
static void leave_to_server(const struct task *task)
{
    int server = simulation->head.server_pid;
    if (!server || task->state != TASK_LINGERS || task->process == simulation->head.host)
        return;
    while (!tasks_has_ended(server))
        sys(nanosleep, &(struct timespec){.tv_nsec = 5 * LONGEST_TURN});
    sys(exit_group, 0);
}

/* The program's signals wait for the turn too. */
static long sleep_on(struct thread *thread, uint32_t state, uint64_t length)
{
    struct timespec limit = timespec_of(length);
    struct syscall call = {SYS_futex,
                           {(uint64_t)&thread->task->state, FUTEX_WAIT, state, (uint64_t)&limit}};
    own_call_mark(call.number, call.arguments);
    if (!thread->head.pending)
        return machine_syscall_unless_pending(&call);
    thread->task->is_woken = true;
    return sys(futex, &thread->task->state, FUTEX_WAIT, state, &limit);
}

static bool sleep_for_turn(struct thread *thread, uint64_t length)
{
    struct task *task = thread->task;
    struct activity activity = {stalls_progress() - 1};
    for (uint32_t state; (state = state_of(task)) != TASK_RUNS && state != TASK_OVERDUE;) {
        if (must_leave(thread))
            return false;
        /* A stop counts it as at rest. */
        thread->reaches_outside = true;
        if (sleep_on(thread, state, length) != -ETIMEDOUT)
            continue;
        leave_to_server(task);
        look_at_runner(thread, &activity);
        length = LONGEST_TURN;
    }
    thread->reaches_outside = false;
    parking_disturb((uint64_t)task);
    await_deaths();
    alarms_fire(thread);
    return true;
}

bool scheduler_await_turn(struct thread *thread)
{
    if (!thread->task && thread->owns_memory)
        task_of(thread);
    if (!thread->task)
        return true;
    thread->task->tid = thread->tid;
    return state_of(thread->task) == TASK_RUNS || sleep_for_turn(thread, LONGEST_TURN);
}

bool scheduler_yield(struct thread *thread, enum task_state state)
{
    struct task *task = thread->task;
    scheduler_lock();
    task->state = state;
    scheduler_pass_turn(thread);
    bool goes_outside = successor && successor->process != task->process;
    /* The successor would only run into it. */
    call_lock_release(thread);
    scheduler_unlock();
    bool has_turn = sleep_for_turn(thread, goes_outside ? FIRST_LOOK : LONGEST_TURN);
    call_lock_take(thread);
    return has_turn;
}
