/* From a pending signal to the target's handler: the agent builds the frame that the kernel would
 * have built. */
#include "agent/signal/signals.h"
#include "agent/uninit/uninit.h"
#include "pointer.h"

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

static void report_crash(struct thread *thread, int signal, bool is_finding)
{
    const siginfo_t *info = &thread->pending_info;
    struct crash_record record = {.signal = signal,
                                  .code = info->si_code,
                                  .is_finding = is_finding,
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
        report_crash(thread, signal, false);
    if ((!signals_real_mask(bit) || signal == SIGABRT) && agent.before_death)
        agent.before_death(thread, signal);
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
                                 thread->signals.alternate_stack, &agent.boot->signal_returns};
    ids_show_sender(thread->pending_info.si_code, &thread->pending_info.si_pid);
    frame.alternate_stack.ss_flags |= stack.ss_flags & SS_DISABLE;
    bool switches = (action->flags & SA_ONSTACK) && !(stack.ss_flags & (SS_DISABLE | SS_ONSTACK));
    uint64_t top = switches ? (uint64_t)stack.ss_sp + stack.ss_size : *cpu_sp(cpu) - CPU_RED_ZONE;
    uint64_t bottom = switches || (stack.ss_flags & SS_ONSTACK) ? (uint64_t)stack.ss_sp : 0;
    uint64_t sp = *cpu_sp(cpu);
    if (!machine_frame_push(cpu, &frame, action, top, bottom))
        return false;
    labels_enter_handler(thread, sp, top);
    uninit_forget(thread, (struct range){*cpu_sp(cpu), top});
    if (stack.ss_flags & STACK_AUTODISARM)
        thread->signals.alternate_stack = (stack_t){0};
    thread->head.next = 0;
    return true;
}

/* The checker's handler runs on the stack that the program's would, and whatever its mask. A jump
 * is no access. */
static bool enter_heap_checker(struct thread *thread)
{
    const struct heap_control *heap = agent.heap;
    const siginfo_t *info = &thread->pending_info;
    if (!heap || !thread->pending_is_fault || info->si_code == SI_KERNEL)
        return false;
    bool is_finding = info->si_code == HEAP_BAD_READ || info->si_code == HEAP_BAD_WRITE ||
                      info->si_code == HEAP_BAD_VALUE ||
                      ((uint64_t)info->si_addr != thread->head.cpu.pc &&
                       heap_claims_fault(heap, pointer_address(info->si_addr)));
    if (is_finding)
        report_crash(thread, SIGSEGV, true);
    uint64_t flags =
        SA_SIGINFO | KERNEL_SA_RESTORER | (thread->actions[SIGSEGV].flags & SA_ONSTACK);
    return is_finding && enter_handler(thread, &(struct kernel_sigaction){heap->report_fault, flags,
                                                                          heap->signal_return});
}

/* Gives the mask to go on with. */
static uint64_t act(struct thread *thread, int signal)
{
    if (signal == SIGSEGV && enter_heap_checker(thread))
        return signals_mask_in_force(thread);
    struct kernel_sigaction action = thread->actions[signal];
    uint64_t mask = signals_mask_in_force(thread);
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
    if (signal_is_timeout(&thread->pending_info))
        take_default_action(thread, SIGKILL);
    uint64_t mask = signal_is_agents(&thread->pending_info)
                        ? thread->signals.mask
                        : act(thread, (int)thread->head.pending);
    thread->has_waiting_mask = false;
    thread->signals.mask = mask;
    __atomic_store_n(&thread->head.pending, 0, __ATOMIC_RELEASE);
    signals_set_mask(thread, mask);
}

void delivery_return(struct thread *thread)
{
    struct signal_frame frame = {.alternate_stack = thread->signals.alternate_stack};
    if (!machine_frame_pop(&thread->head.cpu, &frame)) {
        delivery_raise(thread, SIGSEGV, SI_KERNEL, 0);
        return;
    }
    labels_leave_handler(thread);
    uninit_forget(thread, (struct range){0});
    signals_set_alternate_stack(thread, &frame.alternate_stack);
    signals_set_mask(thread, frame.mask);
}
