/* What the files share that follow labels through x86 instructions, inside the target. */
#pragma once

#include <string.h>

#include "arch/following.h"
#include "arch/x86_64/labels/step.h"
#include "arch/x86_64/probing/terms.h"

enum {
    HALF = 16, /* of a wide vector, which most instructions do not cross */
    VECTOR_SIZE = 32,
    X87_COUNT = 8,
    X87_OUTCOME_BITS = 0x4500, /* C3, C2 and C0, which sahf makes zero, parity and carry */
};

enum flag {
    FLAG_CARRY,
    FLAG_PARITY,
    FLAG_ZERO,
    FLAG_SIGN,
    FLAG_OVERFLOW,
    FLAG_LESS,      /* the sign differs from the overflow */
    FLAG_NOT_ABOVE, /* the carry or zero */
    FLAG_COUNT,
};

/* Flags are worked out when they are read, from the operation that has set them. */
struct flags {
    uint8_t op;    /* LABEL_ADD or LABEL_SUBTRACT; or 0 */
    uint8_t given; /* a bit for each flag that has a value of its own */
    struct value a, b;
    struct value own[FLAG_COUNT]; /* with a width of 0 if only the CPU knows it */
};

/* An extended float is followed bit for bit, and as the nearest double where it is computed. */
struct x87_value {
    struct value fraction, top; /* 64 and 16 bits. A width of 0: they follow from `real`. */
    struct value real;          /* a width of 0: it follows from those */
};

/* The cells of a register count only while it has its bit in the head. */
struct registers {
    label_cell general[X86_REGISTER_COUNT][sizeof(uint64_t)];
    label_cell vectors[STEP_VECTOR_COUNT][VECTOR_SIZE];
    struct flags flags;
    uint8_t x87_labelled; /* a bit for each, by its physical number */
    struct x87_value x87[X87_COUNT];
    struct value x87_outcome; /* of the last comparison, as bits of the status word */
};

_Static_assert(sizeof(struct registers) <= LABEL_REGISTERS_SIZE, "the agent has room");

/* One execution of a step. */
struct frame {
    struct thread_head *head;
    struct registers *labels;
    const struct step *step;
    bool only_moves;
    uint64_t addresses[STEP_OPERANDS];
    label_cell loaded[VECTOR_SIZE]; /* of the memory that it reads */
};

typedef void (*step_follower)(struct frame *frame);

static inline unsigned operand_width(const struct frame *frame, unsigned index)
{
    return 8 * frame->step->operands[index].size;
}

/* ---- registers.c ---- */

/* An immediate has the width of the first operand. */
struct value operand_get(struct frame *frame, unsigned index);
/* Does nothing if the instruction does not write it. */
void operand_put(struct frame *frame, unsigned index, struct value value);
/* Fills `size` cells; those past the operand's end have no label. */
void operand_get_cells(struct frame *frame, unsigned index, label_cell *cells, size_t size);
/* As many as the operand has bytes. */
void operand_put_cells(struct frame *frame, unsigned index, const label_cell *cells);
/* What a memory operand adds up to. */
struct value operand_address(struct frame *frame, unsigned index);
/* The cells of a vector register, for writing. Call vector_settle() afterwards. */
label_cell *vector_cells(struct thread_head *head, unsigned number);
void vector_settle(struct thread_head *head, unsigned number);

/* ---- follow.c ---- */

/* All that the instruction writes is concrete. */
void step_forget(struct frame *frame);
/* The same, and it counts as a gap. */
void step_give_up(struct frame *frame);

/* ---- flags.c. Those that set flags do nothing if the program does not read them. ---- */

/* Brings the head's bits up to date. */
void flags_settle(struct thread_head *head);
void flags_clear(struct thread_head *head);
/* Those that the instruction writes are concrete. */
void flags_forget(struct frame *frame);
/* As after `add a, b` or `cmp a, b`. */
void flags_set(struct frame *frame, enum label_op op, struct value a, struct value b);
/* As after `test result, result`. */
void flags_set_result(struct frame *frame, struct value result);
/* After one of the three above. */
void flags_give(struct frame *frame, enum flag flag, struct value bit);
/* As a comparison of floats sets them. */
void flags_set_order(struct frame *frame, struct value less, struct value equal,
                     struct value greater, struct value unordered);
void follow_set_flags(struct frame *frame);
/* An enum x86_condition. */
struct value flags_condition(struct frame *frame, unsigned condition);

/* ---- integers.c, bits.c, strings.c, shuffles.c, lanes.c, searches.c, reals.c and x87.c ---- */

void follow_address(struct frame *frame);
void follow_spread_sign(struct frame *frame);
void follow_arithmetic(struct frame *frame);
void follow_with_carry(struct frame *frame);
void follow_count(struct frame *frame);
void follow_negate(struct frame *frame);
void follow_invert(struct frame *frame);
void follow_multiply(struct frame *frame);
void follow_multiply_wide(struct frame *frame);
void follow_multiply_flagless(struct frame *frame);
void follow_divide(struct frame *frame);
void follow_exchange_add(struct frame *frame);
void follow_compare_exchange(struct frame *frame);
void follow_set(struct frame *frame);
void follow_move_if(struct frame *frame);
void follow_branch(struct frame *frame);
void follow_jump(struct frame *frame);

void follow_shift(struct frame *frame);
void follow_rotate(struct frame *frame);
void follow_shift_double(struct frame *frame);
void follow_bit_test(struct frame *frame);
void follow_bits(struct frame *frame);

void follow_string(struct frame *frame);

/* Where a byte of the result comes from: an index into two vectors in a row, or past them for 0. */
unsigned shuffle_source(const struct step *step, unsigned at);
void follow_shuffle(struct frame *frame);
void follow_zero_upper(struct frame *frame);
void follow_save_vectors(struct frame *frame);
void follow_restore_vectors(struct frame *frame);

/* An operand of a vector instruction, which may be a general register too. */
struct vector {
    label_cell cells[VECTOR_SIZE];
    uint8_t bytes[VECTOR_SIZE + sizeof(uint64_t)];
};

void vector_get(struct frame *frame, unsigned index, struct vector *vector);
/* The lane of `size` bytes that starts at byte `at`. */
struct value vector_lane(const struct vector *vector, unsigned at, unsigned size);
void follow_lanes(struct frame *frame);
void follow_scalar(struct frame *frame);
void follow_pairs(struct frame *frame);
void follow_carryless(struct frame *frame);
void follow_pack(struct frame *frame);
void follow_widen_signed(struct frame *frame);
void follow_permute(struct frame *frame);
void follow_blend(struct frame *frame);
void follow_signs(struct frame *frame);
void follow_test_vectors(struct frame *frame);

void follow_search_text(struct frame *frame);

/* An enum lane_kind for floats. Those with one operand take `b`. */
struct value reals_compute(unsigned kind, struct value a, struct value b, uint8_t constant);
/* By a rounding mode as roundsd and the control words have it. */
struct value reals_round(struct value real, unsigned mode);
void reals_compare(struct frame *frame, struct value a, struct value b);
void follow_fused(struct frame *frame);
void follow_convert(struct frame *frame);
void follow_compare_reals(struct frame *frame);

void follow_x87(struct frame *frame);
/* The top of the stack, as the nearest double. */
uint64_t x87_top(struct thread_head *head);
void x87_label_top(struct thread_head *head, struct value real);
