/* What the files share that move marks through x86 instructions, inside the target. */
#pragma once

#include "arch/marks.h"
#include "arch/x86_64/labels/frame.h"

/* The marks of a register count only while it has its bit in the head. */
struct marked_registers {
    uint64_t general[X86_REGISTER_COUNT];
    uint8_t vectors[STEP_VECTOR_COUNT][VECTOR_SIZE];
    uint64_t origins[STEP_FIRST_VECTOR + STEP_VECTOR_COUNT]; /* by that bit; rsp's is the flags' */
    uint8_t conditions; /* a bit for each pair of enum x86_condition that is in doubt */
};

_Static_assert(sizeof(struct marked_registers) <= MARKED_REGISTERS_SIZE, "the agent has room");

union marks {
    uint8_t bytes[VECTOR_SIZE];
    uint64_t words[VECTOR_SIZE / sizeof(uint64_t)];
};

/* One execution of a step. */
struct run {
    struct thread_head *head;
    const struct step *step;
    uint64_t addresses[STEP_OPERANDS];
    uint64_t origin;                                            /* of what it writes */
    uint8_t conditions;                                         /* in doubt before it */
    uint8_t doubts;                                             /* and after it */
    union marks sources[STEP_OPERANDS], results[STEP_OPERANDS]; /* 0 unless they are set */
};

#define CONDITION_BIT(condition) (1U << (condition) / 2)

/* The bytes of a register or of memory; 0 where that faults. */
void run_read(const struct run *run, unsigned index, union marks *value);
/* Both do nothing for an instruction that they do not know. */
void run_integers(struct run *run);
void run_vectors(struct run *run);
