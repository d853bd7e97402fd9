/* The x87 stack. Loads, stores and comparisons are exact. Arithmetic is that of doubles, so its
 * label is lost where the 11 further bits make a difference. */
#include "arch/x86_64/labels/frame.h"

enum {
    TOP_SHIFT = 11,
    ROUNDING_SHIFT = 10,
    EXPONENT_MASK = 0x7fff,
    SIGN_BIT = 0x8000,
    REBIAS = 16383 - 1023,
    DOUBLE_EXPONENT_MASK = 0x7ff,
    DOUBLE_DIGITS = 52,
    EXTRA_DIGITS = 11,
};

static uint16_t status_word(void)
{
    uint16_t status;
    __asm__ volatile("fnstsw %0" : "=a"(status));
    return status;
}

static unsigned physical(int index)
{
    return (unsigned)((status_word() >> TOP_SHIFT) + index) % X87_COUNT;
}

static bool is_labelled(const struct x87_value *value)
{
    return value->fraction.label || value->top.label || value->real.label;
}

static struct x87_value from_bytes(const struct vector *vector)
{
    return (struct x87_value){vector_lane(vector, 0, 8), vector_lane(vector, 8, 2)};
}

static struct x87_value get(struct thread_head *head, unsigned index)
{
    const struct registers *labels = head->labels.state;
    if (labels->x87_labelled >> physical((int)index) & 1)
        return labels->x87[physical((int)index)];
    struct vector vector = {0};
    struct operand operand = {.kind = OPERAND_VECTOR, .base = index, .modifier = MODIFIER_X87};
    machine_read_operand(&head->cpu, &operand, vector.bytes, X87_SIZE);
    return from_bytes(&vector);
}

/* -1 is the register that a push fills. */
static void put(struct thread_head *head, int index, struct x87_value value)
{
    struct registers *labels = head->labels.state;
    unsigned number = physical(index);
    labels->x87[number] = value;
    labels->x87_labelled = (labels->x87_labelled & ~(1U << number)) | is_labelled(&value) << number;
    flags_settle(head);
}

/* What is too small for a normal double is taken as 0. */
static struct value real_of(struct x87_value value)
{
    if (value.real.width)
        return value.real;
    struct value exponent = value_with(LABEL_AND, value.top, EXPONENT_MASK);
    struct value rebiased = value_extract(value_with(LABEL_SUBTRACT, exponent, REBIAS), 0, 11);
    struct value digits = value_extract(value.fraction, EXTRA_DIGITS, DOUBLE_DIGITS);
    struct value odd = value_extract(value.fraction, EXTRA_DIGITS, 1);
    struct value rest = value_resize(value_extract(value.fraction, 0, EXTRA_DIGITS), 63, false);
    struct value carry =
        value_with(LABEL_SHIFT_RIGHT,
                   value_apply(LABEL_ADD, value_with(LABEL_ADD, rest, label_mask(EXTRA_DIGITS - 1)),
                               value_resize(odd, 63, false)),
                   EXTRA_DIGITS);
    struct value size = value_apply(LABEL_ADD, value_concat(rebiased, digits), carry);
    struct value huge = value_concat(value_constant(DOUBLE_EXPONENT_MASK, 11),
                                     value_select(value_with(LABEL_EQUAL, exponent, EXPONENT_MASK),
                                                  digits, value_constant(0, DOUBLE_DIGITS)));
    size =
        value_select(value_with(LABEL_BELOW, exponent, REBIAS + DOUBLE_EXPONENT_MASK), size, huge);
    size = value_select(value_with(LABEL_BELOW, exponent, REBIAS + 1), value_constant(0, 63), size);
    return value_concat(value_sign(value.top), size);
}

/* So is a double that is not normal. */
static struct x87_value with_bits(struct x87_value value)
{
    if (value.fraction.width)
        return value;
    struct value exponent = value_resize(value_extract(value.real, DOUBLE_DIGITS, 11), 15, false);
    struct value is_zero = value_with(LABEL_EQUAL, exponent, 0);
    struct value fraction = value_with(
        LABEL_OR, value_with(LABEL_SHIFT_LEFT, value.real, EXTRA_DIGITS), UINT64_C(1) << 63);
    exponent =
        value_select(value_with(LABEL_EQUAL, exponent, DOUBLE_EXPONENT_MASK),
                     value_constant(EXPONENT_MASK, 15), value_with(LABEL_ADD, exponent, REBIAS));
    value.fraction = value_select(is_zero, value_constant(0, 64), fraction);
    value.top = value_concat(value_sign(value.real),
                             value_select(is_zero, value_constant(0, 15), exponent));
    return value;
}

