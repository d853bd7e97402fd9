/* The handler that the kernel calls.
 *
 * It records a signal and blocks the rest. If it came in the middle of an emitted
 * sequence, the thread is stepped to the next whole original state; or, where it cannot be, brought
 * to the next point as a fault would find it. signal/delivery.c goes on from there. */
#include "agent/handler.h"

#include "agent/syscall/syscall.h"

static bool is_fault(const siginfo_t *info)
{
    return info->si_code > 0 && !signals_real_mask(signal_bit(info->si_signo));
}

static void block_others(ucontext_t *context)
{
    *(uint64_t *)&context->uc_sigmask = signals_real_mask(~0ULL);
}

static void record(struct thread *thread, const siginfo_t *info, ucontext_t *context)
{
    thread->pending_info = *info;
    thread->pending_fault = context_fault(context);
    thread->pending_is_fault = is_fault(info);
    thread->pending_ended_wait = context_is_at_syscall(context);
    __atomic_store_n(&thread->head.pending, info->si_signo, __ATOMIC_RELEASE);
    block_others(context);
}

static void leave_target(struct thread *thread, ucontext_t *context, const struct code_point *point,
                         enum exit_reason reason)
{
    if (thread->stepping)
        context_set_stepping(context, false);
    thread->stepping = false;
    context_capture(context, &thread->head, point ? point->flags : 0);
    if (point)
        thread->head.cpu.pc = point->pc;
    thread->head.next = 0;
    context_enter_agent(context, &thread->head, reason);
}

void agent_begin_stepping(struct thread_head *head)
{
    thread_of(head)->stepping = true;
}

static void emulate_to_point(struct thread *thread, ucontext_t *context)
{
    const struct code_point *point;
    while (code_is_emitted(context_pc(context), &point) && !point)
        if (!context_emulate(context))
            link_fail(thread, FAILURE_FAULT, (long)context_pc(context));
}

/* A thread that has just passed a redirect must not meet it again; see redirects_retreat(). */
static void leave_at_point(struct thread *thread, ucontext_t *context,
                           const struct code_point *point)
{
    struct thread_head *head = &thread->head;
    bool enters_original = point && (point->flags & POINT_PARTIAL) && point->pc == head->cpu.pc &&
                           head->next == thread->enters_original;
    bool stays = point && (point->flags & POINT_IN_PLACE);
    leave_target(thread, context, stays ? NULL : point, EXIT_RESUME);
    if (enters_original)
        head->next = thread->enters_original;
}

/* Gets a thread with a pending signal into agent_dispatch(). */
static void steer(struct thread *thread, ucontext_t *context)
{
    const struct code_point *point = NULL;
    if (!CPU_CAN_STEP && agent_translates())
        emulate_to_point(thread, context);
    uint64_t pc = context_pc(context);
    if (range_holds(agent.code, pc) && !machine_gate_holds(pc)) {
        if (thread->stepping)
            context_set_stepping(context, false);
        thread->stepping = false;
        context_cancel(context, &thread->head);
    } else if (code_is_emitted(pc, &point) &&
               (!point || (CPU_CAN_STEP && (point->flags & POINT_PARTIAL)))) {
        thread->stepping = true;
        context_set_stepping(context, true);
    } else {
        leave_at_point(thread, context, point);
    }
}

/* Whether the trap of a target that steps itself is for no instruction of its own. */
static bool skip_step(struct thread *thread, ucontext_t *context, const struct code_point *point,
                      bool is_lost)
{
    if (is_lost || (point && (point->flags & POINT_PARTIAL)))
        return true;
    bool has_just_resumed = thread->awaits_step;
    thread->awaits_step = false;
    /* Translated code has set the flag. The steps are taken in the original. */
    if (point && agent_translates())
        leave_target(thread, context, point, EXIT_RESUME);
    return has_just_resumed || (point && (agent_translates() || point->pc == thread->head.cpu.pc));
}

/* From a filter that only the kernel knows, as it was there before the agent. */
static void take_refusal(struct thread *thread, siginfo_t *info, ucontext_t *context)
{
    if (info->si_syscall != cpu_syscall_number(&thread->head.cpu))
        link_fail(thread, FAILURE_EARLY_FILTER, info->si_syscall);
    info->si_call_addr = (void *)(thread->head.cpu.pc + CPU_SYSCALL_SIZE);
    record(thread, info, context);
}

static void handle_fault(struct thread *thread, siginfo_t *info, ucontext_t *context)
{
    const struct code_point *point = NULL;
    uint64_t pc = context_pc(context);
    bool in_agent = range_holds(agent.code, pc);
    bool is_lost = in_agent || (code_is_emitted(pc, &point) && !point);
    if (context_recover(context))
        return;
    if (info->si_signo == SIGTRAP && info->si_code == TRAP_TRACE &&
        skip_step(thread, context, point, is_lost))
        return;
    if (in_agent && info->si_signo == SIGSYS && info->si_code == CODE_SECCOMP) {
        take_refusal(thread, info, context);
        return;
    }
    if (is_lost)
        link_fail(thread, FAILURE_FAULT, (long)pc);
    if (point && (point->flags & POINT_BEFORE_CALL)) {
        leave_target(thread, context, point, EXIT_SYSCALL);
        return;
    }
    if (hiding_caused(info)) {
        leave_target(thread, context, point, EXIT_READS_CODE);
        thread->head.spare[1] = (uint64_t)info->si_addr;
        return;
    }
    if (point && (uint64_t)info->si_addr == pc)
        info->si_addr = (void *)point->pc;
    /* Otherwise the earlier signal goes first, and the fault recurs. */
    if (!thread->head.pending)
        record(thread, info, context);
    leave_target(thread, context, point, EXIT_RESUME);
}

