/* The meaning of those fields of abi/operand.h that are the architecture's own. */
#pragma once

/* An operand's `modifier`. A register's `shift` is 8 for ah and its like. */
enum {
    MODIFIER_FS = 1,
    MODIFIER_ADDRESS_32 = 2,
    MODIFIER_X87 = 4, /* the vector register is st(`base`) */
    MODIFIER_GS = 8,
};

enum {
    X87_SIZE = 10
};

/* A decision's `condition`: below these, the four bits that jcc, setcc and cmovcc share. The
 * lowest bit negates. */
enum x86_condition {
    CONDITION_OVERFLOW = 0,
    CONDITION_BELOW = 2,
    CONDITION_EQUAL = 4,
    CONDITION_BELOW_OR_EQUAL = 6,
    CONDITION_SIGN = 8,
    CONDITION_PARITY = 10,
    CONDITION_LESS = 12,
    CONDITION_LESS_OR_EQUAL = 14,
    CONDITION_BITS = 15,
    /* In the order of their opcodes. */
    CONDITION_LOOPNE,
    CONDITION_LOOPE,
    CONDITION_LOOP,
    CONDITION_RCX_ZERO,
    CONDITION_COUNTS_ECX = 32, /* a flag beside those four */
};
