/* Arithmetic on general registers, and what depends on a condition. */
#include "arch/x86_64/labels/frame.h"

void follow_address(struct frame *frame)
{
    operand_put(frame, 0, value_resize(operand_address(frame, 1), operand_width(frame, 0), false));
}

static struct value spread_sign(struct value a)
{
    return value_with(LABEL_SHIFT_RIGHT_SIGNED, a, a.width - 1);
}

void follow_spread_sign(struct frame *frame)
{
    operand_put(frame, 0, spread_sign(operand_get(frame, 1)));
}

void follow_arithmetic(struct frame *frame)
{
    enum label_op op = frame->step->variant;
    struct value a = operand_get(frame, 0), b = operand_get(frame, 1);
    bool is_logic = op != LABEL_ADD && op != LABEL_SUBTRACT;
    if (!is_logic)
        flags_set(frame, op, a, b);
    if (!is_logic && !(frame->step->operands[0].use & USE_WRITTEN))
        return;
    struct value result = value_apply(op, a, b);
    if (is_logic)
        flags_set_result(frame, result);
    operand_put(frame, 0, result);
}

/* As for the upper halves of two numbers, of which the lower have given `carry`. */
static struct value is_less_with(enum label_op op, struct value a, struct value b,
                                 struct value carry)
{
    return value_apply(LABEL_OR, value_apply(op, a, b),
                       value_apply(LABEL_AND, value_apply(LABEL_EQUAL, a, b), carry));
}

void follow_with_carry(struct frame *frame)
{
    enum label_op op = frame->step->variant;
    struct value a = operand_get(frame, 0), b = operand_get(frame, 1);
    struct value carry = flags_condition(frame, CONDITION_BELOW);
    struct value result = value_apply(op, a, b);
    if (!result.label)
        result = value_select(carry, value_with(op, result, 1), result);
    else
        result = value_apply(op, result, value_resize(carry, a.width, false));
    operand_put(frame, 0, result);
    if (!frame->step->flags_written)
        return;
    flags_set_result(frame, result);
    struct value other = value_apply(LABEL_XOR, b, op == LABEL_ADD ? result : a);
    flags_give(frame, FLAG_OVERFLOW,
               value_sign(value_apply(LABEL_AND, value_apply(LABEL_XOR, a, result), other)));
    if (op == LABEL_ADD) {
        flags_give(frame, FLAG_CARRY, is_less_with(LABEL_BELOW, result, a, carry));
    } else {
        flags_give(frame, FLAG_CARRY, is_less_with(LABEL_BELOW, a, b, carry));
        flags_give(frame, FLAG_LESS, is_less_with(LABEL_LESS, a, b, carry));
    }
}

void follow_count(struct frame *frame)
{
    struct value a = operand_get(frame, 0), one = value_constant(1, a.width);
    operand_put(frame, 0, value_apply(frame->step->variant, a, one));
    if (!frame->step->flags_written)
        return;
    struct value carry = flags_condition(frame, CONDITION_BELOW);
    flags_set(frame, frame->step->variant, a, one);
    flags_give(frame, FLAG_CARRY, carry);
}

void follow_negate(struct frame *frame)
{
    struct value a = operand_get(frame, 0), zero = value_constant(0, a.width);
    flags_set(frame, LABEL_SUBTRACT, zero, a);
    operand_put(frame, 0, value_apply(LABEL_SUBTRACT, zero, a));
}

void follow_invert(struct frame *frame)
{
    operand_put(frame, 0, value_not(operand_get(frame, 0)));
}

static void set_product_flags(struct frame *frame, enum label_op high_op, struct value a,
                              struct value b)
{
    if (!frame->step->flags_written)
        return;
    struct value needless = high_op == LABEL_MULTIPLY_HIGH
                                ? value_constant(0, a.width)
                                : spread_sign(value_apply(LABEL_MULTIPLY, a, b));
    struct value overflows =
        value_not(value_apply(LABEL_EQUAL, value_apply(high_op, a, b), needless));
    flags_forget(frame);
    flags_give(frame, FLAG_CARRY, overflows);
    flags_give(frame, FLAG_OVERFLOW, overflows);
}

