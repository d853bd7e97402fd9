#include "arch/fault.h"

#include <signal.h>

#include "arch/bit_field.h"

enum {
    ESR_WRITE = 1 << 6, /* WnR, in the syndrome of a data abort */
    GENERAL_REGISTERS = 31,
    FRAME_POINTER = 29,
};

_Static_assert(offsetof(ucontext_t, uc_mcontext.regs) == 184, "as in fault_capture");

static const char *const names[GENERAL_REGISTERS] = {
    "x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",  "x10",
    "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
    "x22", "x23", "x24", "x25", "x26", "x27", "x28", "fp",  "lr",
};

/* The kernel appends a list of tagged records to the registers. */
static uint64_t find_syndrome(const mcontext_t *machine)
{
    size_t at = 0;
    while (at + sizeof(struct esr_context) <= sizeof(machine->__reserved)) {
        const struct esr_context *record = (const void *)&machine->__reserved[at];
        if (record->head.magic == ESR_MAGIC)
            return record->esr;
        if (!record->head.size)
            break;
        at += record->head.size;
    }
    return 0;
}

static void add_register(struct fault_state *state, const char *name, uint64_t value)
{
    state->registers[state->register_count].name = name;
    state->registers[state->register_count++].value = value;
}

void fault_read_state(const ucontext_t *context, struct fault_state *state)
{
    const mcontext_t *machine = &context->uc_mcontext;
    state->pc = machine->pc;
    state->sp = machine->sp;
    state->frame_pointer = machine->regs[FRAME_POINTER];
    state->write = find_syndrome(machine) & ESR_WRITE;
    state->register_count = 0;
    for (size_t i = 0; i < GENERAL_REGISTERS; i++)
        add_register(state, names[i], machine->regs[i]);
    add_register(state, "sp", machine->sp);
    add_register(state, "pc", machine->pc);
}

/* Arm ARM, "Loads and Stores": single registers and pairs. A user-mode syndrome gives no size. */
size_t fault_access_size(uintptr_t pc, UNUSED void *(*load)(const char *library, const char *name))
{
    uint32_t insn = *(const uint32_t *)pc;
    unsigned size = bit_field(insn, 30, 2), group = bit_field(insn, 27, 3);
    bool vector = bit_field(insn, 26, 1);
    if (group == 7) /* one register */
        return vector && bit_field(insn, 23, 1) ? 16 : (size_t)1 << size;
    if (group == 5) /* a pair */
        return (size_t)8 << (vector ? size : size >> 1);
    if (group == 1 && !vector) /* exclusive and ordered */
        return (size_t)1 << size;
    return 0;
}

/* The frame record lies below the locals. Pointer authentication signs the top bits. */
const uintptr_t *fault_return_slot(const uintptr_t *low, const uintptr_t *high, uintptr_t pc)
{
    const uintptr_t unsigned_bits = ((uintptr_t)1 << 39) - 1;
    for (; low < high; low++)
        if (!((*low ^ pc) & unsigned_bits))
            return low;
    return NULL;
}

bool fault_recurs(const siginfo_t *info, UNUSED const ucontext_t *context)
{
    return info->si_code > 0 && info->si_code != SI_KERNEL;
}
