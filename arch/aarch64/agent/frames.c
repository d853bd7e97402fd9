/* Signal frames: those of the target's handlers, and the one by which the agent resumes. */
#include <string.h>

#include "arch/aarch64/agent/labels.h"

const struct _aarch64_ctx *frame_find_record(const mcontext_t *machine, uint32_t magic)
{
    const size_t size = sizeof machine->__reserved;
    for (size_t offset = 0; offset < size;) {
        const struct _aarch64_ctx *record = (const void *)(machine->__reserved + offset);
        if (!record->size || record->size % 16 || record->size > size - offset)
            break;
        if (record->magic == magic)
            return record;
        offset += record->size;
    }
    return NULL;
}

_Noreturn void machine_resume(void)
{
    const struct thread_head *head = current_head();
    struct kernel_frame frame;
    mcontext_t *machine = &frame.context.uc_mcontext;
    /* The kernel passes over an alternate stack that makes no sense, and so keeps the agent's. */
    frame.context.uc_stack = (stack_t){.ss_flags = SS_ONSTACK | SS_DISABLE};
    memcpy(frame_registers(machine), &head->cpu, sizeof head->cpu);
    machine->pc = head->next;
    memset(vectors_to_frame(machine), 0, sizeof(struct _aarch64_ctx));
    machine_leave(&frame);
}

bool machine_frame_push(struct cpu_state *cpu, const struct signal_frame *frame,
                        const struct kernel_sigaction *action, uint64_t top, uint64_t bottom)
{
    uint64_t address = ALIGN_DOWN(top - sizeof(struct kernel_frame), 16);
    struct kernel_frame made = {
        .info = *frame->info,
        .context.uc_stack = frame->alternate_stack,
        .context.uc_mcontext.fault_address = frame->fault.address,
        .fp = cpu->registers[A64_FP],
        .lr = cpu->registers[A64_LR],
    };
    memcpy(&made.context.uc_sigmask, &frame->mask, sizeof frame->mask);
    memcpy(frame_registers(&made.context.uc_mcontext), cpu, sizeof *cpu);
    struct esr_context *syndrome = (void *)vectors_to_frame(&made.context.uc_mcontext);
    if (frame->fault.error)
        *syndrome = (struct esr_context){{ESR_MAGIC, sizeof *syndrome}, frame->fault.error};
    if (address < bottom || !machine_copy((void *)address, &made, sizeof made))
        return false;
    cpu->pc = action->handler;
    cpu->registers[0] = frame->info->si_signo;
    cpu->registers[1] = address + offsetof(struct kernel_frame, info);
    cpu->registers[2] = address + offsetof(struct kernel_frame, context);
    cpu->registers[A64_FP] = address + offsetof(struct kernel_frame, fp);
    cpu->registers[A64_LR] =
        action->flags & KERNEL_SA_RESTORER ? action->restorer : (uint64_t)machine_handler_return;
    cpu->registers[A64_SP] = address;
    return true;
}

bool machine_frame_pop(struct cpu_state *cpu, struct signal_frame *frame)
{
    ucontext_t found;
    uint64_t address = cpu->registers[A64_SP] + offsetof(struct kernel_frame, context);
    if (!machine_copy(&found, (void *)address, sizeof found) ||
        !vectors_from_frame(&found.uc_mcontext))
        return false;
    uint64_t kept = cpu->flags & ~A64_CONDITION_FLAGS;
    memcpy(cpu, frame_registers(&found.uc_mcontext), sizeof *cpu);
    cpu->flags = kept | (cpu->flags & A64_CONDITION_FLAGS);
    memcpy(&frame->mask, &found.uc_sigmask, sizeof frame->mask);
    frame->alternate_stack = found.uc_stack;
    return true;
}
