/* An instruction as the agent needs it to follow labels. describe.c makes one for each instruction
 * that is translated, and follow.c acts on it. */
#pragma once

#include "abi/labels.h"
#include "abi/operand.h"

/* The manual's operands, in its order, unless noted. */
enum semantic {
    SEMANTIC_UNKNOWN,
    SEMANTIC_CONSTANT, /* what it writes depends on no operand */

    /* These only move labels. */
    SEMANTIC_MOVE, /* `lane` bytes, or the whole source; zeros follow */
    SEMANTIC_MOVE_SIGNED,
    SEMANTIC_MOVE_REVERSED,
    SEMANTIC_EXCHANGE,
    SEMANTIC_STRING,  /* `variant` is an enum string_kind */
    SEMANTIC_SHUFFLE, /* an enum shuffle_kind */
    SEMANTIC_ZERO_UPPER,
    SEMANTIC_SAVE_VECTORS,
    SEMANTIC_RESTORE_VECTORS,
    SEMANTIC_X87, /* an enum x87_kind. It must see each push and pop. */
    SEMANTIC_LAST_MOVE = SEMANTIC_X87,

    SEMANTIC_ADDRESS,
    SEMANTIC_SPREAD_SIGN,
    SEMANTIC_ARITHMETIC, /* `variant` is an enum label_op. cmp and test write no operand. */
    SEMANTIC_WITH_CARRY, /* the same */
    SEMANTIC_COUNT,      /* the same */
    SEMANTIC_NEGATE,
    SEMANTIC_INVERT,
    SEMANTIC_SHIFT,        /* an enum label_op */
    SEMANTIC_ROTATE,       /* the same, for the direction */
    SEMANTIC_SHIFT_DOUBLE, /* the same */
    SEMANTIC_MULTIPLY,
    SEMANTIC_MULTIPLY_WIDE, /* the enum label_op of the upper half */
    SEMANTIC_MULTIPLY_FLAGLESS,
    SEMANTIC_DIVIDE, /* an enum label_op */
    SEMANTIC_EXCHANGE_ADD,
    SEMANTIC_COMPARE_EXCHANGE,
    SEMANTIC_BIT_TEST, /* the enum label_op that changes the bit, or 0 */
    SEMANTIC_BITS,     /* an enum bits_kind */
    SEMANTIC_SET,      /* an enum x86_condition */
    SEMANTIC_MOVE_IF,  /* the same */
    SEMANTIC_BRANCH,   /* the same */
    SEMANTIC_JUMP,
    SEMANTIC_SET_FLAGS, /* from ah */

    /* An instruction without VEX has its first operand twice, where it is a source too. */
    SEMANTIC_LANES, /* an enum lane_kind */
    SEMANTIC_SCALAR,
    SEMANTIC_PAIRS, /* the enum label_op between neighbouring lanes */
    SEMANTIC_CARRYLESS,
    SEMANTIC_FUSED,        /* a set of enum fused_trait; `constant` is the number in its name */
    SEMANTIC_PACK,         /* whether the result is signed */
    SEMANTIC_WIDEN_SIGNED, /* the size of a lane before */
    SEMANTIC_CONVERT,      /* an enum conversion */
    SEMANTIC_PERMUTE,
    SEMANTIC_BLEND,
    SEMANTIC_SIGNS,
    SEMANTIC_TEST_VECTORS,
    SEMANTIC_SEARCH_TEXT,
    SEMANTIC_COMPARE_REALS,
    SEMANTIC_LIMIT,
};

enum string_kind {
    STRING_MOVE,
    STRING_STORE,
    STRING_LOAD,
    STRING_COMPARE,
    STRING_SCAN,
};

enum bits_kind {
    BITS_FIRST,
    BITS_LAST,
    BITS_TRAILING_ZEROS,
    BITS_LEADING_ZEROS,
    BITS_COUNT,
    BITS_AND_NOT,
    BITS_ISOLATE_LOWEST,
    BITS_RESET_LOWEST,
    BITS_MASK_TO_LOWEST,
    BITS_ZERO_HIGH,
    BITS_FIELD,
    BITS_GATHER,
    BITS_SCATTER,
    BITS_CRC,
};

