/* The thread's registers, and the context that the agent's signal handler gets. */
#include <sys/syscall.h>

#include "arch/aarch64/agent/labels.h"
#include "arch/aarch64/agent/offsets.h"
#include "arch/aarch64/probing/terms.h"

_Static_assert(offsetof(struct thread_head, stack) == HEAD_STACK, "offsets.h");
_Static_assert(offsetof(struct thread_head, pending) == HEAD_PENDING, "offsets.h");
_Static_assert(offsetof(struct kernel_frame, context.uc_sigmask) == FRAME_MASK, "offsets.h");
_Static_assert(EXIT_RESUME == REASON_RESUME && SYSCALL_RESTART == RESULT_RESTART, "offsets.h");
_Static_assert(offsetof(struct thread_head, cpu.registers[A64_SP]) == HEAD_SP, "offsets.h");
_Static_assert(offsetof(struct thread_head, cpu.pc) == HEAD_SP + 8, "offsets.h");
_Static_assert(offsetof(struct thread_head, cpu.flags) == HEAD_FLAGS, "offsets.h");
_Static_assert(offsetof(struct thread_head, next) == HEAD_FLAGS + 8, "offsets.h");
_Static_assert(offsetof(struct thread_head, next) == HEAD_NEXT, "offsets.h");
_Static_assert(SIGNAL_STACK_AREA == HEAD_ABOVE_SIGNAL_STACK, "offsets.h");
_Static_assert(EXIT_SYSCALL == REASON_SYSCALL, "offsets.h");
_Static_assert(OWN_CALL_MARK == ((uint32_t)OWN_MARK_HIGH << 16 | OWN_MARK_LOW), "offsets.h");

enum {
    THREAD_RECORD_SIZE = 0x800
};

static bool runs_translations;

void machine_init(bool translates)
{
    runs_translations = translates;
    vectors_init();
}

/* A branch ignores the tag in its destination. That of a redirect's original is more than a tag. */
static uint64_t without_tag(uint64_t pc)
{
    return (pc & ORIGINAL_TAG_MASK) == ORIGINAL_TAG ? pc : (uint64_t)((int64_t)(pc << 8) >> 8);
}

_Noreturn void machine_entered(struct thread_head *head, enum exit_reason reason)
{
    head->cpu.pc = without_tag(head->cpu.pc);
    if (reason == EXIT_SYSCALL)
        vectors_discard(head);
    else
        vectors_park_live(head);
    vectors_leave_streaming();
    agent_dispatch(head, reason);
}

_Noreturn void machine_resume(void)
{
    if (!runs_translations)
        frame_resume();
    vectors_unpark(current_head());
    machine_continue();
}

void machine_allow_unaligned(void)
{
}

void machine_adopt(struct thread_head *head)
{
    head->enter = (uint64_t)machine_enter;
    __asm__ volatile("mov x28, %0" : : "r"(head) : "memory");
}

struct thread_head *machine_head(void)
{
    return current_head();
}

uint64_t machine_patch_entrance(void)
{
    return (uint64_t)machine_enter_from_patch;
}

static uint32_t code_at(uint64_t pc)
{
    uint32_t word = 0;
    machine_copy(&word, (void *)pc, sizeof word);
    return word;
}

long machine_allocate_key(void)
{
    return -1;
}

bool machine_is_jump(uint64_t pc)
{
    return code_at(pc) >> 26 == a64_jump(0) >> 26;
}

bool machine_is_breakpoint(uint64_t pc)
{
    return code_at(pc) >> 21 == A64_BRK >> 21;
}

bool machine_may_land(struct thread_head *head)
{
    return !(refused_branches(code_at(head->cpu.pc)) & parked_state_of(head)->branch_type);
}

bool machine_gate_holds(uint64_t pc)
{
    return pc >= (uint64_t)machine_gate && pc < (uint64_t)machine_gate_end;
}

bool machine_syscall_needs_thread_register(UNUSED const struct syscall *call)
{
    return false;
}

_Noreturn void machine_finish_call(uint64_t result)
{
    stack_t stack = {0};
    machine_syscall(SYS_sigaltstack, 0, (uint64_t)&stack, 0, 0, 0, OWN_CALL_ARGUMENT);
    struct thread_head *head = (struct thread_head *)thread_from_signal_stack(&stack);
    head->cpu.registers[A64_X0] = result;
    machine_switch(head, EXIT_CALL_DONE);
}

uint64_t machine_coarse_time(void)
{
    uint64_t count, frequency;
    __asm__ volatile("mrs %0, cntvct_el0; mrs %1, cntfrq_el0" : "=r"(count), "=r"(frequency));
    return count / (frequency / 1000 + 1);
}

