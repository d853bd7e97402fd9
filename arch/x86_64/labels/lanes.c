/* Vector instructions that compute, lane by lane. */
#include "arch/x86_64/labels/frame.h"

void vector_get(struct frame *frame, unsigned index, struct vector *vector)
{
    const struct operand *operand = &frame->step->operands[index];
    for (size_t at = 0; at < sizeof vector->bytes; at += sizeof(uint64_t))
        *(uint64_t *)(vector->bytes + at) = 0;
    operand_get_cells(frame, index, vector->cells, VECTOR_SIZE);
    if (operand->kind == OPERAND_MEMORY)
        machine_copy(vector->bytes, (void *)frame->addresses[index], operand->size);
    else
        machine_read_operand(&frame->head->cpu, operand, vector->bytes, operand->size);
}

struct value vector_lane(const struct vector *vector, unsigned at, unsigned size)
{
    return value_from_cells(vector->cells + at, *(const uint64_t *)(vector->bytes + at), size);
}

static bool has_label(const struct vector *vector, unsigned at, unsigned size)
{
    for (unsigned i = 0; i < size; i++)
        if (vector->cells[at + i])
            return true;
    return false;
}

static struct value mask_of(struct value bit, unsigned width)
{
    return value_resize(bit, width, true);
}

/* Of a signed number, to `width` bits. */
static struct value saturate(struct value wide, unsigned width, bool is_signed)
{
    uint64_t high = label_mask(width - is_signed), low = is_signed ? ~high : 0;
    struct value is_high = value_apply(LABEL_LESS, value_constant(high, wide.width), wide);
    return value_select(is_high, value_constant(high, width),
                        value_select(value_with(LABEL_LESS, wide, low), value_constant(low, width),
                                     value_extract(wide, 0, width)));
}

static struct value apply_wide(enum label_op op, struct value a, struct value b, bool is_signed)
{
    return value_apply(op, value_resize(a, 2 * a.width, is_signed),
                       value_resize(b, 2 * b.width, is_signed));
}

static struct value multiply_halves(struct value a, struct value b, unsigned low, bool is_signed)
{
    return apply_wide(LABEL_MULTIPLY, value_extract(a, low, a.width / 2),
                      value_extract(b, low, b.width / 2), is_signed);
}

/* An unsigned one by a signed one. */
static struct value multiply_bytes(struct value a, struct value b, unsigned low)
{
    return value_apply(LABEL_MULTIPLY, value_resize(value_extract(a, low, 8), 32, false),
                       value_resize(value_extract(b, low, 8), 32, true));
}

static struct value negative_of(struct value a)
{
    return value_apply(LABEL_SUBTRACT, value_constant(0, a.width), a);
}

static struct value sum_differences(struct value a, struct value b)
{
    struct value sum = value_constant(0, 16);
    for (unsigned low = 0; low < a.width; low += 8) {
        struct value x = value_extract(a, low, 8), y = value_extract(b, low, 8);
        struct value distance =
            value_select(value_apply(LABEL_BELOW, x, y), value_apply(LABEL_SUBTRACT, y, x),
                         value_apply(LABEL_SUBTRACT, x, y));
        sum = value_apply(LABEL_ADD, sum, value_resize(distance, 16, false));
    }
    return value_resize(sum, a.width, false);
}

