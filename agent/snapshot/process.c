/* Signal state, timers and the umask. */
#include <sys/time.h>

#include "agent/snapshot/snapshot.h"

enum {
    TIMER_CAPACITY = 32
};

static struct {
    struct kernel_sigaction actions[SIGNAL_LIMIT];
    long umask;
} saved;

static struct {
    bool interval_timers, umask;
    uint64_t signals; /* that other threads may have pending */
    int timers[TIMER_CAPACITY];
    size_t timer_count;
} changed;

void journal_process_prepare(const struct thread *thread)
{
    memcpy(saved.actions, thread->actions, sizeof saved.actions);
    saved.umask = sys(umask, 0);
    sys(umask, saved.umask);
}

void journal_process_after(struct thread *thread, const struct syscall *call)
{
    registrations_note(thread, call);
    if (!journal_is_recording())
        return;
    changed.interval_timers |= call->number == SYS_alarm || call->number == SYS_setitimer;
    changed.umask |= call->number == SYS_umask;
    if (call->number == SYS_timer_create && changed.timer_count == TIMER_CAPACITY)
        journal_invalidate(RETIRE_TOO_MUCH, 0);
    else if (call->number == SYS_timer_create)
        changed.timers[changed.timer_count++] = *(const int *)call->arguments[2];
}

void journal_signal(int signal)
{
    if (signal <= 0 || signal >= SIGNAL_LIMIT || !agent.threaded)
        return;
    __atomic_fetch_or(&changed.signals, signal_bit(signal), __ATOMIC_RELAXED);
    parking_disturb(0);
}

void journal_pending_signals(struct thread *thread)
{
    uint64_t pending = 0;
    if (thread->is_kept && thread->signals.mask)
        sys(rt_sigpending, &pending, sizeof pending);
    __atomic_fetch_or(&changed.signals, pending, __ATOMIC_RELAXED);
}

static void stop_timers(void)
{
    for (int which = ITIMER_REAL; changed.interval_timers && which <= ITIMER_PROF; which++)
        sys(setitimer, which, &(struct itimerval){0}, 0);
    while (changed.timer_count)
        sys(timer_delete, changed.timers[--changed.timer_count]);
}

static bool is_same_action(const struct kernel_sigaction *a, const struct kernel_sigaction *b)
{
    return a->handler == b->handler && a->flags == b->flags && a->mask == b->mask &&
           a->restorer == b->restorer;
}

/* A pending signal belongs to this run, and must not reach the next. Ignoring discards it. */
static void drop_pending_signals(struct thread *thread)
{
    uint64_t pending = 0;
    if (thread->signals.mask)
        sys(rt_sigpending, &pending, sizeof pending);
    for (pending |= changed.signals; pending; pending &= pending - 1) {
        int signal = __builtin_ctzll(pending) + 1;
        struct kernel_sigaction ignore = {.handler = (uint64_t)SIG_IGN};
        sys(rt_sigaction, signal, &ignore, 0, sizeof pending);
        signals_install(thread, signal);
    }
    if (thread->head.pending && !signal_is_summons(&thread->pending_info))
        journal_invalidate(RETIRE_SIGNAL, thread->head.pending);
}

static void restore_signals(struct thread *thread)
{
    drop_pending_signals(thread);
    if (!journal_is_recording())
        return;
    for (int signal = 1; signal < SIGNAL_LIMIT; signal++) {
        if (!is_same_action(&thread->actions[signal], &saved.actions[signal])) {
            thread->actions[signal] = saved.actions[signal];
            signals_install(thread, signal);
        }
    }
    bool mask_differs = thread->signals.mask != thread->start.signals.mask;
    thread->signals = thread->start.signals;
    if (mask_differs)
        signals_set_mask(thread, thread->signals.mask);
}

void journal_process_undo(struct thread *thread)
{
    stop_timers();
    restore_signals(thread);
    if (changed.umask)
        sys(umask, saved.umask);
    registrations_undo(thread);
    changed.interval_timers = changed.umask = false;
    changed.signals = 0;
}