static struct x87_value read_operand(struct frame *frame, unsigned index)
{
    const struct operand *operand = &frame->step->operands[index];
    if (operand->kind != OPERAND_MEMORY)
        return get(frame->head, operand->base);
    if (operand->size == X87_SIZE) {
        struct vector vector;
        vector_get(frame, index, &vector);
        return from_bytes(&vector);
    }
    enum label_op op =
        frame->step->traits & STEP_INTEGER ? LABEL_FLOAT_FROM_SIGNED : LABEL_FLOAT_CONVERT;
    return (struct x87_value){.real = value_convert(op, operand_get(frame, index), 64)};
}

static void store(struct frame *frame, unsigned index, struct x87_value value)
{
    const struct operand *operand = &frame->step->operands[index];
    if (operand->kind != OPERAND_MEMORY) {
        put(frame->head, operand->base, value);
    } else if (operand->size == X87_SIZE) {
        label_cell cells[X87_SIZE];
        value = with_bits(value);
        value_to_cells(value.fraction, cells);
        value_to_cells(value.top, cells + sizeof(uint64_t));
        operand_put_cells(frame, index, cells);
    } else if (frame->step->traits & STEP_INTEGER) {
        uint16_t control;
        __asm__ volatile("fnstcw %0" : "=m"(control));
        unsigned mode = frame->step->constant ?: control >> ROUNDING_SHIFT & 3;
        operand_put(frame, index,
                    value_convert(LABEL_FLOAT_TO_SIGNED, reals_round(real_of(value), mode),
                                  operand_width(frame, index)));
    } else {
        operand_put(
            frame, index,
            value_convert(LABEL_FLOAT_CONVERT, real_of(value), operand_width(frame, index)));
    }
}

static bool is_double(struct x87_value value)
{
    if (value.real.width || is_labelled(&value))
        return value.real.width;
    struct x87_value again = with_bits((struct x87_value){.real = real_of(value)});
    return again.fraction.bits == value.fraction.bits && again.top.bits == value.top.bits;
}

static struct value both(struct value a, struct value b)
{
    return value_apply(LABEL_AND, a, b);
}

/* That includes the encodings whose leading digit does not fit their exponent. */
static struct value is_no_number(struct x87_value value)
{
    struct value exponent = value_extract(value.top, 0, 15);
    struct value is_nan =
        both(value_with(LABEL_EQUAL, exponent, EXPONENT_MASK),
             value_not(value_with(LABEL_EQUAL, value.fraction, UINT64_C(1) << 63)));
    return value_apply(LABEL_OR, is_nan,
                       both(value_not(value_with(LABEL_EQUAL, exponent, 0)),
                            value_not(value_sign(value.fraction))));
}

static struct value is_zero(struct x87_value value)
{
    return both(value_with(LABEL_EQUAL, value_extract(value.top, 0, 15), 0),
                value_with(LABEL_EQUAL, value.fraction, 0));
}

static struct value is_smaller(struct x87_value a, struct x87_value b)
{
    struct value x = value_extract(a.top, 0, 15), y = value_extract(b.top, 0, 15);
    return value_select(value_apply(LABEL_EQUAL, x, y),
                        value_apply(LABEL_BELOW, a.fraction, b.fraction),
                        value_apply(LABEL_BELOW, x, y));
}

static void compare_bits(struct frame *frame, struct x87_value a, struct x87_value b)
{
    struct value unordered = value_apply(LABEL_OR, is_no_number(a), is_no_number(b));
    struct value equal = value_apply(LABEL_OR, both(is_zero(a), is_zero(b)),
                                     both(value_apply(LABEL_EQUAL, a.top, b.top),
                                          value_apply(LABEL_EQUAL, a.fraction, b.fraction)));
    struct value is_negative = value_sign(a.top);
    struct value less =
        value_select(value_apply(LABEL_XOR, is_negative, value_sign(b.top)), is_negative,
                     value_apply(LABEL_XOR, is_negative, is_smaller(a, b)));
    struct value differs = both(value_not(equal), value_not(unordered));
    flags_set_order(frame, both(differs, less), equal, both(differs, value_not(less)), unordered);
}

