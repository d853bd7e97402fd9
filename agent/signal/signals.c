/* The signal actions, mask and alternate stack that the target believes it has. */
#include "agent/signal/signals.h"

enum {
    SMALLEST_STACK = 2048
};

/* A fault or trap with its signal blocked would kill the process, so these stay open. */
static uint64_t reserved_signals(void)
{
    return signal_bit(SIGTRAP) | signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGSYS) |
           signal_bit(SIGILL) | signal_bit(SIGFPE);
}

uint64_t signals_real_mask(uint64_t mask)
{
    return mask & ~reserved_signals();
}

static bool is_function(uint64_t handler)
{
    return handler != (uint64_t)SIG_DFL && handler != (uint64_t)SIG_IGN;
}

static long set_real_action(int signal, const struct kernel_sigaction *action)
{
    if (AGENT_I386 && is_function(action->handler) && action->handler != agent.signal_handler)
        return compat_set_action(signal, action);
    return sys(rt_sigaction, signal, action, 0, sizeof action->mask);
}

void signals_install(const struct thread *thread, int signal)
{
    struct kernel_sigaction action = thread->actions[signal];
    bool reports_abort = signal == SIGABRT &&
                         (agent.boot->reports_crashes || network_is_simulated()) &&
                         action.handler == (uint64_t)SIG_DFL;
    if (is_function(action.handler) || (reserved_signals() & signal_bit(signal)) || reports_abort) {
        uint64_t kept = action.flags & (SA_RESTART | SA_NOCLDSTOP | SA_NOCLDWAIT);
        action = (struct kernel_sigaction){
            .handler = agent.signal_handler,
            .flags = SA_SIGINFO | SA_ONSTACK | KERNEL_SA_RESTORER |
                     (is_function(action.handler) ? kept : SA_RESTART) |
                     (agent.is_filtered ? SA_RESTART : 0),
            .restorer = (uint64_t)machine_signal_return,
            .mask = ~0ULL,
        };
    }
    set_real_action(signal, &action);
}

static void adopt_stack(struct thread *thread)
{
    stack_t stack;
    if (sys(sigaltstack, 0, &stack) == 0)
        signals_set_alternate_stack(thread, &stack);
}

void signals_adopt(struct thread *thread)
{
    uint64_t all = ~0ULL;
    sys(rt_sigprocmask, SIG_SETMASK, &all, &thread->signals.mask, sizeof all);
    deferred_adopt(thread);
    adopt_stack(thread);
    thread->actions = thread->own_actions;
    for (int signal = 1; signal < SIGNAL_LIMIT; signal++)
        sys(rt_sigaction, signal, 0, &thread->actions[signal], sizeof all);
    /* The heap checker has stood in for the agent so far. */
    struct kernel_sigaction *fault = &thread->actions[SIGSEGV];
    if (agent.heap && fault->handler && fault->handler == agent.heap->front_handler) {
        fault->handler = agent.heap->program_handler;
        fault->flags = agent.heap->program_flags | (fault->flags & KERNEL_SA_RESTORER);
    }
}

void signals_adopt_sibling(struct thread *thread, const struct thread *first, uint64_t mask)
{
    thread->signals.mask = mask;
    adopt_stack(thread);
    thread->actions = first->actions;
}

void signals_block_all(void)
{
    uint64_t all = ~0ULL;
    sys(rt_sigprocmask, SIG_SETMASK, &all, 0, sizeof all);
}

void signals_reopen(const struct thread *thread)
{
    uint64_t mask = signals_real_mask(thread->head.pending ? ~0ULL : thread->signals.mask);
    sys(rt_sigprocmask, SIG_SETMASK, &mask, 0, sizeof mask);
}

/* While a signal is pending, the handler has blocked all others, and that must stand. */
bool signals_set_real_mask(uint64_t mask)
{
    struct syscall call = {SYS_rt_sigprocmask, {SIG_SETMASK, (uint64_t)&mask, 0, sizeof mask}};
    own_call_mark(call.number, call.arguments);
    return machine_syscall_interruptible(&call) != SYSCALL_RESTART;
}

void signals_set_mask(struct thread *thread, uint64_t mask)
{
    thread->signals.mask = mask & ~(signal_bit(SIGKILL) | signal_bit(SIGSTOP));
    signals_set_real_mask(signals_real_mask(mask));
    uint64_t due = thread->signals.deferred & ~mask;
    if (due && !thread->head.pending)
        deferred_requeue(thread, due & -due);
}

bool signals_hold(void)
{
    return signals_set_real_mask(~0ULL);
}

void signals_prepare_exec(struct thread *thread, bool undo)
{
    for (int signal = 1; signal < SIGNAL_LIMIT; signal++) {
        if (!(reserved_signals() & signal_bit(signal)) ||
            thread->actions[signal].handler != (uint64_t)SIG_IGN)
            continue;
        if (undo)
            signals_install(thread, signal);
        else
            set_real_action(signal, &thread->actions[signal]);
    }
    signals_set_real_mask(undo ? signals_real_mask(thread->signals.mask) : thread->signals.mask);
    if (!undo)
        deferred_requeue(thread, thread->signals.mask);
}

