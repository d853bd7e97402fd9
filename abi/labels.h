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
    /* What a routine has parsed from the text at offset `detail`, in 32 or 64 bits. `second` is its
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
    uint8_t op;     /* enum label_op */
    uint8_t width;  /* in bits, 1 to 64 */
    uint16_t depth; /* of the expression; 0 for a node without operands */
    uint8_t unused[4];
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

enum {
    LABEL_NODE_CAPACITY = 1 << 22,
    LABEL_EVENT_CAPACITY = 1 << 20,
    LABEL_TABLES_CAPACITY = 1 << 24, /* bytes */
    LABEL_INPUT_CAPACITY = 1 << 20,  /* later bytes of the input have no labels */
    LABEL_GAP_CAPACITY = 1 << 11,
    LABEL_MAX_DEPTH = 60000,
};

/* What all processes of a run write together. The counts may be past the capacities. */
struct label_store {
    uint32_t node_count, event_count, tables_size;
    uint64_t input_size;
    uint64_t cut_events, cut_expressions;
    uint64_t gaps[LABEL_GAP_CAPACITY]; /* by the architecture's number for a mnemonic */
    /* The supervisor clears what is above before each run, and the events that were used. */
    _Alignas(64) struct label_node nodes[LABEL_NODE_CAPACITY];
    struct label_event events[LABEL_EVENT_CAPACITY]; /* `label` is written last */
    uint8_t tables[LABEL_TABLES_CAPACITY];
};

/* ---- Between translated code and the agent ---- */

/* How a library routine treats labels. Arguments count from 0. */
enum label_model {
    MODEL_NONE,
    MODEL_READ, /* its size is an event, and it is followed like any code */
    /* Until the others return, labels are only moved: all that is computed is concrete. */
    MODEL_ALLOCATE,       /* the size is argument `variant` */
    MODEL_ALLOCATE_ARRAY, /* times the next one */
    MODEL_COPY,           /* as memcpy */
    MODEL_FILL,           /* as memset */
    MODEL_COPY_TEXT,      /* as strncpy */
    MODEL_OPAQUE,         /* no more than that */
    /* These have a result. */
    MODEL_READ_ITEMS, /* as fread; the size of an item is argument `variant` */
    MODEL_COMPARE,
    MODEL_LENGTH,
    MODEL_FIND_BYTE,
    MODEL_FIND_PART,
    MODEL_SPAN,
    MODEL_PARSE_INTEGER,
    MODEL_PARSE_REAL, /* `variant` is the result's size */
};

/* A `variant`, where nothing else is said. */
enum model_trait {
    MODEL_TEXT = 1,    /* a NUL ends the data */
    MODEL_BOUNDED = 2, /* so does a size */
    MODEL_FOLDS_CASE = 4,
    MODEL_BACKWARDS = 8,
    MODEL_GIVES_END = 16,  /* and not NULL, if nothing is found */
    MODEL_COMPLEMENT = 32, /* as strcspn */
    MODEL_GIVES_POINTER = 64,
    MODEL_DECIMAL = 128, /* it takes no base */
    MODEL_LONG_LONG = 1, /* of a number, which has no use for MODEL_TEXT */
};

enum label_site_kind {
    LABEL_SITE_INSTRUCTION, /* the architecture's description follows */
    LABEL_SITE_ROUTINE,
    LABEL_SITE_RETURN,
};

/* Lies in the code cache, and tells the agent why it is called. */
struct label_site {
    uint64_t pc, resume;
    uint8_t kind;           /* enum label_site_kind */
    uint8_t model, variant; /* of a routine */
};

enum {
    LABEL_CALL_RING = 256,
    LABEL_MARKS_SLACK = 4096, /* that a check may read before the first mark, or past the last */
};

/* How many of an address's low bits index the marks, for a program with such pointers. */
static inline unsigned label_mark_bits(unsigned word_size)
{
    return word_size == sizeof(uint64_t) ? 32 : 25;
}

/* What translated code needs of a thread, to tell whether an instruction meets a label. */
struct label_head {
    uint32_t registers; /* a bit for each that may have a label, in the architecture's order */
    uint8_t has_flags;  /* the condition flags have one */
    uint8_t depth;      /* of calls, modulo the ring */
    uint8_t has_new_red_zone; /* for abi/uninit.h: a function has been called, and not used it */
    /* By the low bits of an address: how many bytes with those have a label. */
    uint8_t *marks;
    uint64_t tls;
    uint64_t enter; /* the agent's way in */
    void *state;    /* the architecture's labels of registers */
    uint32_t contexts[LABEL_CALL_RING];
    uint8_t watched[LABEL_CALL_RING]; /* the return from this depth is a LABEL_SITE_RETURN */
};
