/* Marks through moves and integer instructions, bit for bit. A bit or a condition is in doubt only
 * if other values of the marked bits could change it, so bit fields and masks are legal. */
#include "arch/x86_64/uninit/run.h"

struct number {
    uint64_t bits, marks;
};

static unsigned width_of(const struct run *run, unsigned index)
{
    return 8 * run->step->operands[index].size;
}

/* An immediate has the width of the first operand. */
static struct number get(const struct run *run, unsigned index)
{
    union marks value;
    run_read(run, index, &value);
    bool is_constant = run->step->operands[index].kind == OPERAND_CONSTANT;
    return (struct number){value.words[0] & label_mask(width_of(run, is_constant ? 0 : index)),
                           run->sources[index].words[0]};
}

static uint64_t least(struct number a)
{
    return a.bits & ~a.marks;
}

static uint64_t greatest(struct number a)
{
    return a.bits | a.marks;
}

static uint64_t all_if(bool condition)
{
    return condition ? UINT64_MAX : 0;
}

static struct number apply(unsigned op, struct number a, struct number b)
{
    uint64_t either = a.marks | b.marks;
    switch (op) {
    case LABEL_ADD:
        return (struct number){a.bits + b.bits,
                               either | ((least(a) + least(b)) ^ (greatest(a) + greatest(b)))};
    case LABEL_SUBTRACT:
        return (struct number){a.bits - b.bits,
                               either | ((least(a) - greatest(b)) ^ (greatest(a) - least(b)))};
    case LABEL_AND:
        return (struct number){a.bits & b.bits, either & greatest(a) & greatest(b)};
    case LABEL_OR:
        return (struct number){a.bits | b.bits, either & ~least(a) & ~least(b)};
    default:
        return (struct number){a.bits ^ b.bits, either};
    }
}

/* Of `a < b` and `a <= b`, as the two given conditions. */
static unsigned order_doubts(struct number a, struct number b, unsigned less, unsigned at_most)
{
    bool is_less_open = (least(a) < greatest(b)) != (greatest(a) < least(b));
    bool is_at_most_open = (least(a) <= greatest(b)) != (greatest(a) <= least(b));
    return (is_less_open ? CONDITION_BIT(less) : 0) |
           (is_at_most_open ? CONDITION_BIT(at_most) : 0);
}

static void compare(struct run *run, struct number a, struct number b)
{
    uint64_t sign = UINT64_C(1) << (width_of(run, 0) - 1), either = a.marks | b.marks;
    run->doubts = order_doubts(a, b, CONDITION_BELOW, CONDITION_BELOW_OR_EQUAL);
    if (either && !((a.bits ^ b.bits) & ~either))
        run->doubts |= CONDITION_BIT(CONDITION_EQUAL);
    if (apply(LABEL_SUBTRACT, a, b).marks & sign)
        run->doubts |= CONDITION_BIT(CONDITION_SIGN);
    a.bits ^= sign;
    b.bits ^= sign;
    run->doubts |= order_doubts(a, b, CONDITION_LESS, CONDITION_LESS_OR_EQUAL);
}

/* Of the first operand, with the flags of a test. */
static void put(struct run *run, struct number result)
{
    uint64_t all = label_mask(width_of(run, 0));
    run->results[0].words[0] = result.marks;
    compare(run, (struct number){result.bits & all, result.marks & all}, (struct number){0});
}

static bool is_same_register(const struct operand *a, const struct operand *b)
{
    return a->kind == OPERAND_REGISTER && b->kind == a->kind && a->base == b->base &&
           a->shift == b->shift;
}

static void run_arithmetic(struct run *run, struct number a, struct number b)
{
    const struct step *step = run->step;
    struct number result = apply(step->variant, a, b);
    if (step->variant == LABEL_ADD && is_same_register(step->operands, step->operands + 1))
        result.marks = a.marks << 1;
    put(run, result);
    if (step->variant == LABEL_SUBTRACT)
        compare(run, a, b);
}

