/* Calls that may wait. Each becomes an attempt that does not, which is repeated whenever something
 * has happened. */
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/file.h>
#include <sys/sem.h>
#include <sys/wait.h>

#include "agent/network/simulation.h"

enum {
    /* A program that asks this often without waiting is polling, and counts as waiting. */
    POLLING_MISSES = 4,
    SPINNING_YIELDS = 64,
};

#define POLLING_TIME MILLISECOND

static void begin_wait(struct task *task, struct wait wait)
{
    if (wait.has_limit && !wait.length) {
        wait.length = POLLING_TIME;
        /* It may be working in slices, which must not be cut off. */
        wait.is_sleep =
            simulation->head.peer.stage != PEER_ABSENT && (peer_is_spent() || !peer_find_awaited());
    } else if (!wait.is_sleep) {
        task->misses = 0;
    }
    task->wait = wait;
    task->deadline = idle_now() + wait.length;
    task->is_released = task->has_expired = false;
}

static long interrupt(const struct net_call *request)
{
    const struct thread *thread = request->thread;
    bool restarts = (request->call.row->traits & TRAIT_RESTARTS) && !thread->task->wait.has_limit &&
                    (thread->actions[thread->head.pending].flags & SA_RESTART);
    return restarts ? SYSCALL_RESTART : -EINTR;
}

static long wait_on(struct net_call *request, net_attempt attempt)
{
    struct thread *thread = request->thread;
    struct task *task = thread->task;
    long result = WOULD_WAIT;
    while (result == WOULD_WAIT || (result == SYSCALL_RESTART && thread->head.pending)) {
        if (task->starts_runs) {
            task->starts_runs = false;
            return SYSCALL_STARTS_RUNS;
        }
        if (thread->head.pending)
            return signal_is_agents(&thread->pending_info) ? SYSCALL_RESTART : interrupt(request);
        if (task->has_expired) {
            task->is_in_wait = false;
            return task->wait.on_timeout;
        }
        task->checked = simulation->head.epoch;
        if (!scheduler_yield(thread, TASK_WAITS))
            return SYSCALL_RESTART;
        if (simulation->head.has_ended && task->process == simulation->head.host)
            return SYSCALL_ENDS_RUN;
        result = attempt(request);
    }
    return result;
}

static void engage(struct task *task)
{
    task->is_engaged = true;
    task->naps = TASK_NAPS;
}

/* A wait that was left to park is made again in each run, and goes on where it was. */
long waits_repeat(struct net_call *request, struct wait wait, net_attempt attempt)
{
    struct thread *thread = request->thread;
    struct task *task = task_of(thread);
    bool is_resumed = task->is_in_wait;
    if (is_resumed && simulation->head.has_ended)
        return SYSCALL_ENDS_RUN;
    if (!is_resumed)
        scheduler_stir();
    long result = attempt(request);
    if (!is_resumed && result != WOULD_WAIT)
        return result;
    if (!is_resumed && wait.has_limit && !wait.length && ++task->misses < POLLING_MISSES)
        return wait.on_timeout;
    if (!is_resumed)
        begin_wait(task, wait);
    task->is_in_wait = true;
    result = result == WOULD_WAIT ? wait_on(request, attempt) : result;
    bool parks = result == SYSCALL_STARTS_RUNS || (result == SYSCALL_RESTART && agent.stopper);
    if (task->is_in_wait && !parks) {
        engage(task);
        simulation->head.peer.patience = 0;
    }
    task->is_in_wait = parks;
    return result;
}

bool waits_read_limit(const struct net_call *request, struct wait *wait)
{
    enum wait_limit limit = wait_read_limit(request->thread, &request->call, &wait->length);
    uint8_t traits = request->call.row->traits;
    wait->has_limit = limit == LIMIT_GIVEN;
    if (!(traits & TRAIT_TIMES_OUT_WITH_0))
        wait->on_timeout = traits & TRAIT_TIMES_OUT_WITH_EAGAIN ? -EAGAIN : -ETIMEDOUT;
    return limit != LIMIT_UNKNOWN;
}

long waits_open_mask(struct net_call *request)
{
    struct thread *thread = request->thread;
    if (!thread->has_waiting_mask)
        return WOULD_WAIT;
    struct timespec at_once = {0};
    uint64_t mask = thread->waiting_mask & ~signal_bit(SIGILL);
    struct syscall call = {SYS_ppoll,
                           {0, 0, (uint64_t)&at_once, (uint64_t)&mask, sizeof mask},
                           syscall_row(SYS_ppoll)};
    own_call_mark(call.number, call.arguments);
    return deferred_poll(thread, &call) ?: WOULD_WAIT;
}

