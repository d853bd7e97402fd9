/* Signal state, timers, and what a static program's C library registers on every start. */
#include <linux/rseq.h>
#include <sys/time.h>

#include "agent/snapshot/snapshot.h"

enum {
    TIMER_CAPACITY = 32
};

static struct {
    struct signal_state signals;
    struct kernel_sigaction actions[SIGNAL_LIMIT];
    uint64_t tls;
    long umask;
} saved;

static struct {
    bool interval_timers, umask, tls;
    struct syscall rseq; /* its number is 0 if nothing is registered */
    int timers[TIMER_CAPACITY];
    size_t timer_count;
} changed;

void journal_process_prepare(const struct thread *thread)
{
    saved.signals = thread->signals;
    memcpy(saved.actions, thread->actions, sizeof saved.actions);
    saved.tls = machine_tls();
    saved.umask = sys(umask, 0);
    sys(umask, saved.umask);
}

void journal_process_after(const struct syscall *call, UNUSED long result)
{
    changed.interval_timers |= call->number == SYS_alarm || call->number == SYS_setitimer;
    changed.umask |= call->number == SYS_umask;
    /* Where no system call sets the thread pointer, a new C library still shows by this one. */
    changed.tls |= call->number == SYS_arch_prctl || call->number == SYS_set_tid_address;
    if (call->number == SYS_rseq && (call->arguments[2] & RSEQ_FLAG_UNREGISTER))
        journal_spoil(RETIRE_SYSCALL, call->number);
    else if (call->number == SYS_rseq)
        changed.rseq = *call;
    if (call->number == SYS_timer_create && changed.timer_count == TIMER_CAPACITY)
        journal_spoil(RETIRE_TOO_MUCH, 0);
    else if (call->number == SYS_timer_create)
        changed.timers[changed.timer_count++] = *(const int *)call->arguments[2];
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
    for (; pending; pending &= pending - 1) {
        int signal = __builtin_ctzll(pending) + 1;
        struct kernel_sigaction ignore = {.handler = (uint64_t)SIG_IGN};
        sys(rt_sigaction, signal, &ignore, 0, sizeof pending);
        signals_install(thread, signal);
    }
    if (thread->head.pending)
        journal_spoil(RETIRE_SIGNAL, thread->head.pending);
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
    bool mask_differs = thread->signals.mask != saved.signals.mask;
    thread->signals = saved.signals;
    if (mask_differs)
        signals_set_mask(thread, saved.signals.mask);
}

void journal_process_undo(struct thread *thread)
{
    stop_timers();
    restore_signals(thread);
    if (changed.umask)
        sys(umask, saved.umask);
    if (changed.tls)
        machine_set_tls(saved.tls);
    if (changed.rseq.number)
        sys(rseq, changed.rseq.arguments[0], changed.rseq.arguments[1], RSEQ_FLAG_UNREGISTER,
            changed.rseq.arguments[3]);
    changed.interval_timers = changed.umask = changed.tls = false;
    changed.rseq.number = 0;
}