static struct value compute(unsigned kind, struct value a, struct value b, uint8_t constant)
{
    bool is_signed = kind == LANE_LEAST_SIGNED || kind == LANE_GREATEST_SIGNED ||
                     kind == LANE_ADD_SATURATED_SIGNED || kind == LANE_SUBTRACT_SATURATED_SIGNED ||
                     kind == LANE_MULTIPLY_HALVES_SIGNED;
    switch (kind) {
    case LABEL_EQUAL:
        return mask_of(value_apply(LABEL_EQUAL, a, b), a.width);
    case LANE_AND_NOT:
        return value_apply(LABEL_AND, value_not(a), b);
    case LANE_GREATER:
        return mask_of(value_apply(LABEL_LESS, b, a), a.width);
    case LANE_LEAST:
    case LANE_LEAST_SIGNED:
        return value_select(value_apply(is_signed ? LABEL_LESS : LABEL_BELOW, a, b), a, b);
    case LANE_GREATEST:
    case LANE_GREATEST_SIGNED:
        return value_select(value_apply(is_signed ? LABEL_LESS : LABEL_BELOW, a, b), b, a);
    case LANE_ADD_SATURATED:
    case LANE_ADD_SATURATED_SIGNED:
        return saturate(apply_wide(LABEL_ADD, a, b, is_signed), a.width, is_signed);
    case LANE_SUBTRACT_SATURATED:
    case LANE_SUBTRACT_SATURATED_SIGNED:
        return saturate(apply_wide(LABEL_SUBTRACT, a, b, is_signed), a.width, is_signed);
    case LANE_AVERAGE:
        return value_extract(value_with(LABEL_ADD, apply_wide(LABEL_ADD, a, b, false), 1), 1,
                             a.width);
    case LANE_ABSOLUTE:
        return value_select(value_sign(b), negative_of(b), b);
    case LANE_MULTIPLY_HALVES:
    case LANE_MULTIPLY_HALVES_SIGNED:
        return multiply_halves(a, b, 0, is_signed);
    case LANE_MULTIPLY_ADD:
        return value_apply(LABEL_ADD, multiply_halves(a, b, 0, true),
                           multiply_halves(a, b, a.width / 2, true));
    case LANE_MULTIPLY_ADD_BYTES:
        return saturate(value_apply(LABEL_ADD, multiply_bytes(a, b, 0), multiply_bytes(a, b, 8)),
                        16, true);
    case LANE_GIVE_SIGN:
        return value_select(value_with(LABEL_EQUAL, b, 0), value_constant(0, a.width),
                            value_select(value_sign(b), negative_of(a), a));
    case LANE_SUM_DIFFERENCES:
        return sum_differences(a, b);
    default:
        return kind < LABEL_FLOAT_ADD ? value_apply(kind, a, b)
                                      : reals_compute(kind, a, b, constant);
    }
}

/* Logic has no lanes of its own, so it takes those that its operands were made in. */
static unsigned natural_lane(const struct vector *a, const struct vector *b)
{
    unsigned bytes = 0;
    for (unsigned at = 0; at < VECTOR_SIZE; at++)
        bytes |= (a->cells[at] | b->cells[at]) % 8;
    return bytes ? 2U << (31 - __builtin_clz(bytes)) : 1;
}

/* The last operand that is no immediate. */
static unsigned last_source(const struct step *step)
{
    return step->count - 1 - (step->operands[step->count - 1].kind == OPERAND_CONSTANT);
}

/* Any count past the width does the same. */
static struct value common_count(const struct step *step, const struct vector *counts)
{
    unsigned width = 8 * step->lane;
    struct value count = step->operands[2].kind == OPERAND_CONSTANT
                             ? value_constant(step->constant, 64)
                             : vector_lane(counts, 0, sizeof(uint64_t));
    return value_select(value_with(LABEL_BELOW, count, width), value_extract(count, 0, width),
                        value_constant(width, width));
}

void follow_lanes(struct frame *frame)
{
    const struct step *step = frame->step;
    struct vector a, b;
    label_cell result[VECTOR_SIZE] = {0};
    vector_get(frame, 1, &a);
    vector_get(frame, last_source(step), &b);
    unsigned size = step->lane ?: natural_lane(&a, &b);
    struct value count = {0};
    if (step->variant >= LABEL_SHIFT_LEFT && step->variant <= LABEL_SHIFT_RIGHT_SIGNED)
        count = common_count(step, &b);
    for (unsigned at = 0; at < step->operands[0].size; at += size)
        if (count.label || has_label(&a, at, size) || has_label(&b, at, size))
            value_to_cells(compute(step->variant & ~LANE_OWN_COUNT, vector_lane(&a, at, size),
                                   count.width ? count : vector_lane(&b, at, size), step->constant),
                           result + at);
    operand_put_cells(frame, 0, result);
}