static void run_with_carry(struct run *run)
{
    const struct step *step = run->step;
    struct number carry = {run->head->cpu.flags & 1,
                           !!(run->conditions & CONDITION_BIT(CONDITION_BELOW))};
    struct number result = apply(step->variant, get(run, 0), get(run, 1));
    if (step->variant == LABEL_SUBTRACT && is_same_register(step->operands, step->operands + 1))
        result.marks = 0;
    put(run, apply(step->variant, result, carry));
}

static void run_address(struct run *run)
{
    const struct operand *sum = &run->step->operands[1];
    const uint64_t *registers = run->head->cpu.registers, *marks = run->sources[1].words;
    struct number base = {sum->base < X86_REGISTER_COUNT ? registers[sum->base] : 0, marks[0]};
    struct number index = {sum->index < X86_REGISTER_COUNT ? registers[sum->index] << sum->shift
                                                           : 0,
                           marks[1] << sum->shift};
    struct number terms = apply(LABEL_ADD, base, index);
    if (sum->base == sum->index && !sum->shift)
        terms.marks = base.marks << 1;
    run->results[0].words[0] = apply(LABEL_ADD, terms, (struct number){sum->constant}).marks;
}

/* `filling` comes in at the other end. */
static uint64_t shift(unsigned op, uint64_t bits, uint64_t filling, unsigned count, unsigned width)
{
    if (op == LABEL_SHIFT_RIGHT_SIGNED)
        return (uint64_t)(label_signed(bits, width) >> count);
    if (!count || count >= width)
        return count ? 0 : bits;
    if (op == LABEL_SHIFT_LEFT)
        return bits << count | filling >> (width - count);
    return bits >> count | filling << (width - count);
}

static void run_shift(struct run *run)
{
    const struct step *step = run->step;
    bool is_double = step->semantic == SEMANTIC_SHIFT_DOUBLE;
    unsigned width = width_of(run, 0), limit = width == 64 ? 63 : 31;
    struct number a = get(run, is_double ? 0 : step->count - 2), count = get(run, step->count - 1);
    struct number filling = is_double ? get(run, 1) : (struct number){0};
    unsigned by = count.bits & limit;
    if (step->semantic == SEMANTIC_ROTATE) {
        filling = a;
        by %= width;
    }
    put(run, (struct number){shift(step->variant, a.bits, filling.bits, by, width),
                             shift(step->variant, a.marks, filling.marks, by, width) |
                                 all_if(count.marks & limit)});
    unsigned last_out = step->variant == LABEL_SHIFT_LEFT ? width - by : by - 1;
    if (last_out < width && (a.marks >> last_out & 1))
        run->doubts |= CONDITION_BIT(CONDITION_BELOW);
}

/* A marked bit reaches all above it, moved by the other factor's trailing zeros. */
static uint64_t product_marks(struct number a, struct number b)
{
    uint64_t lowest = (a.marks & -a.marks) * (greatest(b) & -greatest(b));
    return lowest | -lowest;
}

static void run_multiply(struct run *run)
{
    struct number a = get(run, run->step->count - 2), b = get(run, run->step->count - 1);
    run->results[0].words[0] = product_marks(a, b) | product_marks(b, a);
}

static void run_bit_test(struct run *run)
{
    struct number a = get(run, 0), position = get(run, 1);
    unsigned width = width_of(run, 0);
    uint64_t bit = UINT64_C(1) << position.bits % width;
    if (run->step->operands[0].kind == OPERAND_MEMORY && position.bits >= width)
        return;
    if ((a.marks & bit) || position.marks % width)
        run->doubts = CONDITION_BIT(CONDITION_BELOW);
    run->results[0].words[0] = run->step->variant == LABEL_XOR ? a.marks : a.marks & ~bit;
}

