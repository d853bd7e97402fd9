/* One thread stops the others, to take a snapshot or to go back to one. Each is summoned by a
 * signal and parks in the agent, at a whole original state, until it gets an order. A system call
 * that the signal cuts short counts as not made. */
#include <linux/futex.h>
#include <sys/mman.h>
#include <time.h>

#include "agent/snapshot/snapshot.h"

enum {
    /* A signal of the same number that is pending swallows a summons. */
    SUMMONS_REPEAT_NANOSECONDS = 10000000,
    SETTLING_POLL_NANOSECONDS = 250000,
    SETTLING_POLLS = 1000,
};

static const struct stop *current;
static uint32_t arrivals; /* a futex */

static uint32_t state_of(const struct thread *thread)
{
    return __atomic_load_n(&thread->state, __ATOMIC_SEQ_CST);
}

static bool change_state(struct thread *thread, uint32_t from, uint32_t to)
{
    return __atomic_compare_exchange_n(&thread->state, &from, to, false, __ATOMIC_SEQ_CST,
                                       __ATOMIC_SEQ_CST);
}

void parking_tell_stopper(void)
{
    __atomic_fetch_add(&arrivals, 1, __ATOMIC_SEQ_CST);
    if (__atomic_load_n(&agent.stopper, __ATOMIC_SEQ_CST))
        sys(futex, &arrivals, FUTEX_WAKE_PRIVATE, 1);
}

void parking_await_order(struct thread *thread)
{
    parking_tell_stopper();
    while (state_of(thread) == THREAD_PARKED)
        sys(futex, &thread->state, FUTEX_WAIT_PRIVATE, THREAD_PARKED);
}

void parking_order(struct thread *other, thread_order order, enum thread_state state)
{
    other->is_summoned = other->is_held = false;
    other->order = order;
    __atomic_store_n(&other->state, state, __ATOMIC_SEQ_CST);
    sys(futex, &other->state, FUTEX_WAKE_PRIVATE, 1);
}

/* Its call has returned. True if that was too late for the last run. */
static bool wake_up(struct thread *thread)
{
    while (state_of(thread) != THREAD_RUNS && !change_state(thread, THREAD_ASLEEP, THREAD_RUNS)) {
        signals_block_all();
        if (change_state(thread, THREAD_LEFT_ASLEEP, THREAD_PARKED))
            return true;
        signals_reopen(thread);
    }
    return false;
}

bool parking_park_if_due(struct thread *thread)
{
    if (!wake_up(thread)) {
        const struct thread *stopper = __atomic_load_n(&agent.stopper, __ATOMIC_SEQ_CST);
        if (LIKELY(!stopper) || stopper == thread || !thread->owns_memory ||
            (agent.is_settling && !thread->is_held) || !signals_hold())
            return false;
        agent.channel->threads_ran = true;
        coverage_pause(thread, false);
        current->on_parking(thread);
        __atomic_store_n(&thread->state, THREAD_PARKED, __ATOMIC_SEQ_CST);
    }
    parking_await_order(thread);
    return true;
}

void parking_disturb(uint64_t word)
{
    for (struct thread *other = agent.threads; other; other = other->next)
        if (other->is_kept && (!word || other->start.futex == word))
            while (!change_state(other, THREAD_ASLEEP, THREAD_RUNS) &&
                   state_of(other) == THREAD_LEFT_ASLEEP)
                change_state(other, THREAD_LEFT_ASLEEP, THREAD_RUNS);
}

bool parking_leave_asleep(struct thread *other)
{
    return change_state(other, THREAD_LEFT_ASLEEP, THREAD_ASLEEP);
}

/* A thread that has just been made needs these to get to its first wait. They reach neither the
 * input nor anything outside of the process. */
static bool is_inward(const struct syscall *call)
{
    switch (call->number) {
    case SYS_mmap:
        return call->arguments[3] & MAP_ANONYMOUS;
    case SYS_brk:
    case SYS_clock_gettime:
    case SYS_exit:
    case SYS_futex:
    case SYS_gettimeofday:
    case SYS_madvise:
    case SYS_mprotect:
    case SYS_munmap:
    case SYS_prctl:
    case SYS_rseq:
    case SYS_rt_sigaction:
    case SYS_rt_sigprocmask:
    case SYS_rt_sigreturn:
    case SYS_set_robust_list:
    case SYS_sigaltstack:
    case SYS_arch_prctl:
    case SYS_set_thread_area:
        return true;
    default:
        return call->row->traits & TRAIT_NEVER_WAITS;
    }
}

