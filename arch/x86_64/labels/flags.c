/* The condition flags. A comparison and the branch after it become one comparison of the operands.
 */
#include "arch/x86_64/labels/frame.h"

static const uint16_t cpu_bits[] = {[FLAG_CARRY] = 1 << 0,
                                    [FLAG_PARITY] = 1 << 2,
                                    [FLAG_ZERO] = 1 << 6,
                                    [FLAG_SIGN] = 1 << 7,
                                    [FLAG_OVERFLOW] = 1 << 11};

enum {
    SINGLE_FLAGS = (1 << COUNT_OF(cpu_bits)) - 1,
    OF_LESS = 1 << FLAG_SIGN | 1 << FLAG_OVERFLOW,
    OF_NOT_ABOVE = 1 << FLAG_CARRY | 1 << FLAG_ZERO,
};

void flags_settle(struct thread_head *head)
{
    const struct registers *labels = head->labels.state;
    head->labels.registers &= ~STEP_STATUS_BIT;
    if (head->labels.has_flags || labels->x87_labelled || labels->x87_outcome.label)
        head->labels.registers |= STEP_STATUS_BIT;
}

void flags_clear(struct thread_head *head)
{
    struct registers *labels = head->labels.state;
    labels->flags.op = labels->flags.given = 0;
    head->labels.has_flags = false;
    flags_settle(head);
}

void flags_give(struct frame *frame, enum flag flag, struct value bit)
{
    struct flags *flags = &frame->labels->flags;
    if (!frame->step->flags_written)
        return;
    if (1 << flag & OF_LESS)
        flags->given &= ~(1 << FLAG_LESS);
    if (1 << flag & OF_NOT_ABOVE)
        flags->given &= ~(1 << FLAG_NOT_ABOVE);
    flags->given |= 1 << flag;
    flags->own[flag] = bit;
    frame->head->labels.has_flags |= bit.label != 0;
    flags_settle(frame->head);
}

void flags_forget(struct frame *frame)
{
    unsigned written = 0;
    if (!frame->step->flags_written)
        return;
    for (enum flag flag = 0; flag < COUNT_OF(cpu_bits); flag++)
        written |= (frame->step->flags_written & cpu_bits[flag] ? 1U : 0) << flag;
    if (written == SINGLE_FLAGS || !frame->head->labels.has_flags) {
        flags_clear(frame->head);
        return;
    }
    for (enum flag flag = 0; flag < COUNT_OF(cpu_bits); flag++)
        if (written >> flag & 1)
            flags_give(frame, flag, (struct value){0});
}

void flags_set(struct frame *frame, enum label_op op, struct value a, struct value b)
{
    struct flags *flags = &frame->labels->flags;
    if (!frame->step->flags_written)
        return;
    flags->op = op;
    flags->given = 0;
    flags->a = a;
    flags->b = b;
    frame->head->labels.has_flags = a.label || b.label;
    flags_settle(frame->head);
}

void flags_set_result(struct frame *frame, struct value result)
{
    flags_set(frame, LABEL_SUBTRACT, result, value_constant(0, result.width));
}

/* sahf has these in ah where the flags register has them. */
void follow_set_flags(struct frame *frame)
{
    struct value ah = value_extract(machine_register_value(frame->head, X86_RAX), 8, 8);
    flags_forget(frame);
    for (enum flag flag = FLAG_CARRY; flag <= FLAG_SIGN; flag++)
        flags_give(frame, flag, value_extract(ah, __builtin_ctz(cpu_bits[flag]), 1));
}

static struct value status_if(struct value condition, uint16_t bits, struct value otherwise)
{
    return value_select(condition, value_constant(bits, 16), otherwise);
}

void flags_set_order(struct frame *frame, struct value less, struct value equal,
                     struct value greater, struct value unordered)
{
    if (frame->step->traits & STEP_TO_STATUS) {
        struct value ordered =
            status_if(equal, cpu_bits[FLAG_ZERO] << 8,
                      status_if(less, cpu_bits[FLAG_CARRY] << 8, value_constant(0, 16)));
        frame->labels->x87_outcome = status_if(unordered, X87_OUTCOME_BITS, ordered);
        flags_settle(frame->head);
        return;
    }
    flags_clear(frame->head);
    flags_give(frame, FLAG_PARITY, unordered);
    flags_give(frame, FLAG_ZERO, value_apply(LABEL_OR, equal, unordered));
    flags_give(frame, FLAG_CARRY, value_apply(LABEL_OR, less, unordered));
    flags_give(frame, FLAG_NOT_ABOVE, value_not(greater));
}

