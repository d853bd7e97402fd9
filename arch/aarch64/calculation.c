/* The A64 instructions that make addresses, in the terms of enum calculation. An addition becomes
 * the address of a memory operand that is not accessed. Encodings are from the Arm ARM's index. */
#include "arch/aarch64/fields.h"
#include "arch/insn_sets.h"

enum {
    SP_OR_ZERO = 31,
};

static struct operand general(unsigned number, unsigned use)
{
    return (struct operand){.kind = OPERAND_REGISTER, .base = number, .size = 8, .use = use};
}

static struct operand source(unsigned number)
{
    return number == SP_OR_ZERO ? operand_constant(0) : general(number, USE_READ);
}

static void calculate(struct operands *operands, enum calculation calculation, struct operand first,
                      struct operand second, struct operand third)
{
    operands->calculation = calculation;
    operands->count = 3;
    operands->items[0] = first;
    operands->items[1] = second;
    operands->items[2] = third;
}

/* Where 31 is the zero register, the caller has left it out. */
static void set_register(struct operands *operands, uint32_t word, enum calculation calculation,
                         struct operand from, struct operand with)
{
    calculate(operands, calculation, general(bit_field(word, 0, 5), USE_WRITTEN), from, with);
    operands->written |= 1U << bit_field(word, 0, 5);
}

static void from_constant(const struct instruction *op, uint32_t word, struct operands *operands)
{
    unsigned rn = bit_field(word, 5, 5), width = word >> 31 ? 64 : 32;
    unsigned rotation = bit_field(word, 16, 6), top = bit_field(word, 10, 6);
    bool discards = bit_field(word, 0, 5) == SP_OR_ZERO;
    const struct operand none = {0};
    if ((word & 0x1f800000) == 0x11000000 && !(discards && bit_field(word, 29, 1))) { /* add, sub */
        int64_t addend = (int64_t)bit_field(word, 10, 12) << 12 * bit_field(word, 22, 1);
        set_register(operands, word, CALCULATION_ADDRESS,
                     operand_memory(rn, bit_field(word, 30, 1) ? -addend : addend), none);
    } else if (discards) {
        return;
    } else if (a64_is_address(word)) {
        int64_t distance = (int64_t)(a64_address(word, op->pc) - op->pc);
        set_register(operands, word, word >> 31 ? CALCULATION_PAGE : CALCULATION_ADDRESS,
                     operand_memory(OPERAND_PC, distance), none);
    } else if ((word & 0x7fffffe0) == 0x52800000) { /* mov, of 0 */
        set_register(operands, word, CALCULATION_COPY, operand_constant(0), none);
    } else if ((word & 0x3f800000) == 0x13000000 && top >= 31 && !rotation) { /* sxtw */
        set_register(operands, word, CALCULATION_COPY, source(rn), none);
    } else if ((word & 0x3f800000) == 0x13000000 && top < rotation && top >= 16) { /* lsl, sbfiz */
        set_register(operands, word, CALCULATION_MULTIPLY, source(rn),
                     operand_constant(1LL << MIN(width - rotation, 32U)));
    }
}

static void from_registers(uint32_t word, struct operands *operands)
{
    unsigned rn = bit_field(word, 5, 5), rm = bit_field(word, 16, 5);
    bool is_extended = (word & 0x1fe00000) == 0x0b200000;
    bool is_shifted_left = (word & 0x1fe00000) == 0x0b000000;
    /* Only an extending addition that sets no flags has the stack pointer there. */
    if (bit_field(word, 0, 5) == SP_OR_ZERO && (!is_extended || bit_field(word, 29, 1)))
        return;
    if ((word & 0x7fe0ffe0) == 0x2a0003e0) { /* mov */
        set_register(operands, word, CALCULATION_COPY, source(rm), (struct operand){0});
        return;
    }
    unsigned shift = bit_field(word, 10, is_extended ? 3 : 6);
    if (!(is_extended || is_shifted_left) || rm == SP_OR_ZERO || shift > 20)
        return;
    struct operand first = is_extended ? general(rn, USE_READ) : source(rn);
    struct operand second = general(rm, USE_READ);
    second.shift = shift;
    if (bit_field(word, 30, 1))
        set_register(operands, word, CALCULATION_DIFFERENCE, first, second);
    else if (first.kind == OPERAND_REGISTER)
        set_register(operands, word, CALCULATION_ADDRESS,
                     (struct operand){0, OPERAND_MEMORY, rn, rm, shift}, (struct operand){0});
}

/* What a load or store adds to its base, before or after the access. */
static int64_t advance_of(uint32_t word)
{
    if ((word & 0x3b200400) == 0x38000400)
        return a64_signed_field(word, 12, 9);
    if ((word & 0x3a800000) != 0x28800000) /* a pair */
        return 0;
    unsigned scale = bit_field(word, 26, 1) ? 2 + bit_field(word, 30, 2) : 2 + (word >> 31);
    return a64_signed_field(word, 15, 7) * (1 << scale);
}

static void from_memory(uint32_t word, struct operand memory, struct operands *operands)
{
    unsigned rt = bit_field(word, 0, 5);
    bool is_atomic = (word & 0x01200c00) == 0x00200000 || (word & 0x01200400) == 0x00200400;
    bool moves_a_number = (word & 0xbe000000) == 0xb8000000 && !is_atomic &&
                          (word & 0xc0800000) != 0xc0800000; /* of 4 or 8 bytes, and no prefetch */
    const struct operand none = {0};
    memory.modifier = 0; /* how its index is extended */
    operands->advance = (int16_t)advance_of(word);
    if (moves_a_number && !bit_field(word, 22, 2))
        calculate(operands, CALCULATION_COPY, memory, source(rt), none);
    else if (moves_a_number && rt != SP_OR_ZERO)
        set_register(operands, word, CALCULATION_COPY, memory, none);
    else
        calculate(operands, CALCULATION_OTHER, memory, none, none);
}

void a64_find_calculation(const struct instruction *op, struct operands *operands)
{
    uint32_t word = a64_word_at(op->bytes);
    const struct operand *memory = NULL;
    size_t accesses = 0;
    for (const struct operand *at = operands->items; at < operands->items + operands->count; at++)
        if (at->kind == OPERAND_MEMORY && at->use && accesses++ == 0)
            memory = at;
    /* and, orr, eor and addvl may set the stack pointer too. */
    if (((word & 0x1f80001f) == 0x1200001f && bit_field(word, 29, 2) != 3) ||
        (word & 0xffa0f81f) == 0x0420501f)
        operands->written |= 1U << SP_OR_ZERO;
    if (accesses == 1)
        from_memory(word, *memory, operands);
    else if ((word & 0x1c000000) == 0x10000000)
        from_constant(op, word, operands);
    else if ((word & 0x0e000000) == 0x0a000000)
        from_registers(word, operands);
}
