/* How the values of one run follow from its input. A *label* is the index of a node in a table of
 * expressions, and an *event* is a place on the run's path at which a labelled value mattered. */
#pragma once

#include <stdint.h>

/* 0 is no label: the value does not depend on the input. */
typedef uint32_t label_id;

/* Integers behave as SMT-LIB's bit vectors, and floats as IEEE 754's of 32 or 64 bits, rounded to
 * the nearest. Operands have the node's width unless noted. */
enum label_op {
    LABEL_CONSTANT,
    LABEL_INPUT,      /* the byte at offset `detail` */
    LABEL_INPUT_SIZE, /* 64 bits */
    /* What a routine has parsed from the text at offset `detail`, 64 bits. `second` is the text's
     * length, which may be 0, and `third` its base; or 0, and the value is a double. */
    LABEL_NUMBER,

    LABEL_ADD,
    LABEL_SUBTRACT,
    LABEL_MULTIPLY,
    LABEL_MULTIPLY_HIGH, /* the upper half of the unsigned product */
    LABEL_MULTIPLY_HIGH_SIGNED,
    LABEL_DIVIDE,
    LABEL_DIVIDE_SIGNED,
    LABEL_REMAINDER,
    LABEL_REMAINDER_SIGNED, /* with the sign of the dividend */
    LABEL_AND,
    LABEL_OR,
    LABEL_XOR,
    LABEL_SHIFT_LEFT, /* counts are not masked */
    LABEL_SHIFT_RIGHT,
    LABEL_SHIFT_RIGHT_SIGNED,

    /* One bit, from two operands of equal width. */
    LABEL_EQUAL,
    LABEL_BELOW,
    LABEL_LESS,

    LABEL_EXTRACT, /* of `first`, from bit `detail` up */
    LABEL_ZERO_EXTEND,
    LABEL_SIGN_EXTEND,
    LABEL_CONCAT, /* `first` above `second` */
    LABEL_SELECT, /* if the bit `first`, `second`; else `third` */
    /* The little-endian value at byte offset `first` (64 bits) of a table: `third` bytes at offset
     * `detail` of the trace's tables. 0 beyond them. */
    LABEL_LOOKUP,

    LABEL_FLOAT_ADD,
    LABEL_FLOAT_SUBTRACT,
    LABEL_FLOAT_MULTIPLY,
    LABEL_FLOAT_DIVIDE,
    LABEL_FLOAT_ROOT,
    /* One bit. The first two are 0 if an operand is not a number. */
    LABEL_FLOAT_EQUAL,
    LABEL_FLOAT_LESS,
    LABEL_FLOAT_UNORDERED,
    /* From an operand of its own width. */
    LABEL_FLOAT_CONVERT,
    LABEL_FLOAT_FROM_SIGNED,
    LABEL_FLOAT_TO_SIGNED, /* towards zero; the least integer if it does not fit */

    LABEL_OP_COUNT,
};

/* Operands are earlier nodes, so constants have nodes too. Node 0 is unused. */
struct label_node {
    uint64_t value; /* in this run, zero-extended */
    label_id first, second, third;
    uint32_t detail;
    uint8_t op;    /* enum label_op */
    uint8_t width; /* in bits, 1 to 64 */
    uint8_t unused[6];
};

enum label_event_kind {
    LABEL_EVENT_BRANCH, /* one bit: whether the conditional branch is taken */
    LABEL_EVENT_TARGET, /* where an indirect jump or call goes */
    LABEL_EVENT_DIVISOR,
    LABEL_EVENT_LOAD,       /* the address; `extent` is the size of the access */
    LABEL_EVENT_STORE,      /* the same */
    LABEL_EVENT_COPY,       /* the size that a routine copies, fills or reads in */
    LABEL_EVENT_ALLOCATION, /* the size that is asked for */
    LABEL_EVENT_KIND_COUNT,
};

/* For a routine, `pc` is the return address of its call. Events are noted before the instruction
 * runs, so the trace of a crash ends with its cause. */
struct label_event {
    uint64_t pc;
    label_id label;
    uint32_t context; /* a hash of the calls that are open */
    uint32_t extent;
    uint8_t kind; /* enum label_event_kind */
    uint8_t unused[3];
};
