/* The kernel's mask never blocks the signals that the agent needs. One that is sent while the
 * target has it blocked waits here, and goes back to the kernel whenever the target may ask for it.
 * The kernel gives one that is meant for the process to any thread, so it may have to move on. */
#include <sys/signalfd.h>

#include "agent/signal/signals.h"

/* What a signalfd may be waiting for. */
static uint64_t watched;
static bool has_signalfd;

static uint64_t reserved_among(uint64_t signals)
{
    return signals & ~signals_real_mask(signals);
}

static siginfo_t *info_of(struct thread *thread, int signal)
{
    unsigned index = 0;
    for (uint64_t below = reserved_among(signal_bit(signal) - 1); below; below &= below - 1)
        index++;
    return &thread->deferred_info[index];
}

static bool take(struct thread *thread, int signal)
{
    uint64_t bit = signal_bit(signal);
    return __atomic_fetch_and(&thread->signals.deferred, ~bit, __ATOMIC_SEQ_CST) & bit;
}

/* The kernel lets no thread send another the codes of kill and its own. */
static void send(const struct thread *to, const siginfo_t *info)
{
    if (sys(rt_tgsigqueueinfo, to->pid, to->tid, info->si_signo, info) == -EPERM)
        sys(tgkill, to->pid, to->tid, info->si_signo);
}

void deferred_add(struct thread *thread, const siginfo_t *info)
{
    uint64_t bit = signal_bit(info->si_signo);
    if (reserved_among(bit) && !(thread->signals.deferred & bit))
        *info_of(thread, info->si_signo) = *info;
    __atomic_fetch_or(&thread->signals.deferred, bit, __ATOMIC_SEQ_CST);
    if (info->si_code == SI_TKILL || !(thread->signals.mask & ~thread->awaited & bit))
        return;
    for (const struct thread *other = agent.threads; other; other = other->next)
        if (thread_is_sibling(thread, other) && ((~other->signals.mask | other->awaited) & bit) &&
            take(thread, info->si_signo))
            send(other, info);
}

void deferred_requeue(struct thread *thread, uint64_t signals)
{
    for (uint64_t due = thread->signals.deferred & signals; due; due &= due - 1) {
        int signal = __builtin_ctzll(due) + 1;
        siginfo_t info = {.si_signo = signal, .si_code = SI_TKILL};
        if (reserved_among(signal_bit(signal)))
            info = *info_of(thread, signal);
        if (take(thread, signal))
            send(thread, &info);
    }
}

void deferred_withdraw(struct thread *thread)
{
    uint64_t blocked = signals_real_mask(thread->signals.mask);
    long signal;
    while ((signal = sys(rt_sigtimedwait, &blocked, 0, &(struct timespec){0}, sizeof blocked)) > 0)
        __atomic_fetch_or(&thread->signals.deferred, signal_bit((int)signal), __ATOMIC_SEQ_CST);
}

void deferred_restore(struct thread *thread)
{
    if (thread->signals.deferred)
        deferred_requeue(thread, signals_real_mask(thread->signals.mask));
}

static uint64_t meant_for_process(struct thread *thread)
{
    uint64_t found = 0;
    for (uint64_t rest = reserved_among(thread->signals.deferred); rest; rest &= rest - 1)
        if (info_of(thread, __builtin_ctzll(rest) + 1)->si_code != SI_TKILL)
            found |= rest & -rest;
    return found;
}

static void collect(const struct thread *thread, struct thread *other)
{
    for (uint64_t due = meant_for_process(other) & thread->awaited; due; due &= due - 1) {
        siginfo_t info = *info_of(other, __builtin_ctzll(due) + 1);
        if (take(other, info.si_signo))
            send(thread, &info);
    }
}

void deferred_adopt(const struct thread *thread)
{
    watched = reserved_among(thread->signals.mask);
}

static uint64_t set_at(uint64_t address)
{
    uint64_t set = 0;
    machine_copy(&set, (void *)address, sizeof set);
    return reserved_among(set);
}

/* With its signal blocked, a fault would be fatal; the agent touches no memory meanwhile. */
static void expose(struct thread *thread, uint64_t signals)
{
    uint64_t awaited = signals & thread->signals.mask;
    if (!awaited)
        return;
    __atomic_store_n(&thread->awaited, awaited, __ATOMIC_SEQ_CST);
    /* By SIGTRAP the supervisor asks where a run hangs, and by SIGILL a thread is summoned. A wait
     * under way gets them even so. */
    uint64_t needed = signal_bit(SIGTRAP) | (agent.threaded ? signal_bit(SIGILL) : 0);
    uint64_t blocked = awaited & (~needed | thread->signals.deferred);
    if (!signals_set_real_mask(signals_real_mask(thread->signals.mask) | blocked))
        return;
    deferred_requeue(thread, awaited);
    for (struct thread *other = agent.threads; other; other = other->next)
        if (thread_is_sibling(thread, other))
            collect(thread, other);
}

static void show_pending(const struct thread *thread, void *set, size_t size)
{
    uint64_t pending = 0;
    machine_copy(&pending, set, size);
    pending |= thread->signals.deferred;
    for (struct thread *other = agent.threads; other; other = other->next)
        if (thread_is_sibling(thread, other))
            pending |= meant_for_process(other);
    machine_copy(set, &pending, size);
}

static long wait_for(struct thread *thread, const struct syscall *call, uint64_t signals)
{
    expose(thread, signals);
    long result = machine_syscall_interruptible(call);
    /* Still awaited, so that what a poll has found stays here for the read. */
    if (thread->awaited)
        signals_set_mask(thread, thread->signals.mask);
    thread->awaited = 0;
    return result;
}

long deferred_poll(struct thread *thread, const struct syscall *call)
{
    uint64_t opened = thread->has_waiting_mask ? reserved_among(~thread->waiting_mask) : 0;
    return wait_for(thread, call, watched | opened);
}

long deferred_sigtimedwait(struct thread *thread, const struct syscall *call)
{
    long result = wait_for(thread, call, set_at(call->arguments[0]));
    siginfo_t *info = (siginfo_t *)call->arguments[1];
    if (result == SIGILL && thread->is_summoned)
        return SYSCALL_RESTART;
    if (result > 0 && info)
        ids_show_sender(info->si_code, &info->si_pid);
    return result;
}

long deferred_read(struct thread *thread, const struct syscall *call)
{
    long result = deferred_poll(thread, call);
    struct signalfd_siginfo *first = (struct signalfd_siginfo *)call->arguments[1], *kept = first;
    if (!has_signalfd || call->number != SYS_read || result <= 0 || result % sizeof *first)
        return result;
    for (struct signalfd_siginfo *record = first; record < first + result / sizeof *first;
         record++) {
        ids_show_sender(record->ssi_code, (int *)&record->ssi_pid);
        if (record->ssi_signo != SIGILL || record->ssi_code != CODE_SUMMONS)
            *kept++ = *record;
    }
    return kept == first ? SYSCALL_RESTART : (char *)kept - (char *)first;
}

long deferred_sigpending(struct thread *thread, const struct syscall *call)
{
    long result = machine_syscall_interruptible(call);
    if (result == 0)
        show_pending(thread, (void *)call->arguments[0], call->arguments[1]);
    return result;
}

long deferred_signalfd(UNUSED struct thread *thread, const struct syscall *call)
{
    long result = machine_syscall_interruptible(call);
    has_signalfd |= result >= 0;
    if (result >= 0)
        watched |= set_at(call->arguments[1]);
    return result;
}
