/* The thread's registers, and the context that the agent's signal handler gets. */
#include <sys/mman.h>
#include <sys/syscall.h>

#include "arch/x86_64/agent/context.h"
#include "arch/x86_64/agent/labels.h"
#include "arch/x86_64/agent/offsets.h"
#include "arch/x86_64/segments.h"

_Static_assert(offsetof(struct thread_head, cpu.flags) == HEAD_FLAGS, "offsets.h");
_Static_assert(offsetof(struct thread_head, cpu.pc) == HEAD_PC, "offsets.h");
_Static_assert(offsetof(struct thread_head, next) == HEAD_NEXT, "offsets.h");
_Static_assert(offsetof(struct thread_head, stack) == HEAD_STACK, "offsets.h");
_Static_assert(offsetof(struct thread_head, self) == HEAD_SELF, "offsets.h");
_Static_assert(offsetof(struct thread_head, pending) == HEAD_PENDING, "offsets.h");
_Static_assert(EXIT_RESUME == REASON_RESUME && EXIT_CALL_DONE == REASON_CALL_DONE, "offsets.h");
_Static_assert(SYSCALL_RESTART == RESULT_RESTART, "offsets.h");

enum {
    TRAP_BREAKPOINT = 3,
    OPCODE_JUMP = 0xe9,
    OPCODE_BREAKPOINT = 0xcc,
};

bool machine_runs_native_code;

void machine_init(bool translates)
{
    machine_runs_native_code = !translates;
    vectors_init();
}

void machine_adopt(struct thread_head *head)
{
    head->enter = (uint64_t)machine_enter;
    head->self = (uint64_t)head;
    thread_register_set(head);
}

struct thread_head *machine_head(void)
{
    struct thread_head *head;
    if (AGENT_I386)
        __asm__("mov %%fs:%c1, %0" : "=r"(head) : "i"(HEAD_SELF));
    else
        __asm__("mov %%gs:%c1, %0" : "=r"(head) : "i"(HEAD_SELF));
    return head;
}

uint64_t machine_patch_entrance(void)
{
    return (uint64_t)machine_enter;
}

static bool has_keys;

long machine_allocate_key(void)
{
    long key = machine_syscall(SYS_pkey_alloc, 0, PKEY_DISABLE_ACCESS, 0, 0, 0, OWN_CALL_ARGUMENT);
    has_keys |= key > 0;
    return key;
}

/* Gives those that were in force. */
static uint32_t swap_key_rights(uint32_t rights)
{
    uint32_t old;
    __asm__ volatile("rdpkru" : "=a"(old) : "c"(0) : "rdx");
    __asm__ volatile("wrpkru" : : "a"(rights), "c"(0), "d"(0) : "memory");
    return old;
}

void machine_read_code(void *into, uint64_t pc, size_t size)
{
    const bool opens_keys = has_keys;
    uint32_t rights = opens_keys ? swap_key_rights(0) : 0;
    machine_copy(into, (void *)pc, size);
    if (opens_keys)
        swap_key_rights(rights);
}

static uint8_t code_at(uint64_t pc)
{
    uint8_t byte = 0;
    machine_read_code(&byte, pc, sizeof byte);
    return byte;
}

bool machine_is_jump(uint64_t pc)
{
    return code_at(pc + (code_at(pc) == PREFIX_DS)) == OPCODE_JUMP;
}

bool machine_is_breakpoint(uint64_t pc)
{
    return code_at(pc) == OPCODE_BREAKPOINT;
}

bool machine_may_land(UNUSED struct thread_head *head)
{
    return true;
}

bool machine_gate_holds(uint64_t pc)
{
    return pc >= (uint64_t)machine_gate && pc < (uint64_t)machine_gate_end;
}

/* The counter runs at 1 to 5 GHz. */
uint64_t machine_coarse_time(void)
{
    return __builtin_ia32_rdtsc() >> 21;
}

uint64_t context_pc(const ucontext_t *context)
{
    return context->uc_mcontext.gregs[REG_RIP];
}