void signals_hand_back(struct thread *thread)
{
    /* In native code, only probes have blocks; their breakpoints stay. */
    bool has_probes = agent.catalog.blocks[0].probe;
    bool is_last = !thread_has_siblings(thread);
    for (int signal = 1; is_last && signal < SIGNAL_LIMIT; signal++) {
        struct kernel_sigaction real = {0};
        sys(rt_sigaction, signal, 0, &real, sizeof real.mask);
        if (real.handler == agent.signal_handler && (signal != SIGTRAP || !has_probes))
            set_real_action(signal, &thread->actions[signal]);
    }
    stack_t stack = thread->signals.alternate_stack;
    stack.ss_flags |= stack.ss_size ? 0 : SS_DISABLE;
    sys(sigaltstack, &stack);
    deferred_requeue(thread, ~0ULL);
    sys(rt_sigprocmask, SIG_SETMASK, &thread->signals.mask, 0, sizeof thread->signals.mask);
}

static long copy_out(uint64_t address, const void *value, size_t size)
{
    return !address || machine_copy((void *)address, value, size) ? 0 : -EFAULT;
}

long signals_sigaction(struct thread *thread, const struct syscall *call)
{
    int signal = (int)call->arguments[0];
    const void *wanted = (const void *)call->arguments[1];
    if (call->arguments[3] != sizeof(uint64_t) || signal < 1 || signal >= SIGNAL_LIMIT ||
        (wanted && (signal == SIGKILL || signal == SIGSTOP)))
        return -EINVAL;
    struct kernel_sigaction old = thread->actions[signal], action;
    if (wanted) {
        if (!machine_copy(&action, wanted, sizeof action))
            return -EFAULT;
        action.mask &= ~(signal_bit(SIGKILL) | signal_bit(SIGSTOP));
        thread->actions[signal] = action;
        signals_install(thread, signal);
    }
    return copy_out(call->arguments[2], &old, sizeof old);
}

long signals_sigprocmask(struct thread *thread, const struct syscall *call)
{
    uint64_t old = thread->signals.mask, given;
    int how = (int)call->arguments[0];
    if (call->arguments[3] != sizeof old)
        return -EINVAL;
    if (call->arguments[1]) {
        if (!machine_copy(&given, (void *)call->arguments[1], sizeof given))
            return -EFAULT;
        if (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK)
            return -EINVAL;
        uint64_t mask = how == SIG_BLOCK ? old | given : given;
        if (how == SIG_UNBLOCK)
            mask = old & ~given;
        /* A signal that came first must be delivered before it can be blocked. */
        if (mask != old && !signals_set_real_mask(signals_real_mask(mask)))
            return SYSCALL_RESTART;
        thread->signals.mask = mask & ~(signal_bit(SIGKILL) | signal_bit(SIGSTOP));
        if (thread->signals.deferred)
            signals_set_mask(thread, mask);
    }
    return copy_out(call->arguments[2], &old, sizeof old);
}

stack_t signals_alternate_stack(struct thread *thread)
{
    stack_t stack = thread->signals.alternate_stack;
    uint64_t depth = *cpu_sp(&thread->head.cpu) - (uint64_t)stack.ss_sp;
    if (!stack.ss_size)
        stack.ss_flags |= SS_DISABLE;
    else if (depth && depth <= stack.ss_size && !(stack.ss_flags & STACK_AUTODISARM))
        stack.ss_flags |= SS_ONSTACK;
    return stack;
}

long signals_set_alternate_stack(struct thread *thread, const stack_t *stack)
{
    int mode = stack->ss_flags & ~STACK_AUTODISARM;
    if (signals_alternate_stack(thread).ss_flags & SS_ONSTACK)
        return -EPERM;
    if (mode != 0 && mode != SS_DISABLE && mode != SS_ONSTACK)
        return -EINVAL;
    if (mode != SS_DISABLE && stack->ss_size < SMALLEST_STACK)
        return -ENOMEM;
    thread->signals.alternate_stack = mode == SS_DISABLE ? (stack_t){0} : *stack;
    thread->signals.alternate_stack.ss_flags = stack->ss_flags & STACK_AUTODISARM;
    return 0;
}

long signals_sigaltstack(struct thread *thread, const struct syscall *call)
{
    stack_t old = signals_alternate_stack(thread), wanted;
    long result = 0;
    if (call->arguments[0])
        result = machine_copy(&wanted, (void *)call->arguments[0], sizeof wanted)
                     ? signals_set_alternate_stack(thread, &wanted)
                     : -EFAULT;
    return result ?: copy_out(call->arguments[1], &old, sizeof old);
}

void signals_note_wait(struct thread *thread, struct syscall *call)
{
    uint64_t *mask = (uint64_t *)syscall_argument(call, ARG_WAIT_MASK);
    uint64_t *holder = (uint64_t *)syscall_argument(call, ARG_WAIT_MASK_HOLDER);
    struct wait_mask *real = &thread->real_waiting_mask;
    real->address = mask ? *mask : 0;
    if (holder && *holder && !machine_copy(real, (void *)*holder, offsetof(struct wait_mask, mask)))
        real->address = 0;
    thread->has_waiting_mask =
        real->address &&
        machine_copy(&thread->waiting_mask, (void *)real->address, sizeof real->mask);
    if (!thread->has_waiting_mask || !agent.threaded)
        return;
    real->mask = thread->waiting_mask & (~signal_bit(SIGILL) | thread->signals.deferred);
    real->address = (uint64_t)&real->mask;
    if (mask)
        *mask = real->address;
    else if (holder)
        *holder = (uint64_t)real;
}
