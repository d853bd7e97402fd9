/* Floats of 32 and 64 bits. */
#include "arch/x86_64/labels/frame.h"

enum {
    DEFAULT_CONTROL = 0x1f80,
    CONTROL_ROUNDING_SHIFT = 13,
    USES_CONTROL = 4, /* in the immediate of roundsd */
};

/* The program's registers are still in place, so the two that this borrows are put back. So is the
 * control word, whose flags the program may read and whose traps it may have enabled. */
#define ON_CPU(text)                                                         \
    __asm__ volatile("movups %%xmm0, (%[kept]); movups %%xmm1, 16(%[kept]);" \
                     "stmxcsr 32(%[kept]); ldmxcsr %[control];"              \
                     "movq %[a], %%xmm0; movq %[b], %%xmm1;" text ";"        \
                     "movq %%xmm0, %[a]; ldmxcsr 32(%[kept]);"               \
                     "movups (%[kept]), %%xmm0; movups 16(%[kept]), %%xmm1"  \
                     : [a] "+&r"(a)                                          \
                     : [b] "r"(b), [kept] "r"(kept), [control] "m"(control)  \
                     : "memory")

#define BY_WIDTH(width, narrow, wide) \
    do {                              \
        if ((width) == 32)            \
            ON_CPU(narrow);           \
        else                          \
            ON_CPU(wide);             \
    } while (0)

#define BINARY(name) BY_WIDTH(width, name "ss %%xmm1, %%xmm0", name "sd %%xmm1, %%xmm0")

uint64_t machine_compute_real(enum label_op op, uint64_t a, uint64_t b, unsigned width,
                              unsigned result_width)
{
    static const uint32_t control = DEFAULT_CONTROL;
    uint8_t kept[2 * HALF + sizeof control];
    switch (op) {
    case LABEL_FLOAT_ADD:
        BINARY("add");
        break;
    case LABEL_FLOAT_SUBTRACT:
        BINARY("sub");
        break;
    case LABEL_FLOAT_MULTIPLY:
        BINARY("mul");
        break;
    case LABEL_FLOAT_DIVIDE:
        BINARY("div");
        break;
    case LABEL_FLOAT_ROOT:
        b = a;
        BINARY("sqrt");
        break;
    case LABEL_FLOAT_EQUAL:
        BINARY("cmpeq");
        break;
    case LABEL_FLOAT_LESS:
        BINARY("cmplt");
        break;
    case LABEL_FLOAT_UNORDERED:
        BINARY("cmpunord");
        break;
    case LABEL_FLOAT_CONVERT:
        BY_WIDTH(width, "cvtss2sd %%xmm0, %%xmm0", "cvtsd2ss %%xmm0, %%xmm0");
        break;
    case LABEL_FLOAT_FROM_SIGNED:
        a = label_signed(a, width);
        BY_WIDTH(result_width, "cvtsi2ss %[a], %%xmm0", "cvtsi2sd %[a], %%xmm0");
        break;
    default:
        BY_WIDTH(width, "cvttss2si %%xmm0, %[a]; movq %[a], %%xmm0",
                 "cvttsd2si %%xmm0, %[a]; movq %[a], %%xmm0");
        if (label_signed(a, result_width) != (int64_t)a)
            a = UINT64_C(1) << (result_width - 1);
    }
    return a & label_mask(result_width);
}

static struct value real_of(int64_t integer, unsigned width)
{
    return value_convert(LABEL_FLOAT_FROM_SIGNED, value_constant(integer, 64), width);
}

/* From 2 to the number of a float's digits on, all are whole. Adding that rounds. */
struct value reals_round(struct value real, unsigned mode)
{
    uint64_t sign_bit = UINT64_C(1) << (real.width - 1);
    struct value sign = value_with(LABEL_AND, real, sign_bit);
    struct value size = value_with(LABEL_AND, real, sign_bit - 1), one = real_of(1, real.width);
    struct value whole = real_of(INT64_C(1) << (real.width == 32 ? 23 : 52), real.width);
    struct value near =
        value_apply(LABEL_FLOAT_SUBTRACT, value_apply(LABEL_FLOAT_ADD, size, whole), whole);
    if (mode == ROUND_TOWARDS_ZERO)
        near = value_select(value_apply(LABEL_FLOAT_LESS, size, near),
                            value_apply(LABEL_FLOAT_SUBTRACT, near, one), near);
    near = value_apply(LABEL_OR, near, sign);
    if (mode == ROUND_DOWN)
        near = value_select(value_apply(LABEL_FLOAT_LESS, real, near),
                            value_apply(LABEL_FLOAT_SUBTRACT, near, one), near);
    if (mode == ROUND_UP)
        near = value_select(value_apply(LABEL_FLOAT_LESS, near, real),
                            value_apply(LABEL_OR, value_apply(LABEL_FLOAT_ADD, near, one), sign),
                            near);
    return value_select(value_apply(LABEL_FLOAT_LESS, size, whole), near, real);
}

static unsigned current_rounding(void)
{
    uint32_t control;
    __asm__ volatile("stmxcsr %0" : "=m"(control));
    return control >> CONTROL_ROUNDING_SHIFT & 3;
}

/* The low two bits choose a relation, the next negates it, and the fourth turns what it says of
 * operands that are not numbers. */
