/* What emitted code and the agent agree on.
 *
 * Translated code takes three registers for good: x28 for the thread's head, and x17 and x18 as
 * scratch. The program's values of them stay in the head. So no sequence has to save anything, and
 * only the instructions that name one of them are rewritten. */
#pragma once

#include "arch/aarch64/host/encode.h"
#include "arch/thread_head.h"

enum {
    FIRST = 17,  /* SCRATCH_FIRST */
    SECOND = 18, /* SCRATCH_SECOND */
    ZERO = 31,
    TAKEN_REGISTERS = 1 << FIRST | 1 << SECOND | 1 << A64_HEAD,
    /* A sequence may borrow these too. No instruction uses them all. */
    BORROWABLE_REGISTERS = 0xfff,
};

/* A point's flags tell which registers are in the head. x28 takes the place of x19. */
static inline uint32_t point_flags_of_saved(uint32_t registers)
{
    return (bit_field(registers, 0, SECOND + 1) | bit_field(registers, A64_HEAD, 1) << (SECOND + 1))
           << POINT_SPARE_SHIFT;
}

static inline uint32_t point_saved_registers(uint32_t flags)
{
    flags >>= POINT_SPARE_SHIFT;
    return bit_field(flags, 0, SECOND + 1) | bit_field(flags, SECOND + 1, 1) << A64_HEAD;
}

/* What BTI tells apart, as PSTATE.BTYPE does, but with a bit for each. */
enum branch_type {
    BRANCH_UNCHECKED = 0,
    BRANCH_VENEER = 1, /* a jump by x16 or x17, or from code that is not guarded */
    BRANCH_CALL = 2,
    BRANCH_JUMP = 4,
};

/* Those that may not land on this instruction, in guarded code. */
static inline unsigned refused_branches(uint32_t word)
{
    const uint32_t bti_j = 0xd503249f, bti_jc = 0xd50324df, hlt = 0xd4400000, code = 0xffff << 5;
    if (word == bti_jc || (word & ~code) == A64_BRK || (word & ~code) == hlt)
        return 0;
    if (word == bti_j)
        return BRANCH_CALL;
    bool takes_calls =
        word == A64_BTI_C || a64_signs_return(word) || (word & ~(1U << 10)) == A64_PACIASPPC;
    return takes_calls ? BRANCH_JUMP : BRANCH_VENEER | BRANCH_CALL | BRANCH_JUMP;
}

/* The head's `parked`. */
struct parked_state {
    /* What the last load-exclusive has read, and where. The address is 0 once that is void. */
    uint64_t reserved_address, reserved_values[2];
    uint64_t branch_type;                   /* of the last look-up of a jump or call */
    uint8_t scalable[CPU_PARKED_SIZE - 32]; /* the kernel's sve_context, if its size is not 0 */
};

static inline struct parked_state *parked_state_of(struct thread_head *head)
{
    return (struct parked_state *)head->parked;
}
