/* The signal frames of 64-bit programs. */
#include "arch/x86_64/agent/context.h"
#include "arch/x86_64/agent/labels.h"
#include "arch/x86_64/segments.h"

enum {
    CONTEXT_FLAGS = 7, /* extended vector state, and a stack segment that is restored strictly */
};

/* The kernel's struct rt_sigframe. */
struct kernel_frame {
    uint64_t return_address;
    struct {
        uint64_t flags, link;
        stack_t stack;
        mcontext_t machine;
        uint64_t mask;
    } context;
    siginfo_t info;
};

bool machine_frame_push(struct cpu_state *cpu, const struct signal_frame *frame,
                        const struct kernel_sigaction *action, uint64_t top, uint64_t bottom)
{
    uint64_t vectors = ALIGN_DOWN(top - vectors_frame_size(), 64);
    uint64_t address = ALIGN_DOWN(vectors - sizeof(struct kernel_frame), 16) - sizeof(uint64_t);
    struct kernel_frame made = {
        .return_address = action->restorer,
        .context = {CONTEXT_FLAGS, 0, frame->alternate_stack, .mask = frame->mask},
        .info = *frame->info,
    };
    greg_t *registers = made.context.machine.gregs;
    for (unsigned i = 0; i < X86_REGISTER_COUNT; i++)
        registers[context_order[i]] = (greg_t)cpu->registers[i];
    registers[REG_RIP] = (greg_t)cpu->pc;
    registers[REG_EFL] = (greg_t)cpu->flags;
    registers[REG_CSGSFS] = SEGMENT_CODE_64 | (greg_t)SEGMENT_DATA << 48;
    registers[REG_TRAPNO] = (greg_t)frame->fault.trap;
    registers[REG_ERR] = (greg_t)frame->fault.error;
    registers[REG_CR2] = (greg_t)frame->fault.address;
    registers[REG_OLDMASK] = (greg_t)frame->mask;
    made.context.machine.fpregs = (fpregset_t)vectors;
    if (address < bottom || !(action->flags & KERNEL_SA_RESTORER) ||
        !vectors_to_frame(vectors, 0) || !machine_copy((void *)address, &made, sizeof made))
        return false;
    vectors_reset();
    cpu->pc = action->handler;
    cpu->flags &= ~(FLAG_TRAP | FLAG_DIRECTION | FLAG_RESUME);
    cpu->registers[X86_RSP] = address;
    cpu->registers[X86_RAX] = 0;
    cpu->registers[X86_RDI] = frame->info->si_signo;
    cpu->registers[X86_RSI] = address + offsetof(struct kernel_frame, info);
    cpu->registers[X86_RDX] = address + offsetof(struct kernel_frame, context);
    return true;
}

bool machine_frame_pop(struct cpu_state *cpu, struct signal_frame *frame)
{
    struct kernel_frame found;
    if (!machine_copy(&found.context, (void *)cpu->registers[X86_RSP], sizeof found.context) ||
        !vectors_from_frame((uint64_t)found.context.machine.fpregs))
        return false;
    const greg_t *registers = found.context.machine.gregs;
    for (unsigned i = 0; i < X86_REGISTER_COUNT; i++)
        cpu->registers[i] = registers[context_order[i]];
    cpu->pc = registers[REG_RIP];
    cpu->flags = (cpu->flags & ~USER_FLAGS) | (registers[REG_EFL] & USER_FLAGS);
    frame->mask = found.context.mask;
    frame->alternate_stack = found.context.stack;
    return true;
}
