/* From the kernel's signal to the target's handler.
 *
 * The agent's handler records a signal and blocks the rest. If it came in the middle of an emitted
 * sequence, the thread is stepped to the next whole original state. The agent then builds the frame
 * that the kernel would have built there. */
#include "agent/agent.h"

static bool is_fault(const siginfo_t *info)
{
    return info->si_code > 0 && !signals_real_mask(signal_bit(info->si_signo));
}

static bool is_out_of_time(const siginfo_t *info)
{
    return info->si_signo == SIGTRAP && info->si_code == SI_TKILL && agent.channel->out_of_time;
}

static uint64_t mask_in_force(const struct thread *thread)
{
    return thread->has_waiting_mask ? thread->waiting_mask : thread->signals.mask;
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

/* Gets a thread with a pending signal into agent_dispatch(). */
static void steer(struct thread *thread, ucontext_t *context)
{
    const struct code_point *point = NULL;
    uint64_t pc = context_pc(context);
    if (range_holds(agent.code, pc) && !machine_gate_holds(pc)) {
        if (thread->stepping)
            context_set_stepping(context, false);
        thread->stepping = false;
        context_cancel(context, &thread->head);
    } else if (code_is_emitted(pc, &point) && (!point || (point->flags & POINT_PARTIAL))) {
        thread->stepping = true;
        context_set_stepping(context, true);
    } else {
        leave_target(thread, context, point, EXIT_RESUME);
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
    bool is_compat = info->si_code != CODE_SYSCALL_HELD && info->si_arch != CPU_AUDIT_ARCH;
    leave_target(thread, context, NULL, is_compat ? EXIT_OPAQUE : EXIT_SYSCALL);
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

/* Threads that ran before the agent came stay native, and get their handlers directly. */
static void pass_to_native_thread(int signal, siginfo_t *info, void *context)
{
    uint64_t trap = signal == SIGTRAP ? context_breakpoint(context, info) : 0;
    if (trap && probes_pass_breakpoint(context, trap))
        return;
    const struct thread *first = agent.threads;
    while (first->next)
        first = first->next;
    struct kernel_sigaction action = first->actions[signal];
    if (action.handler > (uint64_t)SIG_IGN) {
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

void delivery_handler(int signal, siginfo_t *info, void *untyped_context)
{
    machine_allow_unaligned();
    ucontext_t *context = untyped_context;
    struct thread *thread = thread_from_signal_stack(&context->uc_stack);
    if (signal == SIGTRAP && follow_trap(thread, info, context))
        return;
    if (!thread && debuggers_announced(info)) {
        debuggers_acknowledge((int)sys(gettid));
    } else if (!thread) {
        pass_to_native_thread(signal, info, context);
    } else if (interception_raised(info)) {
        take_syscall(thread, info, context);
    } else if (debuggers_announced(info)) {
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
               (!signals_real_mask(signal_bit(signal)) && !is_out_of_time(info) &&
                (mask_in_force(thread) & signal_bit(signal)))) {
        deferred_add(thread, info);
    } else {
        record(thread, info, context);
        steer(thread, context);
    }
}

bool delivery_raise(struct thread *thread, int signal, int code, uint64_t address)
{
    if (!signals_hold())
        return false;
    thread->pending_info = (siginfo_t){.si_signo = signal, .si_code = code};
    thread->pending_info.si_addr = (void *)address;
    thread->pending_fault =
        signal == SIGSEGV && code != SI_KERNEL
            ? (struct fault_details){CPU_FETCH_FAULT_TRAP, CPU_FETCH_FAULT_ERROR, address}
            : (struct fault_details){0};
    thread->pending_is_fault = true;
    thread->head.pending = signal;
    /* Building the frame may fault. */
    uint64_t mask = signals_real_mask(~0ULL);
    sys(rt_sigprocmask, SIG_SETMASK, &mask, 0, sizeof mask);
    return true;
}

bool delivery_refuse_syscall(struct thread *thread, int code, int detail)
{
    struct cpu_state *cpu = &thread->head.cpu;
    if (!delivery_raise(thread, SIGSYS, code, cpu->pc + CPU_SYSCALL_SIZE))
        return false;
    thread->pending_info.si_errno = detail;
    thread->pending_info.si_syscall = (int)cpu_syscall_number(cpu);
    thread->pending_info.si_arch = CPU_AUDIT_ARCH;
    cpu_finish_syscall(cpu, (long)cpu_result(cpu));
    return true;
}

static void report_crash(struct thread *thread, int signal)
{
    const siginfo_t *info = &thread->pending_info;
    struct crash_record record = {.signal = signal,
                                  .code = info->si_code,
                                  .address = thread->pending_is_fault ? (uint64_t)info->si_addr : 0,
                                  .fault_info = thread->pending_fault.error};
    if (agent.boot->reports_crashes)
        link_report_crash(thread, &record);
}

/* The first process of a PID namespace survives what it sends itself, but not a real fault. */
static void end_init(struct thread *thread, int signal)
{
    if (signal == SIGSEGV)
        *(volatile char *)agent.code.start = 0;
    /* The others recur, and then meet no handler. */
    if (signal == SIGTRAP || signal == SIGSYS)
        link_fail(thread, FAILURE_INIT_SIGNAL, signal);
}

/* Returns if the default is to ignore the signal, or to stop. */
static void take_default_action(struct thread *thread, int signal)
{
    uint64_t bit = signal_bit(signal);
    if (!signals_real_mask(bit) || signal == SIGABRT || signal == SIGKILL)
        report_crash(thread, signal);
    sys(rt_sigaction, signal, &(struct kernel_sigaction){0}, 0, sizeof bit);
    sys(tgkill, thread->pid, thread->tid, signal);
    sys(rt_sigprocmask, SIG_UNBLOCK, &bit, 0, sizeof bit);
    if (thread->pending_is_fault)
        end_init(thread, signal);
    else
        signals_install(thread, signal);
}

static bool enter_handler(struct thread *thread, const struct kernel_sigaction *action)
{
    struct cpu_state *cpu = &thread->head.cpu;
    stack_t stack = signals_alternate_stack(thread);
    struct signal_frame frame = {&thread->pending_info, thread->pending_fault, thread->signals.mask,
                                 thread->signals.alternate_stack};
    frame.alternate_stack.ss_flags |= stack.ss_flags & SS_DISABLE;
    bool switches = (action->flags & SA_ONSTACK) && !(stack.ss_flags & (SS_DISABLE | SS_ONSTACK));
    uint64_t top = switches ? (uint64_t)stack.ss_sp + stack.ss_size : *cpu_sp(cpu) - CPU_RED_ZONE;
    uint64_t bottom = switches || (stack.ss_flags & SS_ONSTACK) ? (uint64_t)stack.ss_sp : 0;
    if (!machine_frame_push(cpu, &frame, action, top, bottom))
        return false;
    if (stack.ss_flags & STACK_AUTODISARM)
        thread->signals.alternate_stack = (stack_t){0};
    thread->head.next = 0;
    return true;
}

/* Gives the mask to go on with. */
static uint64_t act(struct thread *thread, int signal)
{
    struct kernel_sigaction action = thread->actions[signal];
    uint64_t mask = mask_in_force(thread);
    bool is_ignored = action.handler == (uint64_t)SIG_IGN;
    if (action.handler == (uint64_t)SIG_DFL ||
        (thread->pending_is_fault && (is_ignored || (mask & signal_bit(signal))))) {
        take_default_action(thread, signal);
    } else if (!is_ignored && enter_handler(thread, &action)) {
        if (action.flags & SA_RESETHAND) {
            thread->actions[signal].handler = (uint64_t)SIG_DFL;
            signals_install(thread, signal);
        }
        return mask | action.mask | (action.flags & SA_NODEFER ? 0 : signal_bit(signal));
    } else if (!is_ignored && signal == SIGSEGV) {
        take_default_action(thread, SIGSEGV);
    } else if (!is_ignored) {
        thread->pending_info = (siginfo_t){.si_signo = SIGSEGV, .si_code = SI_KERNEL};
        thread->pending_is_fault = true;
        return act(thread, SIGSEGV);
    }
    return thread->signals.mask;
}

void delivery_deliver(struct thread *thread)
{
    coverage_pause(thread, false);
    if (is_out_of_time(&thread->pending_info))
        take_default_action(thread, SIGKILL);
    uint64_t mask = debuggers_announced(&thread->pending_info)
                        ? thread->signals.mask
                        : act(thread, (int)thread->head.pending);
    thread->has_waiting_mask = false;
    thread->signals.mask = mask;
    __atomic_store_n(&thread->head.pending, 0, __ATOMIC_RELEASE);
    signals_set_mask(thread, mask);
}

void delivery_return(struct thread *thread)
{
    struct signal_frame frame;
    if (!machine_frame_pop(&thread->head.cpu, &frame)) {
        delivery_raise(thread, SIGSEGV, SI_KERNEL, 0);
        return;
    }
    signals_set_alternate_stack(thread, &frame.alternate_stack);
    signals_set_mask(thread, frame.mask);
}