enum shuffle_kind {
    SHUFFLE_EXTRACT,
    SHUFFLE_BROADCAST,
    SHUFFLE_WIDEN, /* `constant` is the size of a lane before */
    SHUFFLE_LANES, /* the first four of each half */
    SHUFFLE_HIGH_WORDS,
    SHUFFLE_ACROSS,
    SHUFFLE_EVEN,
    SHUFFLE_ODD,
    SHUFFLE_LEFT,
    SHUFFLE_RIGHT,
    SHUFFLE_DOUBLES,
    /* With two sources. */
    SHUFFLE_UNPACK_LOW,
    SHUFFLE_UNPACK_HIGH,
    SHUFFLE_INSERT,
    SHUFFLE_INSERT_FLOAT,
    SHUFFLE_HIGH_TO_LOW,
    SHUFFLE_PICK,
    SHUFFLE_ALIGN,
    SHUFFLE_BLEND,
    SHUFFLE_HALVES,
};

/* Below these, an enum label_op. */
enum lane_kind {
    LANE_AND_NOT = LABEL_OP_COUNT,
    LANE_GREATER,
    LANE_LEAST,
    LANE_LEAST_SIGNED,
    LANE_GREATEST,
    LANE_GREATEST_SIGNED,
    LANE_ADD_SATURATED,
    LANE_ADD_SATURATED_SIGNED,
    LANE_SUBTRACT_SATURATED,
    LANE_SUBTRACT_SATURATED_SIGNED,
    LANE_AVERAGE,
    LANE_ABSOLUTE,
    LANE_MULTIPLY_HALVES,
    LANE_MULTIPLY_HALVES_SIGNED,
    LANE_MULTIPLY_ADD,
    LANE_MULTIPLY_ADD_BYTES,
    LANE_SUM_DIFFERENCES,
    LANE_GIVE_SIGN,
    LANE_FLOAT_LEAST,
    LANE_FLOAT_GREATEST,
    LANE_FLOAT_COMPARE,
    LANE_FLOAT_ROUND,
    LANE_OWN_COUNT = 0x80, /* a flag for shifts: each lane has its count */
};

/* `lane` is the size of the float, or for CONVERT_REAL that of the result. */
enum conversion {
    CONVERT_FROM_INTEGER,
    CONVERT_TRUNCATED,
    CONVERT_ROUNDED,
    CONVERT_REAL,
    CONVERT_PACKED = 0x80, /* a flag. The integers are then of 32 bits. */
};

/* Below these, an enum label_op. The operand that is written comes first. */
enum x87_kind {
    X87_LOAD = LABEL_OP_COUNT,
    X87_STORE,
    X87_EXCHANGE,
    X87_COMPARE,
    X87_MOVE_IF,
    X87_NEGATE,
    X87_ABSOLUTE,
    X87_STORE_STATUS,
    X87_KEEP, /* it changes no register of the stack */
    X87_OTHER,
};

enum fused_trait {
    FUSED_SUBTRACTS = 1,
    FUSED_NEGATES = 2, /* the product */
    FUSED_PACKED = 4,
};

enum rounding {
    ROUND_NEAREST,
    ROUND_DOWN,
    ROUND_UP,
    ROUND_TOWARDS_ZERO,
};

enum step_trait {
    STEP_CLEARS_UPPER = 1 << 0, /* of a vector register that it writes */
    STEP_FLAGS_LIVE = 1 << 1,   /* the program may read them after it */
    STEP_REPEATS = 1 << 2,
    STEP_UNTIL_EQUAL = 1 << 3,
    STEP_POPS = 1 << 4,
    STEP_INTEGER = 1 << 5,   /* the memory of an x87 instruction holds one */
    STEP_REVERSED = 1 << 6,  /* fsubr and fdivr */
    STEP_TO_STATUS = 1 << 7, /* a comparison that sets the x87 status word, and not the flags */
};

enum {
    STEP_OPERANDS = 4,
    /* Bits of a label_head's `registers`. rsp never has a label, so its bit is free. */
    STEP_STATUS_BIT = 1 << 4, /* the flags, and the x87 registers */
    STEP_FIRST_VECTOR = 16,
    STEP_VECTOR_COUNT = 16,
};

struct step {
    struct label_site site;
    uint32_t read;      /* registers, but not for forming an address */
    uint32_t clobbered; /* written, but not among the operands */
    uint16_t mnemonic;
    uint16_t flags_written;
    uint8_t semantic, variant;
    uint8_t lane;     /* in bytes */
    uint8_t constant; /* the immediate of a vector instruction */
    uint8_t traits, count;
    struct operand operands[STEP_OPERANDS];
};
