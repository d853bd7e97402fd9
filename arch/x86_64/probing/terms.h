/* The meaning of those fields of abi/operand.h that are the architecture's own. */
#pragma once

/* An operand's `modifier`. A register's `shift` is 8 for ah and its like. */
enum {
    MODIFIER_TLS = 1,           /* fs; in 32-bit code, gs */
    MODIFIER_SHORT_ADDRESS = 2, /* of half a word */
    MODIFIER_X87 = 4,      /* the vector register is st(`base`); memory holds a number to convert */
    MODIFIER_SEGMENT = 8,  /* the other of those two */
    MODIFIER_INTEGER = 16, /* that number is one */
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
    CONDITION_SHORT_COUNT = 32, /* a flag beside those four */
};