static struct wait describe_read(int fd, int flags)
{
    struct wait wait = {WAIT_DESCRIPTOR, .fd = fd, .on_timeout = -EAGAIN};
    struct timeval limit = {0};
    wait.has_limit = (flags & MSG_DONTWAIT) || (sys(fcntl, fd, F_GETFL) & O_NONBLOCK);
    if (wait.has_limit)
        return wait;
    sys(getsockopt, fd, SOL_SOCKET, SO_RCVTIMEO, &limit, &(socklen_t){sizeof limit});
    wait.length = time_from_timeval(limit);
    wait.has_limit = wait.length != 0;
    return wait;
}

long waits_for_descriptor(struct net_call *request, int flags, net_attempt attempt)
{
    struct task *task = task_of(request->thread);
    long result = task->is_in_wait ? WOULD_WAIT : attempt(request);
    if (result == WOULD_WAIT)
        result =
            waits_repeat(request, describe_read((int)request->call.arguments[0], flags), attempt);
    if (result > 0) {
        engage(task);
        task->misses = 0;
    }
    return result;
}

static long attempt_real(struct net_call *request)
{
    struct thread *thread = request->thread;
    bool is_ready = readiness_is_readable(thread, (int)request->call.arguments[0], thread->task);
    return is_ready ? net_pass_on(request) : WOULD_WAIT;
}

long waits_for_real_descriptor(struct net_call *request, int flags)
{
    int fd = (int)request->call.arguments[0];
    const uint64_t *buffer = syscall_argument(&request->call, ARG_BUFFER);
    long status = sys(fcntl, fd, F_GETFL);
    if (status < 0 || (status & O_NONBLOCK) || (status & O_ACCMODE) == O_WRONLY ||
        (flags & (MSG_DONTWAIT | MSG_ERRQUEUE | MSG_OOB)) || (buffer && !buffer[1]))
        return net_pass_on(request);
    struct task *task = task_of(request->thread);
    long result = task->is_in_wait ? WOULD_WAIT : attempt_real(request);
    return result == WOULD_WAIT ? waits_repeat(request, describe_read(fd, 0), attempt_real)
                                : result;
}

long waits_sleep(struct net_call *request)
{
    const struct syscall *call = &request->call;
    struct wait wait = {WAIT_NOTHING, .is_sleep = true};
    if (!waits_read_limit(request, &wait) || !wait.has_limit)
        return net_pass_on(request);
    long result = waits_repeat(request, wait, waits_open_mask);
    bool is_absolute = call->number == SYS_clock_nanosleep && (call->arguments[1] & TIMER_ABSTIME);
    uint64_t rest_at = syscall_argument(call, ARG_TIMEOUT)[1];
    struct timespec rest = timespec_of(time_after(request->thread->task->deadline, idle_now()));
    if (result == -EINTR && rest_at && !is_absolute)
        machine_copy((void *)rest_at, &rest, sizeof rest);
    return result;
}

static long attempt_signal(struct net_call *request)
{
    struct syscall call = request->call;
    call.arguments[2] = (uint64_t)&(struct timespec){0};
    long result = request->next(request->thread, &call);
    return result == -EAGAIN ? WOULD_WAIT : result;
}

long waits_for_signal(struct net_call *request)
{
    struct wait wait = {WAIT_NOTHING};
    bool takes_signal = request->call.number == SYS_rt_sigtimedwait;
    if (!waits_read_limit(request, &wait) || (wait.has_limit && !wait.length))
        return net_pass_on(request);
    return waits_repeat(request, wait, takes_signal ? attempt_signal : waits_open_mask);
}

static uint64_t *child_options(struct syscall *call)
{
    return &call->arguments[call->number == SYS_wait4 ? 2 : 3];
}

static long attempt_child(struct net_call *request)
{
    struct syscall call = request->call;
    siginfo_t own, *info = (siginfo_t *)call.arguments[2] ?: &own;
    *child_options(&call) |= WNOHANG;
    if (call.number == SYS_waitid)
        call.arguments[2] = (uint64_t)info;
    long result = request->next(request->thread, &call);
    return result == 0 && (call.number == SYS_wait4 || !info->si_pid) ? WOULD_WAIT : result;
}