bool parking_holds_call(struct thread *thread, const struct syscall *call)
{
    thread->reaches_outside = agent.threaded && thread->owns_memory && !is_inward(call);
    return thread->is_held = thread->reaches_outside && agent.is_settling;
}

static bool is_at_rest(const struct thread *other)
{
    const uint32_t *word = __atomic_load_n(&other->awaited_futex, __ATOMIC_SEQ_CST);
    uint32_t value;
    return state_of(other) == THREAD_PARKED || other->reaches_outside ||
           (word && machine_copy(&value, word, sizeof value) && value == other->awaited_value);
}

static bool are_all_at_rest(const struct thread *thread)
{
    for (const struct thread *other = agent.threads; other; other = other->next)
        if (thread_is_sibling(thread, other) && !is_at_rest(other))
            return false;
    return true;
}

/* What a thread has not done by the snapshot, it would do in every run, at a time of its own. One
 * look may miss a thread that is woken behind it. */
static void let_settle(const struct thread *thread)
{
    for (unsigned polls = 0, calm = 0; polls < SETTLING_POLLS; polls++) {
        calm = are_all_at_rest(thread) ? calm + 1 : 0;
        if (calm == 2)
            return;
        if (!calm)
            sys(nanosleep, &(struct timespec){.tv_nsec = SETTLING_POLL_NANOSECONDS});
    }
}

/* True if it has stopped. */
static bool summon(struct thread *other, bool again)
{
    bool may_sleep_on = current->leaves_sleepers && other != agent.worker;
    change_state(other, THREAD_ASLEEP, may_sleep_on ? THREAD_LEFT_ASLEEP : THREAD_RUNS);
    if (state_of(other) != THREAD_RUNS)
        return true;
    siginfo_t info = {.si_signo = SIGILL, .si_code = CODE_SUMMONS};
    if (!__atomic_exchange_n(&other->is_summoned, true, __ATOMIC_SEQ_CST) || again)
        sys(rt_tgsigqueueinfo, other->pid, other->tid, SIGILL, &info);
    return false;
}

/* A thread that stops during one pass may have started or woken another, so it takes two alike. */
static void summon_all(const struct thread *thread)
{
    bool again = false;
    for (long stopped_before = -1;;) {
        uint32_t seen = __atomic_load_n(&arrivals, __ATOMIC_SEQ_CST);
        long stopped = 0, running = 0;
        for (struct thread *other = agent.threads; other; other = other->next)
            if (thread_is_sibling(thread, other))
                ++*(summon(other, again) ? &stopped : &running);
        if (!running && stopped == stopped_before)
            return;
        stopped_before = running ? -1 : stopped;
        struct timespec patience = {.tv_nsec = SUMMONS_REPEAT_NANOSECONDS};
        again = running && sys(futex, &arrivals, FUTEX_WAIT_PRIVATE, seen, &patience) == -ETIMEDOUT;
    }
}

bool parking_stop_others(struct thread *thread, const struct stop *stop)
{
    call_lock_take(thread);
    bool is_first = !agent.stopper || agent.stopper == thread;
    thread->is_held = !is_first;
    if (is_first) {
        current = stop;
        agent.is_settling = stop->settles;
        __atomic_store_n(&agent.stopper, thread, __ATOMIC_SEQ_CST);
    }
    call_lock_release(thread);
    if (!is_first)
        return false;
    if (stop->settles)
        let_settle(thread);
    __atomic_store_n(&agent.is_settling, false, __ATOMIC_SEQ_CST);
    summon_all(thread);
    return true;
}

void parking_hand_over(struct thread *thread, struct thread *other, thread_order order)
{
    thread->is_summoned = true;
    __atomic_store_n(&agent.stopper, other, __ATOMIC_SEQ_CST);
    parking_order(other, order, THREAD_RUNS);
}
