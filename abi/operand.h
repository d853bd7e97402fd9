/* Where an instruction's values are. The supervisor describes them (arch/instruction.h), and the
 * agent reads them (arch/machine.h), in the state just before the instruction. Needs no C library.
 */
#pragma once

#include "base/util.h"

enum operand_kind {
    OPERAND_NONE,
    OPERAND_CONSTANT, /* `constant` */
    OPERAND_REGISTER, /* `base` */
    OPERAND_VECTOR,   /* the low bytes of the vector or floating-point register `base` */
    OPERAND_MEMORY,   /* at `base` + (`index` << `shift`) + `constant` */
    OPERAND_SUM,      /* that number itself */
};

/* General registers have the numbers of their encoding. */
enum {
    REGISTER_COUNT = 32,
    OPERAND_UNKNOWN = 0xfd, /* a term that is no general register */
    OPERAND_PC = 0xfe,      /* as a `base` of memory: the address of the instruction itself */
    OPERAND_ABSENT = 0xff,
    OPERAND_MAX_SIZE = 32,
};

enum operand_use {
    USE_READ = 1 << 0,
    USE_WRITTEN = 1 << 1,
    USE_IMPLICIT = 1 << 2, /* the instruction's text does not name it */
    /* Of memory: */
    USE_STACK = 1 << 3,    /* its base is the stack pointer */
    USE_PARTIAL = 1 << 4,  /* some or all of it may be left alone, as by a prefetch or a gather */
    USE_REPEATED = 1 << 5, /* for as many items as a register says */
    USE_SEARCHED = 1 << 6, /* the same until a match, so only the first is certain */
    USE_SCANNED = 1 << 7,  /* a kind of vector load that correct code runs past a string's end */
};

struct operand {
    int64_t constant;
    uint8_t kind; /* enum operand_kind */
    uint8_t base, index, shift;
    uint8_t modifier; /* 0, or the architecture's own: a segment, an extension, a kind of shift */
    uint8_t size;     /* in bytes; 0 if it is unknown, or too large */
    uint8_t use;      /* enum operand_use */
    uint8_t element_size; /* if not 0, the top bits of the second operand's elements mask it */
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

static inline struct operand operand_sum(unsigned base, unsigned index, int64_t constant)
{
    return (struct operand){constant, OPERAND_SUM, base, index};
}

/* As a `base` or an `index`. */
static inline uint8_t operand_term(struct operand operand)
{
    return operand.kind == OPERAND_REGISTER ? operand.base : OPERAND_UNKNOWN;
}

/* A branch that is an edge. */
struct decision {
    /* If it is OPERAND_CONSTANT, the distance to the target of a conditional branch. */
    struct operand destination;
    uint32_t condition; /* of a conditional branch, in the architecture's own terms */
    uint8_t size;       /* of the instruction */
};
