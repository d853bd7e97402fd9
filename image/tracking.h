/* What only the flow of a 32-bit x86 function tells.
 *
 * Such code has no addresses relative to the pc. It gets the pc from a call, adds the distance to
 * its GOT, and keeps that base in any register or in its frame. And compilers give a function that
 * is local to its file some arguments in registers. */
#pragma once

#include "image/module.h"

struct known_base {
    uint32_t offset; /* in the module */
    uint8_t number;  /* of the register */
    bool is_alone;   /* no other register is added to it */
};

/* Whether the memory operand of the instruction at `offset` counts from a place in the module. */
bool tracking_find_base(const struct module *module, uint64_t offset, struct known_base *base);

enum {
    TRACKING_ARGUMENT_REGISTERS = 3
};

struct calling_convention {
    uint8_t registers[TRACKING_ARGUMENT_REGISTERS]; /* of the first arguments */
    uint8_t register_count;
    uint32_t stack_size; /* of the others, as far as the function touches them */
};

/* All zeros for code of another set, and for what starts no function. */
struct calling_convention tracking_find_convention(const struct module *module, uint64_t offset);