static struct value parity_of(struct value result)
{
    struct value folded = value_extract(result, 0, 8);
    for (unsigned half = 4; half; half /= 2)
        folded = value_apply(LABEL_XOR, value_extract(folded, 0, half),
                             value_extract(folded, half, half));
    return value_not(folded);
}

static struct value derive(const struct flags *flags, enum flag flag)
{
    bool adds = flags->op == LABEL_ADD;
    if (!adds && flag == FLAG_ZERO)
        return value_apply(LABEL_EQUAL, flags->a, flags->b);
    if (!adds && flag == FLAG_CARRY)
        return value_apply(LABEL_BELOW, flags->a, flags->b);
    struct value result = value_apply(flags->op, flags->a, flags->b);
    switch (flag) {
    case FLAG_CARRY:
        return value_apply(LABEL_BELOW, result, flags->a);
    case FLAG_PARITY:
        return parity_of(result);
    case FLAG_ZERO:
        return value_with(LABEL_EQUAL, result, 0);
    case FLAG_SIGN:
        return value_with(LABEL_LESS, result, 0);
    default:
        return value_sign(value_apply(LABEL_AND, value_apply(LABEL_XOR, flags->a, result),
                                      value_apply(LABEL_XOR, flags->b, adds ? result : flags->a)));
    }
}

/* Whether these flags are all as a comparison has left them. */
static bool are_of_comparison(const struct flags *flags, unsigned wanted)
{
    return flags->op == LABEL_SUBTRACT && !(flags->given & wanted);
}

static struct value flag_value(const struct frame *frame, enum flag flag)
{
    const struct flags *flags = &frame->labels->flags;
    bool is_given = flags->given >> flag & 1;
    if (is_given && flags->own[flag].width)
        return flags->own[flag];
    if (flag == FLAG_LESS && are_of_comparison(flags, OF_LESS))
        return value_apply(LABEL_LESS, flags->a, flags->b);
    if (flag == FLAG_LESS)
        return value_apply(LABEL_XOR, flag_value(frame, FLAG_SIGN),
                           flag_value(frame, FLAG_OVERFLOW));
    if (flag == FLAG_NOT_ABOVE && are_of_comparison(flags, OF_NOT_ABOVE))
        return value_not(value_apply(LABEL_BELOW, flags->b, flags->a));
    if (flag == FLAG_NOT_ABOVE)
        return value_apply(LABEL_OR, flag_value(frame, FLAG_CARRY), flag_value(frame, FLAG_ZERO));
    if (is_given || !flags->op)
        return value_constant(!!(frame->head->cpu.flags & cpu_bits[flag]), 1);
    return derive(flags, flag);
}

static struct value plain_condition(const struct frame *frame, unsigned condition)
{
    static const uint8_t tested[] = {FLAG_OVERFLOW, FLAG_CARRY,  FLAG_ZERO, FLAG_NOT_ABOVE,
                                     FLAG_SIGN,     FLAG_PARITY, FLAG_LESS};
    const struct flags *flags = &frame->labels->flags;
    if (condition != CONDITION_LESS_OR_EQUAL)
        return flag_value(frame, tested[condition / 2]);
    if (are_of_comparison(flags, OF_LESS | 1 << FLAG_ZERO))
        return value_not(value_apply(LABEL_LESS, flags->b, flags->a));
    return value_apply(LABEL_OR, flag_value(frame, FLAG_LESS), flag_value(frame, FLAG_ZERO));
}

struct value flags_condition(struct frame *frame, unsigned condition)
{
    struct value real = value_constant(machine_condition_holds(&frame->head->cpu, condition), 1);
    if (!frame->head->labels.has_flags)
        return real;
    struct value found = plain_condition(frame, condition & ~1U);
    if (condition & 1)
        found = value_not(found);
    return found.bits == real.bits ? found : real;
}
