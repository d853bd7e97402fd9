/* The table of tasks follows the program's threads and processes.
 *
 * The supervisor watches one process, the host, whose end is the run's. So the host lingers when it
 * exits before the others, as a daemon's parent does, and it dies of another's crash. */
#include <sys/wait.h>

#include "agent/network/simulation.h"

static struct task *add_task(uint32_t process, int pid, enum task_state state)
{
    scheduler_lock();
    uint32_t index = 0, count = MIN(simulation->head.task_count, TASK_CAPACITY);
    while (index < count && simulation->tasks[index].state != TASK_FREE)
        index++;
    struct task *task = index < TASK_CAPACITY ? &simulation->tasks[index] : NULL;
    if (task) {
        *task = (struct task){state,
                              process,
                              pid,
                              .naps = TASK_NAPS,
                              .is_engaged = true,
                              .is_descendant = agent.boot->role == ROLE_DESCENDANT};
        simulation->head.task_count = MAX(count, index + 1);
    }
    scheduler_unlock();
    if (!task)
        link_fail(thread_of(machine_head()), FAILURE_TASKS, TASK_CAPACITY);
    return task;
}

static struct task *find_process(int pid)
{
    tasks_each (task)
        if (task->pid == pid && task_is_alive(task))
            return task;
    return NULL;
}

struct task *task_of(struct thread *thread)
{
    if (thread->task)
        return thread->task;
    const struct task *sibling = find_process(thread->pid);
    thread->task = sibling ? add_task(sibling->process, thread->pid, TASK_READY)
                           : add_task(++simulation->head.fork_count, thread->pid, TASK_RUNS);
    return thread->task;
}

/* exec has ended the other threads. */
void tasks_adopt(struct thread *thread)
{
    const struct task *before = find_process(thread->pid);
    uint32_t process = before ? before->process : simulation->head.fork_count;
    if (!before && agent.boot->role == ROLE_DESCENDANT)
        process = ++simulation->head.fork_count;
    thread->task = add_task(process, thread->pid, TASK_RUNS);
    tasks_each (task)
        if (task->process == process && task != thread->task)
            task->state = TASK_FREE;
}

/* A zombie has ended. A sandbox may leave no room for a descriptor, so a parent asks by waitid. */
bool tasks_has_ended(int pid)
{
    siginfo_t info = {0};
    struct pollfd end = {(int)sys(pidfd_open, pid, 0), POLLIN};
    if (end.fd >= 0) {
        sys(ppoll, &end, 1, &(struct timespec){0}, 0, 0);
        sys(close, end.fd);
    }
    /* It also takes the lock under which the kernel sends SIGCHLD. */
    sys(waitid, P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL, 0);
    return end.revents || info.si_pid || sys(kill, pid, 0) == -ESRCH;
}

void tasks_forget_process(uint32_t process)
{
    tasks_each (task)
        if (task->process == process)
            task->state = TASK_FREE;
    alarms_each (alarm)
        if (alarm->process == process)
            alarm->deadline = 0;
    scheduler_wake_all();
}

static bool has_company(const struct task *own, bool in_same_process)
{
    tasks_each (task)
        if (task != own && task_is_alive(task) &&
            (task->process == own->process) == in_same_process)
            return true;
    return false;
}

bool network_start_is_due(const struct thread *thread, bool is_exec)
{
    if (!network_is_simulated() || !simulation->head.awaits_start || !thread->task ||
        agent.boot->role != ROLE_SERVER)
        return false;
    bool is_due = is_exec ? thread->task->process == simulation->head.host
                          : simulation->head.fork_count + 1 == agent.boot->network.start_fork;
    if (is_due && has_company(thread->task, false))
        idle_start_earlier(thread->task->process);
    return is_due && !simulation->head.has_ended;
}

struct task *network_add_task(const struct thread *parent, bool is_thread)
{
    if (!parent->task)
        return NULL;
    if (is_thread)
        return add_task(parent->task->process, parent->pid, TASK_READY);
    handles_share_all();
    return add_task(++simulation->head.fork_count, parent->pid, TASK_READY);
}

void network_confirm_task(struct task *task, long result)
{
    if (task && result < 0)
        task->state = TASK_FREE;
    else if (task && task->process != thread_of(machine_head())->task->process)
        task->pid = (int)result;
}

/* A vfork child has no task. Its parent goes on as the exec begins, and must find one there. */
void network_prepare_exec(struct thread *thread, bool undo)
{
    if (!network_is_simulated() || thread->owns_memory)
        return;
    handles_share_all();
    if (!undo) {
        task_of(thread);
    } else {
        thread->task->state = TASK_FREE;
        thread->task = NULL;
    }
}

/* Only a task of another process can wait for this one's end. Its parent can do that best. */
static void announce_death(struct task *own, int failure)
{
    int parent = (int)sys(getppid);
    struct task *heir = NULL;
    scheduler_lock();
    tasks_each (task) {
        if (task->process == own->process)
            task->state = task == own ? TASK_DIES : TASK_FREE;
        else if (task->state == TASK_RUNS || (task->state == TASK_OVERDUE && !heir))
            heir = task;
    }
    tasks_each (task)
        if ((task->state == TASK_READY || task->state == TASK_WAITS) &&
            (!heir || (heir->state != TASK_RUNS && task->pid == parent && heir->pid != parent)))
            heir = task;
    simulation->head.failure = simulation->head.failure ?: failure;
    simulation->head.has_ended |= failure || !heir;
    if (simulation->head.has_ended)
        scheduler_pass_turn(thread_of(machine_head()));
    else
        scheduler_give(heir);
    scheduler_unlock();
}

void tasks_note_fatal_signal(struct thread *thread, int signal)
{
    if (task_of(thread)->process != simulation->head.host)
        announce_death(thread->task, signal);
}

void network_end_thread(struct thread *thread)
{
    struct task *task = thread->task;
    if (!task)
        return;
    if (!has_company(task, true)) {
        if (task->process != simulation->head.host)
            announce_death(task, 0);
        return;
    }
    /* The kernel would tell those that join it only after the next turn has begun. */
    registrations_tell_of_end(thread);
    call_lock_take(thread);
    scheduler_lock();
    task->state = TASK_FREE;
    scheduler_stir();
    scheduler_pass_turn(thread);
    call_lock_release(thread);
    scheduler_unlock();
}

static bool linger(struct thread *thread)
{
    sys(close_range, 0, ~0U, 0);
    memset(&handles, 0, sizeof handles);
    signals_set_mask(thread, ~0ULL);
    scheduler_lock();
    tasks_each (task)
        if (task != thread->task && task->process == thread->task->process && task_is_alive(task))
            task->state = TASK_LINGERS;
    simulation->head.ender = thread->task - simulation->tasks;
    scheduler_wake_all();
    scheduler_unlock();
    return scheduler_yield(thread, TASK_LINGERS);
}

bool network_end_process(struct thread *thread, int *code)
{
    struct task *task = thread->task;
    if (!task)
        return true;
    if (task->process != simulation->head.host) {
        bool is_crash = (uint8_t)*code && (uint8_t)*code == agent.boot->crash_exit_code;
        announce_death(task, is_crash ? (uint8_t)*code << 8 : 0);
        return true;
    }
    if (!simulation->head.has_ended && has_company(task, false) && !linger(thread))
        return false;
    *code = network_end_run(thread) ?: *code;
    return true;
}
