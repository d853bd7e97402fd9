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

enum {
    RECORD_ALIGNMENT = 16, /* and the size of what ends a list of them */
};

/* The records of a frame that is being made. */
struct records {
    uint8_t *end;
    struct extra_context *extra; /* leads to those that do not fit; or NULL */
};

static uint8_t *end_records(uint8_t *at)
{
    return (uint8_t *)memset(at, 0, RECORD_ALIGNMENT) + RECORD_ALIGNMENT;
}

static struct records put_records(struct kernel_frame *frame, uint64_t syndrome)
{
    uint8_t *first = frame->context.uc_mcontext.__reserved, *at = first + CPU_VECTOR_STATE_SIZE;
    const struct _aarch64_ctx *scalable = vectors_to_frame((struct fpsimd_context *)first);
    struct extra_context *extra = NULL;
    if (syndrome) {
        *(struct esr_context *)at =
            (struct esr_context){{ESR_MAGIC, sizeof(struct esr_context)}, syndrome};
        at += sizeof(struct esr_context);
    }
    if (at + scalable->size + RECORD_ALIGNMENT > frame->overflow) {
        extra = (struct extra_context *)at;
        at = end_records(at + sizeof *extra);
        *extra = (struct extra_context){
            {EXTRA_MAGIC, sizeof *extra}, (uint64_t)at, scalable->size + RECORD_ALIGNMENT};
    }
    memcpy(at, scalable, scalable->size);
    return (struct records){end_records(at + scalable->size), extra};
}

_Noreturn void frame_resume(void)
{
    const struct thread_head *head = current_head();
    struct kernel_frame frame;
    mcontext_t *machine = &frame.context.uc_mcontext;
    /* The kernel passes over an alternate stack that makes no sense, and so keeps the agent's. */
    frame.context.uc_stack = (stack_t){.ss_flags = SS_ONSTACK | SS_DISABLE};
    memcpy(frame_registers(machine), &head->cpu, sizeof head->cpu);
    machine->pc = head->next;
    put_records(&frame, 0);
    machine_leave(&frame);
}

bool machine_frame_push(struct cpu_state *cpu, const struct signal_frame *frame,
                        const struct kernel_sigaction *action, uint64_t top, uint64_t bottom)
{
    const uint64_t link[] = {cpu->registers[A64_FP], cpu->registers[A64_LR]};
    struct kernel_frame made;
    memset(&made, 0, offsetof(struct kernel_frame, overflow));
    made.info = *frame->info;
    made.context.uc_stack = frame->alternate_stack;
    made.context.uc_mcontext.fault_address = frame->fault.address;
    memcpy(&made.context.uc_sigmask, &frame->mask, sizeof frame->mask);
    memcpy(frame_registers(&made.context.uc_mcontext), cpu, sizeof *cpu);
    struct records records = put_records(&made, frame->fault.error);
    size_t size = MAX(records.end, &made.overflow[0]) - (uint8_t *)&made;
    uint64_t above = ALIGN_DOWN(top - sizeof link, 16), address = ALIGN_DOWN(above - size, 16);
    if (records.extra)
        records.extra->datap += address - (uint64_t)&made;
    if (address < bottom || !machine_copy((void *)address, &made, size) ||
        !machine_copy((void *)above, link, sizeof link))
        return false;
    vectors_discard(current_head());
    cpu->pc = action->handler;
    cpu->registers[0] = frame->info->si_signo;
    cpu->registers[1] = address + offsetof(struct kernel_frame, info);
    cpu->registers[2] = address + offsetof(struct kernel_frame, context);
    cpu->registers[A64_FP] = above;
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
