/* pcmpistri on bytes, which the C library's searches use. A stripped static program has no symbols
 * by which to know those. The modes are those of the Intel SDM, volume 2, section 4.1. */
#include "arch/x86_64/labels/frame.h"

enum {
    MODE_WORDS = 1 << 0,
    MODE_SIGNED = 1 << 1,
    MODE_AGGREGATION_SHIFT = 2,
    MODE_NEGATES = 1 << 4,
    MODE_ONLY_VALID = 1 << 5,
    MODE_LAST = 1 << 6,
};

enum aggregation {
    EQUAL_ANY,
    RANGES,
    EQUAL_EACH,
    EQUAL_ORDERED,
};

struct text {
    struct value bytes[HALF];
    struct value valid[HALF]; /* it comes before the first NUL */
};

static struct value both(struct value a, struct value b)
{
    return value_apply(LABEL_AND, a, b);
}

static struct value either(struct value a, struct value b)
{
    return value_apply(LABEL_OR, a, b);
}

static void read_text(struct frame *frame, unsigned index, struct text *text)
{
    struct vector vector;
    struct value valid = value_constant(1, 1);
    vector_get(frame, index, &vector);
    for (unsigned i = 0; i < HALF; i++) {
        text->bytes[i] = vector_lane(&vector, i, 1);
        text->valid[i] = valid = both(valid, value_not(value_with(LABEL_EQUAL, text->bytes[i], 0)));
    }
}

static struct value matches(const struct text *a, unsigned i, const struct text *b, unsigned k)
{
    return both(both(a->valid[i], b->valid[k]), value_apply(LABEL_EQUAL, a->bytes[i], b->bytes[k]));
}

static struct value aggregate(unsigned mode, const struct text *a, const struct text *b,
                              unsigned at)
{
    enum label_op less = mode & MODE_SIGNED ? LABEL_LESS : LABEL_BELOW;
    struct value result = value_constant(0, 1);
    switch (mode >> MODE_AGGREGATION_SHIFT & 3) {
    case EQUAL_ANY:
        for (unsigned i = 0; i < HALF; i++)
            result = either(result, matches(a, i, b, at));
        return result;
    case RANGES:
        for (unsigned i = 0; i < HALF; i += 2) {
            struct value is_outside = either(value_apply(less, b->bytes[at], a->bytes[i]),
                                             value_apply(less, a->bytes[i + 1], b->bytes[at]));
            result = either(result, both(a->valid[i + 1], value_not(is_outside)));
        }
        return both(result, b->valid[at]);
    case EQUAL_EACH:
        return either(matches(a, at, b, at), value_not(either(a->valid[at], b->valid[at])));
    default:
        result = value_constant(1, 1);
        for (unsigned i = 0; at + i < HALF; i++)
            result = both(result, either(value_not(a->valid[i]), matches(a, i, b, at + i)));
        return result;
    }
}

void follow_search_text(struct frame *frame)
{
    unsigned mode = frame->step->operands[2].constant;
    if (mode & MODE_WORDS) {
        step_give_up(frame);
        return;
    }
    struct text a, b;
    struct value index = value_constant(HALF, 32), any = value_constant(0, 1);
    read_text(frame, 0, &a);
    read_text(frame, 1, &b);
    flags_clear(frame->head);
    for (unsigned i = 0; i < HALF; i++) {
        unsigned at = mode & MODE_LAST ? i : HALF - 1 - i;
        struct value is_hit = aggregate(mode, &a, &b, at);
        if (mode & MODE_NEGATES)
            is_hit = mode & MODE_ONLY_VALID ? value_apply(LABEL_XOR, is_hit, b.valid[at])
                                            : value_not(is_hit);
        index = value_select(is_hit, value_constant(at, 32), index);
        any = either(any, is_hit);
        if (!at)
            flags_give(frame, FLAG_OVERFLOW, is_hit);
    }
    flags_give(frame, FLAG_CARRY, any);
    flags_give(frame, FLAG_ZERO, value_not(b.valid[HALF - 1]));
    flags_give(frame, FLAG_SIGN, value_not(a.valid[HALF - 1]));
    machine_label_register(frame->head, X86_RCX, index);
}