static void compare(struct frame *frame, struct x87_value a, struct x87_value b)
{
    if (frame->only_moves)
        flags_forget(frame);
    else if (is_double(a) && is_double(b))
        reals_compare(frame, real_of(a), real_of(b));
    else
        compare_bits(frame, with_bits(a), with_bits(b));
}

static void follow_comparison(struct frame *frame)
{
    /* Some forms name the other operand first. */
    const struct operand *first = frame->step->operands;
    unsigned other = first->kind != OPERAND_MEMORY && first->base == 0;
    frame->labels->x87_outcome.label = 0;
    compare(frame, get(frame->head, 0), read_operand(frame, other));
    if (frame->step->constant)
        put(frame->head, 1, (struct x87_value){0});
}

static void store_status(struct frame *frame)
{
    struct value outcome = frame->labels->x87_outcome;
    uint16_t status = status_word();
    frame->labels->x87_outcome.label = 0;
    flags_settle(frame->head);
    if (outcome.label && outcome.bits == (status & X87_OUTCOME_BITS))
        operand_put(frame, 0, value_with(LABEL_OR, outcome, status & ~X87_OUTCOME_BITS));
    else
        step_forget(frame);
}

static struct x87_value change_sign(struct x87_value value, bool negates)
{
    enum label_op op = negates ? LABEL_XOR : LABEL_AND;
    if (value.top.width)
        value.top = value_with(op, value.top, SIGN_BIT - !negates);
    if (value.real.width)
        value.real = value_with(op, value.real, (UINT64_C(1) << 63) - !negates);
    return value;
}

static struct x87_value choose(struct value condition, struct x87_value a, struct x87_value b)
{
    if (is_double(a) && is_double(b))
        return (struct x87_value){.real = value_select(condition, real_of(a), real_of(b))};
    a = with_bits(a);
    b = with_bits(b);
    return (struct x87_value){value_select(condition, a.fraction, b.fraction),
                              value_select(condition, a.top, b.top)};
}

/* Of an instruction that replaces one of its operands. */
static struct x87_value compute(struct frame *frame, struct x87_value own, struct x87_value other)
{
    const struct step *step = frame->step;
    if (step->variant == X87_NEGATE || step->variant == X87_ABSOLUTE)
        return change_sign(own, step->variant == X87_NEGATE);
    if (step->variant == X87_MOVE_IF)
        return choose(flags_condition(frame, step->constant), other, own);
    if (frame->only_moves || (!is_labelled(&own) && !is_labelled(&other)))
        return (struct x87_value){0};
    struct value a = real_of(own), b = real_of(other);
    bool is_reversed = step->traits & STEP_REVERSED;
    return (struct x87_value){
        .real = reals_compute(step->variant, is_reversed ? b : a, is_reversed ? a : b, 0)};
}

static void give_up(struct frame *frame)
{
    if (frame->labels->x87_labelled && !frame->only_moves)
        events_note_gap(frame->step->mnemonic);
    frame->labels->x87_labelled = 0;
    flags_settle(frame->head);
    step_forget(frame);
}

void follow_x87(struct frame *frame)
{
    const struct step *step = frame->step;
    switch (step->variant) {
    case X87_KEEP:
        step_forget(frame);
        break;
    case X87_OTHER:
        give_up(frame);
        break;
    case X87_LOAD:
        put(frame->head, -1, step->count > 1 ? read_operand(frame, 1) : (struct x87_value){0});
        break;
    case X87_STORE:
        store(frame, 0, get(frame->head, 0));
        break;
    case X87_EXCHANGE: {
        struct x87_value a = read_operand(frame, 0), b = read_operand(frame, 1);
        store(frame, 0, b);
        store(frame, 1, a);
        break;
    }
    case X87_COMPARE:
        follow_comparison(frame);
        break;
    case X87_STORE_STATUS:
        store_status(frame);
        break;
    default:
        store(frame, 0,
              compute(frame, read_operand(frame, 0), read_operand(frame, step->count - 1)));
    }
    if (step->traits & STEP_POPS)
        put(frame->head, 0, (struct x87_value){0});
}

uint64_t x87_top(struct thread_head *head)
{
    return real_of(get(head, 0)).bits;
}

void x87_label_top(struct thread_head *head, struct value real)
{
    put(head, 0, (struct x87_value){.real = real});
}