void follow_multiply(struct frame *frame)
{
    unsigned last = frame->step->count - 1;
    struct value a = operand_get(frame, last - 1), b = operand_get(frame, last);
    set_product_flags(frame, LABEL_MULTIPLY_HIGH_SIGNED, a, b);
    operand_put(frame, 0, value_apply(LABEL_MULTIPLY, a, b));
}

/* The other operands are rax and rdx; or al and ax. */
void follow_multiply_wide(struct frame *frame)
{
    struct value a = operand_get(frame, 1), b = operand_get(frame, 0);
    struct value low = value_apply(LABEL_MULTIPLY, a, b);
    struct value high = value_apply(frame->step->variant, a, b);
    set_product_flags(frame, frame->step->variant, a, b);
    operand_put(frame, 1, low);
    operand_put(frame, 2, a.width == 8 ? value_concat(high, low) : high);
}

void follow_multiply_flagless(struct frame *frame)
{
    struct value a = operand_get(frame, 3), b = operand_get(frame, 2);
    operand_put(frame, 1, value_apply(LABEL_MULTIPLY, a, b));
    operand_put(frame, 0, value_apply(LABEL_MULTIPLY_HIGH, a, b));
}

/* The other operands are rax and rdx; or ax. Compilers mostly extend the dividend into its upper
 * half, and the division then needs only one width. */
void follow_divide(struct frame *frame)
{
    enum label_op op = frame->step->variant;
    bool is_signed = op == LABEL_DIVIDE_SIGNED;
    struct value divisor = operand_get(frame, 0), dividend = operand_get(frame, 1);
    unsigned width = divisor.width;
    events_note(LABEL_EVENT_DIVISOR, frame->head->cpu.pc, divisor, 0);
    if (width > 8) {
        struct value high = operand_get(frame, 2);
        struct value extension = is_signed ? spread_sign(dividend) : value_constant(0, width);
        bool is_extension =
            high.bits == extension.bits && (width == 64 || high.label == extension.label);
        if (!is_extension && width == 64) {
            step_give_up(frame);
            return;
        }
        if (!is_extension)
            dividend = value_concat(high, dividend);
    }
    divisor = value_resize(divisor, dividend.width, is_signed);
    struct value quotient = value_extract(value_apply(op, dividend, divisor), 0, width);
    struct value remainder = value_extract(
        value_apply(is_signed ? LABEL_REMAINDER_SIGNED : LABEL_REMAINDER, dividend, divisor), 0,
        width);
    flags_forget(frame);
    operand_put(frame, 1, width == 8 ? value_concat(remainder, quotient) : quotient);
    if (width > 8)
        operand_put(frame, 2, remainder);
}

void follow_exchange_add(struct frame *frame)
{
    struct value a = operand_get(frame, 0), b = operand_get(frame, 1);
    flags_set(frame, LABEL_ADD, a, b);
    operand_put(frame, 1, a);
    operand_put(frame, 0, value_apply(LABEL_ADD, a, b));
}

void follow_compare_exchange(struct frame *frame)
{
    struct value found = operand_get(frame, 0), wanted = operand_get(frame, 1);
    struct value expected = operand_get(frame, 2);
    struct value is_equal = value_apply(LABEL_EQUAL, expected, found);
    flags_set(frame, LABEL_SUBTRACT, expected, found);
    operand_put(frame, 0, value_select(is_equal, wanted, found));
    operand_put(frame, 2, found);
}

void follow_set(struct frame *frame)
{
    operand_put(frame, 0, value_resize(flags_condition(frame, frame->step->variant), 8, false));
}

void follow_move_if(struct frame *frame)
{
    struct value condition = flags_condition(frame, frame->step->variant);
    operand_put(frame, 0, value_select(condition, operand_get(frame, 1), operand_get(frame, 0)));
}

void follow_branch(struct frame *frame)
{
    struct value is_taken =
        frame->step->variant == CONDITION_RCX_ZERO
            ? value_with(LABEL_EQUAL, machine_register_value(frame->head, X86_RCX), 0)
            : flags_condition(frame, frame->step->variant);
    events_note(LABEL_EVENT_BRANCH, frame->head->cpu.pc, is_taken, 0);
}

void follow_jump(struct frame *frame)
{
    if (operand_width(frame, 0) == 8 * CPU_WORD_SIZE)
        events_note(LABEL_EVENT_TARGET, frame->head->cpu.pc,
                    value_resize(operand_get(frame, 0), 64, false), 0);
}
