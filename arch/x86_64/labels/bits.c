/* Shifts, rotations, and the instructions that test, count and gather bits. */
#include "arch/x86_64/labels/frame.h"

#define CRC_POLYNOMIAL 0x82f63b78U /* Castagnoli's, reflected */

/* The last operand, as the CPU masks it. */
static struct value shift_count(struct frame *frame)
{
    unsigned width = operand_width(frame, 0);
    struct value count = value_extract(operand_get(frame, frame->step->count - 1), 0, 8);
    return value_resize(value_with(LABEL_AND, count, width == 64 ? 63 : 31), width, false);
}

static struct value subtract_from(uint64_t constant, struct value a)
{
    return value_apply(LABEL_SUBTRACT, value_constant(constant, a.width), a);
}

static struct value lowest_bit(struct value a)
{
    return value_extract(a, 0, 1);
}

static enum label_op opposite(enum label_op op)
{
    return op == LABEL_SHIFT_LEFT ? LABEL_SHIFT_RIGHT : LABEL_SHIFT_LEFT;
}

/* A count of 0 leaves the flags alone. Compilers read them only after one that cannot be 0. */
static void set_shift_flags(struct frame *frame, struct value a, struct value count,
                            struct value result)
{
    enum label_op op = frame->step->variant;
    if (!frame->step->flags_written || !count.bits)
        return;
    struct value almost = value_apply(op, a, value_with(LABEL_SUBTRACT, count, 1));
    flags_set_result(frame, result);
    flags_give(frame, FLAG_CARRY, op == LABEL_SHIFT_LEFT ? value_sign(almost) : lowest_bit(almost));
    flags_give(frame, FLAG_OVERFLOW,
               count.bits == 1 ? value_sign(value_apply(LABEL_XOR, a, result)) : (struct value){0});
}

void follow_shift(struct frame *frame)
{
    struct value a = operand_get(frame, frame->step->count - 2), count = shift_count(frame);
    struct value result = value_apply(frame->step->variant, a, count);
    set_shift_flags(frame, a, count, result);
    operand_put(frame, 0, result);
}

/* Shifts `a`, and fills up from `b`. */
static struct value funnel(enum label_op op, struct value a, struct value b, struct value count)
{
    if (count.label || count.bits >= a.width)
        return value_apply(LABEL_OR, value_apply(op, a, count),
                           value_apply(opposite(op), b, subtract_from(a.width, count)));
    if (!count.bits)
        return a;
    unsigned moved = count.bits, kept = a.width - moved;
    if (op == LABEL_SHIFT_LEFT)
        return value_concat(value_extract(a, 0, kept), value_extract(b, kept, moved));
    return value_concat(value_extract(b, 0, moved), value_extract(a, moved, kept));
}

void follow_rotate(struct frame *frame)
{
    enum label_op op = frame->step->variant;
    struct value a = operand_get(frame, frame->step->count - 2), count = shift_count(frame);
    struct value result = funnel(op, a, a, value_with(LABEL_AND, count, a.width - 1));
    operand_put(frame, 0, result);
    if (!frame->step->flags_written || !count.bits)
        return;
    flags_forget(frame);
    flags_give(frame, FLAG_CARRY, op == LABEL_SHIFT_LEFT ? lowest_bit(result) : value_sign(result));
    if (count.bits == 1)
        flags_give(frame, FLAG_OVERFLOW, value_sign(value_apply(LABEL_XOR, a, result)));
}

void follow_shift_double(struct frame *frame)
{
    struct value a = operand_get(frame, 0), count = shift_count(frame);
    struct value result = funnel(frame->step->variant, a, operand_get(frame, 1), count);
    set_shift_flags(frame, a, count, result);
    operand_put(frame, 0, result);
}

void follow_bit_test(struct frame *frame)
{
    enum label_op op = frame->step->variant;
    struct value a = operand_get(frame, 0), index = operand_get(frame, 1);
    /* In memory, a register may name a bit of another word. */
    if (frame->step->operands[0].kind == OPERAND_MEMORY &&
        frame->step->operands[1].kind == OPERAND_REGISTER && index.bits >= a.width) {
        step_give_up(frame);
        return;
    }
    index = value_with(LABEL_AND, index, a.width - 1);
    flags_forget(frame);
    flags_give(frame, FLAG_CARRY,
               index.label ? lowest_bit(value_apply(LABEL_SHIFT_RIGHT, a, index))
                           : value_extract(a, index.bits, 1));
    if (!op)
        return;
    struct value bit = value_apply(LABEL_SHIFT_LEFT, value_constant(1, a.width), index);
    operand_put(frame, 0, value_apply(op, a, op == LABEL_AND ? value_not(bit) : bit));
}

/* ---- Counts of bits ---- */

/* The first bit that is set, from either end, as a distance from that end; or `none`. */
static struct value find_bit(struct value a, bool from_top, struct value none)
{
    for (unsigned i = a.width; i--;)
        none = value_select(value_extract(a, from_top ? a.width - 1 - i : i, 1),
                            value_constant(i, a.width), none);
    return none;
}

