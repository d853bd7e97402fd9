/* Where an instruction's values are. The supervisor describes them (arch/probing.h), and the agent
 * reads them (arch/machine.h), in the state just before the instruction. Needs no C library. */
#pragma once

#include "base/util.h"

enum operand_kind {
    OPERAND_NONE,
    OPERAND_CONSTANT, /* `constant` */
    OPERAND_REGISTER, /* `base` */
    OPERAND_VECTOR,   /* the low bytes of the vector or floating-point register `base` */
    OPERAND_MEMORY,   /* at `base` + (`index` << `shift`) + `constant` */
};

/* General registers have the numbers of their encoding. */
enum {
    OPERAND_PC = 0xfe, /* as a `base` of memory: the address of the instruction itself */
    OPERAND_ABSENT = 0xff,
    OPERAND_MAX_SIZE = 32,
};

struct operand {
    int64_t constant;
    uint8_t kind; /* enum operand_kind */
    uint8_t base, index, shift;
    uint8_t modifier; /* 0, or the architecture's own: a segment, an extension, a kind of shift */
};

static inline struct operand operand_register(unsigned number)
{
    return (struct operand){.kind = OPERAND_REGISTER, .base = number};
}

static inline struct operand operand_constant(int64_t value)
{
    return (struct operand){.kind = OPERAND_CONSTANT, .constant = value};
}

static inline struct operand operand_memory(unsigned base, int64_t displacement)
{
    return (struct operand){displacement, OPERAND_MEMORY, base, OPERAND_ABSENT};
}

/* A branch that is an edge. */
struct decision {
    /* If it is OPERAND_CONSTANT, the distance to the target of a conditional branch. */
    struct operand destination;
    uint32_t condition; /* of a conditional branch, in the architecture's own terms */
    uint8_t size;       /* of the instruction */
};