void follow_scalar(struct frame *frame)
{
    const struct step *step = frame->step;
    struct vector a, b;
    vector_get(frame, 1, &a);
    vector_get(frame, 2, &b);
    value_to_cells(reals_compute(step->variant, vector_lane(&a, 0, step->lane),
                                 vector_lane(&b, 0, step->lane), step->constant),
                   a.cells);
    operand_put_cells(frame, 0, a.cells);
}

void follow_pairs(struct frame *frame)
{
    unsigned size = frame->step->lane;
    struct vector sources[2];
    label_cell result[VECTOR_SIZE];
    vector_get(frame, 1, &sources[0]);
    vector_get(frame, 2, &sources[1]);
    for (unsigned at = 0; at < frame->step->operands[0].size; at += size) {
        const struct vector *source = &sources[at % HALF / (HALF / 2)];
        unsigned pair = at / HALF * HALF + at % (HALF / 2) * 2;
        value_to_cells(value_apply(frame->step->variant, vector_lane(source, pair, size),
                                   vector_lane(source, pair + size, size)),
                       result + at);
    }
    operand_put_cells(frame, 0, result);
}

/* Bits of a constant factor that are 0 cost no nodes. */
static void multiply_carryless(struct value a, struct value b, label_cell *result)
{
    struct value low = value_constant(0, 64), high = low;
    for (unsigned bit = 0; bit < 64; bit++) {
        struct value is_set = value_extract(b, bit, 1);
        if (!is_set.label && !is_set.bits)
            continue;
        struct value term = value_select(is_set, a, value_constant(0, 64));
        low = value_apply(LABEL_XOR, low, value_with(LABEL_SHIFT_LEFT, term, bit));
        if (bit)
            high = value_apply(LABEL_XOR, high, value_with(LABEL_SHIFT_RIGHT, term, 64 - bit));
    }
    value_to_cells(low, result);
    value_to_cells(high, result + sizeof(uint64_t));
}

void follow_carryless(struct frame *frame)
{
    const unsigned size = sizeof(uint64_t), choice = frame->step->constant;
    struct vector first, second;
    label_cell result[VECTOR_SIZE];
    vector_get(frame, 1, &first);
    vector_get(frame, 2, &second);
    for (unsigned at = 0; at < frame->step->operands[0].size; at += HALF) {
        struct value a = vector_lane(&first, at + (choice & 1) * size, size);
        struct value b = vector_lane(&second, at + (choice >> 4 & 1) * size, size);
        multiply_carryless(a.label ? a : b, a.label ? b : a, result + at);
    }
    operand_put_cells(frame, 0, result);
}

void follow_pack(struct frame *frame)
{
    const struct step *step = frame->step;
    struct vector sources[2];
    label_cell result[VECTOR_SIZE];
    vector_get(frame, 1, &sources[0]);
    vector_get(frame, 2, &sources[1]);
    for (unsigned at = 0; at < step->operands[0].size; at += step->lane / 2) {
        struct value wide = vector_lane(&sources[at % HALF / (HALF / 2)],
                                        at / HALF * HALF + at % (HALF / 2) * 2, step->lane);
        value_to_cells(saturate(wide, wide.width / 2, step->variant), result + at);
    }
    operand_put_cells(frame, 0, result);
}