static void take_syscall(struct thread *thread, const siginfo_t *info, ucontext_t *context)
{
    uint64_t pc = interception_address(info, context);
    if (!pc)
        return;
    bool is_compat = info->si_code == CODE_SYSCALL_HELD ? machine_syscall_at(pc) == SYSCALL_COMPAT
                                                        : info->si_arch != CPU_AUDIT_ARCH;
    leave_target(thread, context, NULL, is_compat ? EXIT_OPAQUE : EXIT_TRAPPED_CALL);
    thread->head.cpu.pc = pc;
}

static void expect_debugger(struct thread *thread, const siginfo_t *info, ucontext_t *context)
{
    thread->is_debugged = true;
    thread->awaits_seizure = info->si_int;
    if (thread->head.pending)
        return;
    record(thread, info, context);
    steer(thread, context);
}

/* One that comes late has nothing left to say. */
static void take_summons(struct thread *thread, const siginfo_t *info, ucontext_t *context)
{
    if (!agent.stopper || agent.stopper == thread || thread->head.pending)
        return;
    record(thread, info, context);
    steer(thread, context);
}

/* Threads that are released to a debugger get their handlers directly. */
static void pass_to_native_thread(int signal, siginfo_t *info, void *context)
{
    uint64_t trap = signal == SIGTRAP ? context_breakpoint(context, info) : 0;
    if (trap && locations_pass_breakpoint(context, trap))
        return;
    const struct thread *first = agent.threads;
    while (first->next)
        first = first->next;
    struct kernel_sigaction action = first->actions[signal];
    if (action.handler > (uint64_t)SIG_IGN && AGENT_I386) {
        compat_enter_handler(context, info, &action, &agent.boot->signal_returns);
    } else if (action.handler > (uint64_t)SIG_IGN) {
        ((void (*)(int, siginfo_t *, void *))action.handler)(signal, info, context);
    } else if (action.handler == (uint64_t)SIG_DFL || is_fault(info)) {
        sys(rt_sigaction, signal, &(struct kernel_sigaction){0}, 0, sizeof action.mask);
        long pid = sys(getpid), tid = sys(gettid);
        sys(tgkill, pid, tid, signal);
    }
}

/* Moves a trap in emitted code to the address that it stands for. True if that is all it wants. */
static bool follow_trap(struct thread *thread, const siginfo_t *info, ucontext_t *context)
{
    const struct code_point *point = NULL;
    uint64_t pc = context_breakpoint(context, info);
    enum emitted_trap trap = pc && code_is_emitted(pc, &point) && point
                                 ? context_emitted_trap(context)
                                 : EMITTED_TRAP_NONE;
    if (trap != EMITTED_TRAP_NONE)
        context_set_pc(context, point->pc);
    if (trap == EMITTED_TRAP_JUMP && thread && thread->head.pending)
        steer(thread, context);
    return trap == EMITTED_TRAP_JUMP;
}

void agent_handle_signal(int signal, siginfo_t *info, void *untyped_context)
{
    machine_allow_unaligned();
    ucontext_t *context = untyped_context;
    struct thread *thread = thread_from_signal_stack(&context->uc_stack);
    if (signal == SIGTRAP && follow_trap(thread, info, context))
        return;
    if (!thread && signal_announces_debugger(info)) {
        debuggers_acknowledge((int)sys(gettid));
    } else if (!thread) {
        if (!signal_is_summons(info))
            pass_to_native_thread(signal, info, context);
    } else if (interception_raised(info)) {
        take_syscall(thread, info, context);
    } else if (signal_is_summons(info)) {
        take_summons(thread, info, context);
    } else if (signal_announces_debugger(info)) {
        expect_debugger(thread, info, context);
    } else if (signal == SIGTRAP && info->si_code == TRAP_TRACE && thread->stepping) {
        steer(thread, context);
    } else if (signal == SIGTRAP && !agent_translates() && context_breakpoint(context, info)) {
        uint64_t pc = context_breakpoint(context, info);
        leave_target(thread, context, NULL, EXIT_BREAKPOINT);
        thread->head.cpu.pc = pc;
    } else if (is_fault(info)) {
        handle_fault(thread, info, context);
    } else if (thread->head.pending ||
               (!signals_real_mask(signal_bit(signal)) && !signal_is_timeout(info) &&
                (signals_mask_in_force(thread) & signal_bit(signal)))) {
        deferred_add(thread, info);
    } else {
        record(thread, info, context);
        steer(thread, context);
    }
}
