/* How the compilers for an instruction set lay out a function's frame. */
#pragma once

#include "arch/instruction.h"

struct frame_convention {
    int word_size;
    /* By their encoding, and as DWARF numbers them. */
    uint8_t stack_pointer, frame_pointer;
    uint8_t dwarf_stack_pointer, dwarf_frame_pointer, dwarf_return_address;
    const uint8_t *encodings; /* of the general registers, by DWARF's number; NULL if the same */
    uint8_t register_count;
    const uint8_t *dwarf_saved; /* what a function may save for its caller; it ends with 0 */
    uint8_t entry_offset;       /* from the stack pointer to the CFA, as a function is entered */
    /* A call leaves the return address in a register. A function may then save it anywhere, with
     * the frame pointer, and moves the stack pointer only in its prologue and its epilogue. */
    bool has_link_register;
    bool realigns_main;     /* as gcc does where the stack may come unaligned */
    bool has_global_canary; /* else `reads_canary` of its operands finds the load */
    /* An address is made in steps, of which only the first may be this far; or 0. Optimized code
     * then reaches several globals from one address. */
    uint32_t longest_addend;
};

/* NULL for a set whose frames are not understood. */
const struct frame_convention *frame_convention_of(enum isa isa);
/* Gives the operands of a decoded instruction their `calculation` and `advance`, in the order that
 * those need. */
void instruction_find_calculation(enum isa isa, const struct instruction *op,
                                  struct operands *operands);
