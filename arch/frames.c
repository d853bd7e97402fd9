#include "arch/frames.h"

#include "arch/insn_sets.h"

static const struct frame_convention x86_64 = {
    .word_size = 8,
    .stack_pointer = 4,
    .frame_pointer = 5,
    .dwarf_stack_pointer = 7,
    .dwarf_frame_pointer = 6,
    .dwarf_return_address = 16,
    .encodings = (const uint8_t[]){0, 2, 1, 3, 6, 7, 5, 4, 8, 9, 10, 11, 12, 13, 14, 15},
    .register_count = 16,
    .dwarf_saved = (const uint8_t[]){3, 6, 12, 13, 14, 15, 0},
    .entry_offset = 8,
};

static const struct frame_convention x86_32 = {
    .word_size = 4,
    .stack_pointer = 4,
    .frame_pointer = 5,
    .dwarf_stack_pointer = 4,
    .dwarf_frame_pointer = 5,
    .dwarf_return_address = 8,
    .register_count = 8,
    .dwarf_saved = (const uint8_t[]){3, 5, 6, 7, 0},
    .entry_offset = 4,
    .realigns_main = true,
};

static const struct frame_convention a64 = {
    .word_size = 8,
    .stack_pointer = 31,
    .frame_pointer = 29,
    .dwarf_stack_pointer = 31,
    .dwarf_frame_pointer = 29,
    .dwarf_return_address = 30,
    .register_count = 32,
    /* x19 to x29, and d8 to d15. */
    .dwarf_saved = (const uint8_t[]){19, 20, 21, 22, 23, 24, 25, 26, 27, 28,
                                     29, 72, 73, 74, 75, 76, 77, 78, 79, 0},
    .has_link_register = true,
    .has_global_canary = true,
    .longest_addend = 4095,
};

const struct frame_convention *frame_convention_of(enum isa isa)
{
    if (isa == ISA_A64)
        return &a64;
    if (isa == ISA_X86_32)
        return &x86_32;
    return isa == ISA_X86_64 ? &x86_64 : NULL;
}

void instruction_find_calculation(enum isa isa, const struct instruction *op,
                                  struct operands *operands)
{
    /* The operands of x86 have it already. */
    if (isa == ISA_A64)
        a64_find_calculation(op, operands);
}