/* A process's end wakes every task. */
long waits_for_child(struct net_call *request)
{
    struct wait wait = {WAIT_NOTHING, .has_limit = *child_options(&request->call) & WNOHANG};
    return waits_repeat(request, wait, attempt_child);
}

static long attempt_semaphores(struct net_call *request, struct syscall *call)
{
    struct sembuf steps[32];
    size_t count = (uint32_t)call->arguments[2];
    if (count > COUNT_OF(steps) ||
        !machine_copy(steps, (void *)call->arguments[1], count * sizeof *steps))
        return net_pass_on(request);
    bool may_wait = true;
    for (size_t i = 0; i < count; i++) {
        may_wait &= !(steps[i].sem_flg & IPC_NOWAIT);
        steps[i].sem_flg |= IPC_NOWAIT;
    }
    call->arguments[1] = (uint64_t)steps;
    long result = request->next(request->thread, call);
    return result == -EAGAIN && may_wait ? WOULD_WAIT : result;
}

static long attempt_lock(struct net_call *request)
{
    struct syscall call = request->call;
    if (call.number == SYS_flock)
        call.arguments[1] |= LOCK_NB;
    else if (call.number == SYS_fcntl)
        call.arguments[1] = (int)call.arguments[1] == F_SETLKW ? F_SETLK : F_OFD_SETLK;
    else
        return attempt_semaphores(request, &call);
    long result = request->next(request->thread, &call);
    return result == -EAGAIN ? WOULD_WAIT : result;
}

long waits_for_lock(struct net_call *request)
{
    struct wait wait = {WAIT_ANYTHING};
    if ((request->call.number == SYS_flock && (request->call.arguments[1] & LOCK_NB)) ||
        !waits_read_limit(request, &wait))
        return net_pass_on(request);
    return waits_repeat(request, wait, attempt_lock);
}

static long attempt_futex(struct net_call *request)
{
    const struct task *task = request->thread->task;
    uint32_t value;
    if (!machine_copy(&value, (void *)request->call.arguments[0], sizeof value))
        return -EFAULT;
    if (value != (uint32_t)request->call.arguments[2])
        return task->is_in_wait ? 0 : -EAGAIN;
    return task->is_in_wait && task->is_released ? 0 : WOULD_WAIT;
}

/* Memory that two processes share may lie at different addresses. Then the waiter sees the change
 * of the word. */
static long release(const struct task *own, uint64_t word, uint32_t most)
{
    uint32_t count = 0;
    tasks_each (task) {
        if (count < most && task->state == TASK_WAITS && task->wait.kind == WAIT_FUTEX &&
            task->wait.word == word && !task->is_released &&
            (task->process == own->process || task->wait.is_shared)) {
            task->is_released = task->is_woken = true;
            count++;
        }
    }
    return count;
}

/* Waiters that would be moved to another word are woken, which every user of futexes allows for. */
long waits_futex(struct net_call *request)
{
    const uint64_t *arguments = request->call.arguments;
    int command = (int)arguments[1] & FUTEX_CMD_MASK;
    struct wait wait = {WAIT_FUTEX, .is_shared = !(arguments[1] & FUTEX_PRIVATE_FLAG),
                        .word = arguments[0], .value = (uint32_t)arguments[2]};
    if ((command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) && waits_read_limit(request, &wait))
        return waits_repeat(request, wait, attempt_futex);
    const struct task *own = task_of(request->thread);
    long result = net_pass_on(request);
    if (result < 0)
        return result;
    if (command == FUTEX_WAKE)
        return result + release(own, arguments[0], MAX((int)arguments[2], 1));
    if (command == FUTEX_WAKE_OP)
        result += release(own, arguments[4], UINT32_MAX);
    if (command == FUTEX_WAKE_BITSET || command == FUTEX_WAKE_OP || command == FUTEX_REQUEUE ||
        command == FUTEX_CMP_REQUEUE)
        result += release(own, arguments[0], UINT32_MAX);
    return result;
}

long waits_yield(struct net_call *request)
{
    struct task *task = task_of(request->thread);
    if (task->is_in_wait || task->misses >= SPINNING_YIELDS) {
        struct wait wait = {WAIT_NOTHING, .has_limit = true, .length = POLLING_TIME,
                            .is_sleep = true};
        long result = waits_repeat(request, wait, waits_open_mask);
        return result == -EINTR ? 0 : result;
    }
    task->misses++;
    scheduler_stir();
    return scheduler_yield(request->thread, TASK_READY) ? 0 : SYSCALL_RESTART;
}