uint64_t machine_tls(void)
{
    uint64_t tls;
    __asm__ volatile("mrs %0, tpidr_el0" : "=r"(tls));
    return tls;
}

void machine_set_tls(uint64_t tls)
{
    __asm__ volatile("msr tpidr_el0, %0" : : "r"(tls));
}

struct range machine_thread_record(void)
{
    uint64_t tls = machine_tls();
    return (struct range){tls ? tls - THREAD_RECORD_SIZE : 0, tls};
}

uint64_t context_pc(const ucontext_t *context)
{
    return context->uc_mcontext.pc;
}

void context_set_pc(ucontext_t *context, uint64_t pc)
{
    context->uc_mcontext.pc = pc;
    context->uc_mcontext.pstate &= ~A64_BRANCH_TYPE;
}

struct fault_details context_fault(const ucontext_t *context)
{
    const struct esr_context *syndrome =
        (const struct esr_context *)frame_find_record(&context->uc_mcontext, ESR_MAGIC);
    return (struct fault_details){0, syndrome ? syndrome->esr : 0,
                                  context->uc_mcontext.fault_address};
}

void context_capture(const ucontext_t *context, struct thread_head *head, uint32_t point_flags)
{
    const struct cpu_state *found = frame_registers(&context->uc_mcontext);
    uint32_t saved = point_saved_registers(point_flags);
    for (unsigned i = 0; i < A64_REGISTER_COUNT; i++)
        if (!(saved >> i & 1))
            head->cpu.registers[i] = found->registers[i];
    head->cpu.pc = found->pc;
    head->cpu.flags = found->flags;
    head->cpu.flags &= ~A64_BRANCH_TYPE;
    vectors_park(&context->uc_mcontext, head);
}

void context_enter_agent(ucontext_t *context, const struct thread_head *head,
                         enum exit_reason reason)
{
    context_set_pc(context, (uint64_t)machine_reenter);
    context->uc_mcontext.sp = head->stack;
    context->uc_mcontext.regs[A64_HEAD] = (uint64_t)head;
    context->uc_mcontext.regs[1] = reason;
}

static bool is_between(const ucontext_t *context, uint64_t start, const char *end)
{
    return range_holds((struct range){start, (uint64_t)end}, context_pc(context));
}

bool context_is_at_syscall(const ucontext_t *context)
{
    return context_pc(context) + CPU_SYSCALL_SIZE == (uint64_t)machine_syscall_done;
}

void context_cancel(ucontext_t *context, const struct thread_head *head)
{
    if (is_between(context, (uint64_t)machine_leave, machine_leave_end) ||
        is_between(context, (uint64_t)machine_continue, machine_continue_end))
        context_enter_agent(context, head, EXIT_RESUME);
    /* To restart a call, the kernel has stepped back onto its instruction. */
    else if (is_between(context, (uint64_t)machine_syscall_unless_pending, machine_syscall_done))
        context_set_pc(context, (uint64_t)machine_syscall_cancelled);
}

bool context_recover(ucontext_t *context)
{
    if (!is_between(context, (uint64_t)machine_guarded, machine_guarded_failed))
        return false;
    context_set_pc(context, (uint64_t)machine_guarded_failed);
    return true;
}

/* A thread cannot step itself here. In a trampoline, it is sent through the trap instead. */
void context_set_stepping(ucontext_t *context, bool stepping)
{
    const uint32_t *code = (const uint32_t *)context_pc(context), *trap = code;
    if (!stepping)
        return;
    if (*code == a64_pop(A64_IP0) && code[VISIT_TRAP - VISIT_RESTORE_CLOSED] == A64_TRAP_VISIT)
        trap += VISIT_TRAP - VISIT_RESTORE_CLOSED;
    while (*trap != A64_TRAP_VISIT && *trap != a64_push(A64_IP0) &&
           trap < code + VISIT_TRAP - VISIT_LOAD_GATE)
        trap++;
    if (*trap == A64_TRAP_VISIT)
        context_set_pc(context, (uint64_t)(trap + VISIT_RESTORE_OPEN - VISIT_TRAP));
}

enum emitted_trap context_emitted_trap(const ucontext_t *context)
{
    uint32_t word = *(const uint32_t *)context_pc(context);
    if (word == A64_TRAP_JUMP)
        return EMITTED_TRAP_JUMP;
    return word == A64_TRAP_VISIT ? EMITTED_TRAP_VISIT : EMITTED_TRAP_NONE;
}

uint64_t context_breakpoint(const ucontext_t *context, const siginfo_t *info)
{
    return info->si_code == TRAP_BRKPT ? context_pc(context) : 0;
}