static void run_bits(struct run *run)
{
    const uint64_t count_bits = 127;
    struct number a = get(run, 1);
    switch (run->step->variant) {
    case BITS_FIRST:
    case BITS_TRAILING_ZEROS:
        run->results[0].words[0] = all_if(a.marks & (least(a) ^ (least(a) - 1))) & count_bits;
        break;
    case BITS_LAST:
    case BITS_LEADING_ZEROS:
        run->results[0].words[0] = all_if(a.marks > least(a)) & count_bits;
        break;
    case BITS_COUNT:
        run->results[0].words[0] = all_if(a.marks) & count_bits;
        break;
    case BITS_AND_NOT:
        put(run, apply(LABEL_AND, (struct number){~a.bits, a.marks}, get(run, 2)));
        break;
    case BITS_ZERO_HIGH:
        put(run, apply(LABEL_AND, a, (struct number){label_mask(MIN(get(run, 2).bits % 256, 64))}));
        break;
    default:
        break;
    }
}

static void run_move_if(struct run *run)
{
    unsigned condition = run->step->variant;
    struct number kept = get(run, 0), moved = get(run, 1);
    uint64_t *result = run->results[0].words;
    if (run->conditions & CONDITION_BIT(condition))
        *result = kept.marks | moved.marks | (kept.bits ^ moved.bits);
    else
        *result = machine_condition_holds(&run->head->cpu, condition) ? moved.marks : kept.marks;
}

static void run_move(struct run *run)
{
    const struct step *step = run->step;
    union marks *result = run->results;
    uint64_t source = run->sources[1].words[0];
    if (step->semantic == SEMANTIC_MOVE && !step->lane) {
        *result = run->sources[1];
    } else if (step->semantic == SEMANTIC_MOVE) {
        result->words[0] = source & label_mask(8 * step->lane);
    } else if (step->semantic == SEMANTIC_MOVE_SIGNED) {
        result->words[0] = label_signed(source, width_of(run, 1));
    } else if (step->semantic == SEMANTIC_MOVE_REVERSED) {
        result->words[0] = __builtin_bswap64(source) >> (64 - width_of(run, 0));
    } else {
        result[0] = run->sources[1];
        result[1] = run->sources[0];
    }
}

void run_integers(struct run *run)
{
    const struct step *step = run->step;
    uint64_t *result = run->results[0].words;
    switch (step->semantic) {
    case SEMANTIC_MOVE ... SEMANTIC_EXCHANGE:
        run_move(run);
        break;
    case SEMANTIC_ADDRESS:
        run_address(run);
        break;
    case SEMANTIC_SPREAD_SIGN:
        *result = all_if(run->sources[1].words[0] >> (width_of(run, 1) - 1));
        break;
    case SEMANTIC_ARITHMETIC:
        run_arithmetic(run, get(run, 0), get(run, 1));
        break;
    case SEMANTIC_WITH_CARRY:
        run_with_carry(run);
        break;
    case SEMANTIC_COUNT:
        put(run, apply(step->variant, get(run, 0), (struct number){1}));
        break;
    case SEMANTIC_NEGATE:
        put(run, apply(LABEL_SUBTRACT, (struct number){0}, get(run, 0)));
        compare(run, (struct number){0}, get(run, 0));
        break;
    case SEMANTIC_INVERT:
        *result = run->sources[0].words[0];
        break;
    case SEMANTIC_SHIFT ... SEMANTIC_SHIFT_DOUBLE:
        run_shift(run);
        break;
    case SEMANTIC_MULTIPLY:
        run_multiply(run);
        break;
    case SEMANTIC_MULTIPLY_WIDE ... SEMANTIC_DIVIDE:
        for (unsigned i = 0; i < step->count; i++)
            run->results[i].words[0] = UINT64_MAX;
        break;
    case SEMANTIC_EXCHANGE_ADD:
        put(run, apply(LABEL_ADD, get(run, 0), get(run, 1)));
        run->results[1] = run->sources[0];
        break;
    case SEMANTIC_BIT_TEST:
        run_bit_test(run);
        break;
    case SEMANTIC_BITS:
        run_bits(run);
        break;
    case SEMANTIC_SET:
        *result = !!(run->conditions & CONDITION_BIT(step->variant));
        break;
    case SEMANTIC_MOVE_IF:
        run_move_if(run);
        break;
    default:
        break;
    }
}
