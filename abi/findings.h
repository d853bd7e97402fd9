/* Probes as the catalog holds them, and the memory in which the agent leaves what they saw. The
 * target can write to that memory, so the supervisor trusts nothing in it. */
#pragma once

#include "abi/operand.h"

enum probe_kind {
    /* These steer runs. */
    PROBE_ENTRY,
    PROBE_EXIT,
    PROBE_CLEAN_UP, /* on the C library's exit(), whose argument is the run's status */
    PROBE_TEARDOWN, /* where the program begins to free its state, ahead of exit() */
    PROBE_LOOP_END,
    PROBE_WATCH, /* the supervisor is told of each visit */
    /* A function goes on at its first operand, a constant. Its id counts the next kind. */
    PROBE_REDIRECT,
    PROBE_LOOP_BACK, /* a branch to that function's start from within; with a size, if conditional
                      */
    /* On a branch in traced native code, which the trace unit no longer sees. */
    PROBE_DECISION,
    /* Comparisons. */
    PROBE_NUMBERS,
    PROBE_VECTORS,
    PROBE_POINTERS, /* the third operand, if there is one, is a length */
    /* IJON's annotations, of one operand. */
    PROBE_MAX,
    PROBE_MIN,
    PROBE_SET,
    PROBE_INC,
    PROBE_XOR_STATE,
    PROBE_RESET_STATE,
};

enum probe_trait {
    PROBE_IS_FLOAT = 1,
    PROBE_IS_STRING = 2, /* a NUL ends it */
    PROBE_IGNORES_CASE = 4,
    PROBE_IS_GUESS = 8,         /* a call of a function that may be anything */
    PROBE_IS_PIECE = 16,        /* one branch depends on this and a neighbour */
    PROBE_IGNORES_NULL = 32,    /* a watched function does nothing if its first argument is 0 */
    PROBE_IS_RESOLVER = 64,     /* a redirected function is that of an IFUNC */
    PROBE_KEEPS_ORIGINAL = 128, /* it may still be called */
};

struct probe_site {
    uint32_t kind;
    uint32_t next; /* another probe at the same address: its index plus 1 */
    /* A comparison's is the same in all programs of a target; an annotation's is its place in its
     * file, among the extremes or among the others. */
    uint32_t id;
    union {
        uint32_t slot;      /* a comparison's first in `matched`, before masking */
        uint32_t condition; /* a decision's */
    };
    uint8_t size; /* of each operand; for a decision, of the instruction */
    uint8_t relation, traits;
    struct operand operands[3];
};

static inline bool probe_is_comparison(const struct probe_site *probe)
{
    return probe->kind >= PROBE_NUMBERS && probe->kind <= PROBE_POINTERS;
}

enum {
    PROBE_CAPACITY = 1 << 20,
    COMPARED_BYTES = 32,
    COMPARED_STEP = 31,     /* what every version of AFL++ writes at once */
    LONGEST_COMPARED = 512, /* that is logged a step at a time */
    /* What a site logs in one run: the length of AFL's rows. */
    NUMBERS_A_SITE = 32,
    BYTES_A_SITE = 16,
    NUMBERS_CAPACITY = 1 << 18,
    BYTES_CAPACITY = 1 << 16,
    DECISIONS_CAPACITY = 1 << 18,
    MATCHED_CAPACITY = 1 << 16,
    /* AFL's sizes for IJON. */
    ANNOTATED_CAPACITY = 1 << 16,
    EXTREMES_CAPACITY = 512,
};

/* How much of its share of a run a comparison has used. */
struct gauge {
    uint8_t is_closed; /* emitted code tests this, and passes the probe by */
    uint8_t entries;
    uint16_t visits;
};

struct compared_numbers {
    uint32_t id;
    uint8_t size, relation, traits;
    uint64_t values[2];
};

struct compared_bytes {
    uint32_t id;
    uint8_t size, traits;
    uint8_t values[2][COMPARED_BYTES];
    /* Of a call whose operands have known lengths; otherwise 0. */
    uint16_t start;     /* of `values` in them: the steps before it match */
    uint16_t rests[2];  /* their lengths from there, with a string's NUL */
    uint8_t is_counted; /* one is a C++ string */
};

struct decided_branch {
    uint32_t program, space;
    uint64_t from, to;
    uint32_t size; /* of a conditional branch; 0 for an indirect one */
};

/* Of one run. A count goes on rising when its list is full. */
struct findings {
    uint32_t numbers_count, bytes_count, decisions_count;
    uint32_t state;                       /* IJON's */
    uint64_t extremes[EXTREMES_CAPACITY]; /* maxima; a minimum is complemented */
    uint8_t annotated[ANNOTATED_CAPACITY];
    uint8_t matched[MATCHED_CAPACITY];
    struct gauge gauges[PROBE_CAPACITY];
    struct compared_numbers numbers[NUMBERS_CAPACITY];
    struct compared_bytes bytes[BYTES_CAPACITY];
    struct decided_branch decisions[DECISIONS_CAPACITY];
};

struct findings_options {
    uint64_t memory; /* a struct findings; 0 if no probe has anything to report */
    bool logs;       /* comparisons go to the lists, not to `matched` */
    uint32_t matched_size, annotated_size; /* powers of two, or 0 */
};

static inline uint32_t annotated_slot(uint32_t id, uint64_t value, uint32_t size)
{
    const uint64_t odd = 0x9e3779b97f4a7c15ULL;
    /* Values that differ only in their low bits never collide. */
    return (uint32_t)(value + (((value / size + 1) * odd + id) * odd >> 40)) & (size - 1);
}