static struct value count_bits(struct value a)
{
    struct value sum = value_constant(0, 8);
    for (unsigned i = 0; i < a.width; i++)
        sum = value_apply(LABEL_ADD, sum, value_resize(value_extract(a, i, 1), 8, false));
    return value_resize(sum, a.width, false);
}

static void follow_search(struct frame *frame)
{
    enum bits_kind kind = frame->step->variant;
    struct value a = operand_get(frame, 1), result;
    struct value is_zero = value_with(LABEL_EQUAL, a, 0);
    if (kind == BITS_COUNT)
        result = count_bits(a);
    else
        result = find_bit(a, kind == BITS_LAST || kind == BITS_LEADING_ZEROS,
                          value_constant(a.width, a.width));
    if (kind == BITS_LAST)
        result = subtract_from(a.width - 1, result);
    if (kind <= BITS_LAST)
        result = value_select(is_zero, operand_get(frame, 0), result);
    bool counts_zeros = kind == BITS_TRAILING_ZEROS || kind == BITS_LEADING_ZEROS;
    flags_forget(frame);
    flags_give(frame, FLAG_ZERO, counts_zeros ? value_with(LABEL_EQUAL, result, 0) : is_zero);
    if (counts_zeros)
        flags_give(frame, FLAG_CARRY, is_zero);
    operand_put(frame, 0, result);
}

/* ---- Fields ---- */

static struct value keep_low(struct value a, struct value count)
{
    struct value ones = value_constant(UINT64_MAX, a.width);
    return value_apply(LABEL_AND, a, value_not(value_apply(LABEL_SHIFT_LEFT, ones, count)));
}

static struct value control_byte(struct value control, unsigned index)
{
    return value_resize(value_extract(control, 8 * index, 8), control.width, false);
}

/* pext and pdep, by each run of ones in the mask. */
static struct value move_fields(struct value a, uint64_t mask, bool gathers)
{
    struct value result = value_constant(0, a.width);
    for (unsigned at = 0, packed = 0; at < a.width; at++) {
        unsigned count = 0;
        while (at + count < a.width && (mask >> (at + count) & 1))
            count++;
        if (!count)
            continue;
        struct value field =
            value_resize(value_extract(a, gathers ? at : packed, count), a.width, false);
        result = value_apply(LABEL_OR, result,
                             value_with(LABEL_SHIFT_LEFT, field, gathers ? packed : at));
        packed += count;
        at += count;
    }
    return result;
}

static void follow_crc(struct frame *frame)
{
    struct value sum = value_extract(operand_get(frame, 0), 0, 32), data = operand_get(frame, 1);
    for (unsigned at = 0; at < data.width; at++) {
        if (at % 8 == 0)
            sum = value_apply(LABEL_XOR, sum, value_resize(value_extract(data, at, 8), 32, false));
        struct value feedback = value_select(lowest_bit(sum), value_constant(CRC_POLYNOMIAL, 32),
                                             value_constant(0, 32));
        sum = value_apply(LABEL_XOR, value_with(LABEL_SHIFT_RIGHT, sum, 1), feedback);
    }
    operand_put(frame, 0, sum);
}

static void follow_fields(struct frame *frame)
{
    struct value a = operand_get(frame, 1), b = operand_get(frame, frame->step->count - 1);
    struct value result, carry = value_constant(0, 1);
    switch (frame->step->variant) {
    case BITS_AND_NOT:
        result = value_apply(LABEL_AND, value_not(a), b);
        break;
    case BITS_ISOLATE_LOWEST:
        result = value_apply(LABEL_AND, a, subtract_from(0, a));
        carry = value_not(value_with(LABEL_EQUAL, a, 0));
        break;
    case BITS_RESET_LOWEST:
    case BITS_MASK_TO_LOWEST:
        result = value_apply(frame->step->variant == BITS_RESET_LOWEST ? LABEL_AND : LABEL_XOR, a,
                             value_with(LABEL_SUBTRACT, a, 1));
        carry = value_with(LABEL_EQUAL, a, 0);
        break;
    case BITS_ZERO_HIGH:
        result = keep_low(a, control_byte(b, 0));
        carry = value_not(value_with(LABEL_BELOW, control_byte(b, 0), a.width));
        break;
    case BITS_FIELD:
        result =
            keep_low(value_apply(LABEL_SHIFT_RIGHT, a, control_byte(b, 0)), control_byte(b, 1));
        break;
    default:
        if (b.label) {
            step_give_up(frame);
            return;
        }
        result = move_fields(a, b.bits, frame->step->variant == BITS_GATHER);
    }
    flags_set_result(frame, result);
    flags_give(frame, FLAG_CARRY, carry);
    operand_put(frame, 0, result);
}

void follow_bits(struct frame *frame)
{
    if (frame->step->variant <= BITS_COUNT)
        follow_search(frame);
    else if (frame->step->variant == BITS_CRC)
        follow_crc(frame);
    else
        follow_fields(frame);
}