void follow_widen_signed(struct frame *frame)
{
    const struct step *step = frame->step;
    struct vector a;
    label_cell result[VECTOR_SIZE];
    vector_get(frame, 1, &a);
    for (unsigned at = 0; at < step->operands[0].size; at += step->lane) {
        struct value narrow = vector_lane(&a, at / step->lane * step->variant, step->variant);
        value_to_cells(value_resize(narrow, 8 * step->lane, true), result + at);
    }
    operand_put_cells(frame, 0, result);
}

/* The lane that `index` names, of those in the `span` bytes at `start`. */
static struct value pick_lane(const struct vector *data, unsigned start, unsigned span,
                              unsigned size, struct value index)
{
    index = value_resize(value_with(LABEL_AND, index, span / size - 1), 64, false);
    if (!index.label)
        return vector_lane(data, start + index.bits * size, size);
    if (!has_label(data, start, span))
        return tables_index(data->bytes + start, span, value_with(LABEL_MULTIPLY, index, size),
                            size);
    struct value picked = vector_lane(data, start, size);
    for (unsigned at = size; at < span; at += size)
        picked = value_select(value_with(LABEL_EQUAL, index, at / size),
                              vector_lane(data, start + at, size), picked);
    return picked;
}

/* pshufb, and vpermd, whose indexes come first. */
void follow_permute(struct frame *frame)
{
    unsigned size = frame->step->lane, span = size == 1 ? HALF : VECTOR_SIZE;
    struct vector data, indexes;
    label_cell result[VECTOR_SIZE];
    vector_get(frame, size == 1 ? 1 : 2, &data);
    vector_get(frame, size == 1 ? 2 : 1, &indexes);
    for (unsigned at = 0; at < frame->step->operands[0].size; at += size) {
        struct value index = vector_lane(&indexes, at, size);
        struct value picked = pick_lane(&data, at / span * span, span, size, index);
        if (size == 1)
            picked = value_select(value_sign(index), value_constant(0, 8), picked);
        value_to_cells(picked, result + at);
    }
    operand_put_cells(frame, 0, result);
}

void follow_blend(struct frame *frame)
{
    unsigned size = frame->step->lane;
    struct vector a, b, mask;
    label_cell result[VECTOR_SIZE];
    vector_get(frame, 1, &a);
    vector_get(frame, 2, &b);
    vector_get(frame, 3, &mask);
    for (unsigned at = 0; at < frame->step->operands[0].size; at += size)
        value_to_cells(value_select(value_sign(vector_lane(&mask, at, size)),
                                    vector_lane(&b, at, size), vector_lane(&a, at, size)),
                       result + at);
    operand_put_cells(frame, 0, result);
}

void follow_signs(struct frame *frame)
{
    unsigned size = frame->step->lane;
    struct vector a;
    vector_get(frame, 1, &a);
    struct value signs = value_sign(vector_lane(&a, size - 1, 1));
    for (unsigned at = size; at < frame->step->operands[1].size; at += size)
        signs = value_concat(value_sign(vector_lane(&a, at + size - 1, 1)), signs);
    operand_put(frame, 0, value_resize(signs, operand_width(frame, 0), false));
}

void follow_test_vectors(struct frame *frame)
{
    struct vector a, b;
    struct value none_common = value_constant(1, 1), none_other = none_common;
    vector_get(frame, 0, &a);
    vector_get(frame, 1, &b);
    unsigned size = natural_lane(&a, &b);
    for (unsigned at = 0; at < frame->step->operands[0].size; at += size) {
        struct value x = vector_lane(&a, at, size), y = vector_lane(&b, at, size);
        none_common = value_apply(LABEL_AND, none_common,
                                  value_with(LABEL_EQUAL, value_apply(LABEL_AND, x, y), 0));
        none_other = value_apply(LABEL_AND, none_other,
                                 value_with(LABEL_EQUAL, compute(LANE_AND_NOT, x, y, 0), 0));
    }
    flags_clear(frame->head);
    flags_give(frame, FLAG_ZERO, none_common);
    flags_give(frame, FLAG_CARRY, none_other);
}