void context_set_pc(ucontext_t *context, uint64_t pc)
{
    context->uc_mcontext.gregs[REG_RIP] = (greg_t)pc;
}

struct fault_details context_fault(const ucontext_t *context)
{
    const greg_t *registers = context->uc_mcontext.gregs;
    return (struct fault_details){registers[REG_TRAPNO], registers[REG_ERR], registers[REG_CR2]};
}

void context_capture(const ucontext_t *context, struct thread_head *head, uint32_t point_flags)
{
    const greg_t *registers = context->uc_mcontext.gregs;
    for (unsigned i = 0; i < X86_REGISTER_COUNT; i++) {
        if (i + 1 == point_flags >> POINT_SPARE_SHIFT)
            head->cpu.registers[i] = head->spare[0];
        else if (!(i == X86_RCX && (point_flags & POINT_FIRST_SAVED)) &&
                 !(i == X86_R11 && (point_flags & POINT_SECOND_SAVED)))
            head->cpu.registers[i] = (cpu_word)registers[context_order[i]];
    }
    head->cpu.flags = registers[REG_EFL];
    head->cpu.pc = registers[REG_RIP];
}

void context_enter_agent(ucontext_t *context, const struct thread_head *head,
                         enum exit_reason reason)
{
    greg_t *registers = context->uc_mcontext.gregs;
    registers[REG_RIP] = (greg_t)machine_reenter;
    registers[REG_RSP] = (greg_t)head->stack;
    registers[REG_RSI] = reason;
    registers[REG_CSGSFS] = (registers[REG_CSGSFS] & ~UINT16_MAX) | SEGMENT_CODE_64;
    registers[REG_EFL] &= ~FLAG_TRAP;
}

static bool is_between(const ucontext_t *context, uint64_t start, const char *end)
{
    return range_holds((struct range){start, (uint64_t)end}, context_pc(context));
}

bool context_is_at_syscall(const ucontext_t *context)
{
    uint64_t next = context_pc(context) + CPU_SYSCALL_SIZE;
    return next == (uint64_t)machine_syscall_done || next == (uint64_t)machine_compat_done;
}

void context_cancel(ucontext_t *context, const struct thread_head *head)
{
    if (is_between(context, (uint64_t)machine_resume, machine_resume_end))
        context_enter_agent(context, head, EXIT_RESUME);
    else if (is_between(context, (uint64_t)machine_follow_resume, machine_follow_step))
        context_set_pc(context, (uint64_t)machine_follow_resume);
    /* To restart a call, the kernel has stepped back onto its instruction. */
    else if (is_between(context, (uint64_t)machine_wide_syscall, machine_syscall_done) ||
             is_between(context, (uint64_t)machine_compat_interruptible, machine_compat_done))
        context->uc_mcontext.gregs[REG_RIP] = (greg_t)machine_syscall_cancelled;
}

bool context_recover(ucontext_t *context)
{
    if (!is_between(context, (uint64_t)machine_guarded, machine_guarded_failed))
        return false;
    context->uc_mcontext.gregs[REG_RIP] = (greg_t)machine_guarded_failed;
    return true;
}

void context_set_stepping(ucontext_t *context, bool stepping)
{
    greg_t *flags = &context->uc_mcontext.gregs[REG_EFL];
    *flags = stepping ? *flags | FLAG_TRAP : *flags & ~FLAG_TRAP;
}

bool context_emulate(UNUSED ucontext_t *context)
{
    return false;
}

enum emitted_trap context_emitted_trap(UNUSED const ucontext_t *context)
{
    return EMITTED_TRAP_NONE;
}

uint64_t context_breakpoint(const ucontext_t *context, const siginfo_t *info)
{
    bool is_breakpoint =
        info->si_code == SI_KERNEL && context->uc_mcontext.gregs[REG_TRAPNO] == TRAP_BREAKPOINT;
    return is_breakpoint ? context_pc(context) - CPU_BREAKPOINT_SIZE : 0;
}