static struct value holds(struct value a, struct value b, uint8_t predicate)
{
    struct value result = value_constant(0, 1);
    unsigned relation = predicate & 3;
    if (relation == 0 || relation == 2)
        result = value_apply(LABEL_FLOAT_EQUAL, a, b);
    if (relation == 1 || relation == 2)
        result = value_apply(LABEL_OR, result, value_apply(LABEL_FLOAT_LESS, a, b));
    if ((relation == 3) != !!(predicate & 8))
        result = value_apply(LABEL_OR, result, value_apply(LABEL_FLOAT_UNORDERED, a, b));
    return predicate & 4 ? value_not(result) : result;
}

struct value reals_compute(unsigned kind, struct value a, struct value b, uint8_t constant)
{
    switch (kind) {
    case LABEL_FLOAT_ROOT:
        return value_convert(kind, b, b.width);
    case LANE_FLOAT_LEAST:
        return value_select(value_apply(LABEL_FLOAT_LESS, a, b), a, b);
    case LANE_FLOAT_GREATEST:
        return value_select(value_apply(LABEL_FLOAT_LESS, b, a), a, b);
    case LANE_FLOAT_COMPARE:
        return value_resize(holds(a, b, constant), a.width, true);
    case LANE_FLOAT_ROUND:
        return reals_round(b, constant & USES_CONTROL ? current_rounding() : constant & 3U);
    default:
        return value_apply(kind, a, b);
    }
}

/* The product is rounded to a double, unlike the CPU's. Where that shows, the label is lost. */
void follow_fused(struct frame *frame)
{
    const struct step *step = frame->step;
    const unsigned order[] = {step->constant / 100 - 1, step->constant / 10 % 10 - 1,
                              step->constant % 10 - 1};
    struct vector sources[COUNT_OF(order)];
    label_cell result[VECTOR_SIZE];
    for (unsigned i = 0; i < COUNT_OF(order); i++)
        vector_get(frame, order[i], &sources[i]);
    operand_get_cells(frame, 0, result, VECTOR_SIZE);
    unsigned end = step->variant & FUSED_PACKED ? step->operands[0].size : step->lane;
    for (unsigned at = 0; at < end; at += step->lane) {
        struct value terms[COUNT_OF(order)];
        for (unsigned i = 0; i < COUNT_OF(order); i++)
            terms[i] =
                value_convert(LABEL_FLOAT_CONVERT, vector_lane(&sources[i], at, step->lane), 64);
        struct value product = value_apply(LABEL_FLOAT_MULTIPLY, terms[0], terms[1]);
        if (step->variant & FUSED_NEGATES)
            product = value_with(LABEL_XOR, product, UINT64_C(1) << 63);
        enum label_op op = step->variant & FUSED_SUBTRACTS ? LABEL_FLOAT_SUBTRACT : LABEL_FLOAT_ADD;
        value_to_cells(
            value_convert(LABEL_FLOAT_CONVERT, value_apply(op, product, terms[2]), 8 * step->lane),
            result + at);
    }
    operand_put_cells(frame, 0, result);
}

static struct value convert(enum conversion conversion, struct value a, unsigned width)
{
    if (conversion == CONVERT_FROM_INTEGER)
        return value_convert(LABEL_FLOAT_FROM_SIGNED, a, width);
    if (conversion == CONVERT_REAL)
        return value_convert(LABEL_FLOAT_CONVERT, a, width);
    if (conversion == CONVERT_ROUNDED)
        a = reals_round(a, current_rounding());
    return value_convert(LABEL_FLOAT_TO_SIGNED, a, width);
}

void follow_convert(struct frame *frame)
{
    const struct step *step = frame->step;
    enum conversion conversion = step->variant & ~CONVERT_PACKED;
    bool is_packed = step->variant & CONVERT_PACKED;
    unsigned last = step->count - 1, from = step->lane, to = step->lane;
    if (conversion == CONVERT_REAL)
        from = sizeof(uint32_t) + sizeof(uint64_t) - to;
    else if (conversion == CONVERT_FROM_INTEGER)
        from = is_packed ? sizeof(uint32_t) : step->operands[last].size;
    else
        to = is_packed ? sizeof(uint32_t) : step->operands[0].size;
    struct vector source;
    label_cell result[VECTOR_SIZE] = {0};
    vector_get(frame, last, &source);
    if (last > 1)
        operand_get_cells(frame, 1, result, VECTOR_SIZE);
    unsigned count =
        is_packed ? MIN(step->operands[0].size / to, step->operands[1].size / from) : 1;
    for (size_t i = 0; i < count; i++)
        value_to_cells(convert(conversion, vector_lane(&source, i * from, from), 8 * to),
                       result + i * to);
    operand_put_cells(frame, 0, result);
}

void reals_compare(struct frame *frame, struct value a, struct value b)
{
    flags_set_order(frame, value_apply(LABEL_FLOAT_LESS, a, b),
                    value_apply(LABEL_FLOAT_EQUAL, a, b), value_apply(LABEL_FLOAT_LESS, b, a),
                    value_apply(LABEL_FLOAT_UNORDERED, a, b));
}

void follow_compare_reals(struct frame *frame)
{
    struct vector a, b;
    vector_get(frame, 0, &a);
    vector_get(frame, 1, &b);
    reals_compare(frame, vector_lane(&a, 0, frame->step->lane),
                  vector_lane(&b, 0, frame->step->lane));
}
