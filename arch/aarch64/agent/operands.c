/* Reads operands and conditions as the next instruction would. */
#include "arch/aarch64/agent/labels.h"
#include "arch/aarch64/probing/terms.h"

enum {
    ADDRESS_BITS = 48
};

static uint64_t extend(uint64_t value, unsigned bits, bool is_signed)
{
    value <<= 64 - bits;
    return is_signed ? (uint64_t)((int64_t)value >> (64 - bits)) : value >> (64 - bits);
}

uint64_t operands_modify(uint64_t value, unsigned kind, unsigned shift, unsigned bits)
{
    switch (kind) {
    case MODIFIER_LSL:
        return value << shift;
    case MODIFIER_LSR:
        return extend(value, bits, false) >> shift;
    case MODIFIER_ASR:
        return (int64_t)extend(value, bits, true) >> shift;
    case MODIFIER_ROR:
        return extend(value, bits, false) >> shift | value << (bits - shift) % bits;
    case MODIFIER_ADDRESS:
        return extend(value, ADDRESS_BITS, false);
    default:
        return extend(value, 8U << kind % 4, kind & 4) << shift;
    }
}

static uint64_t read_register(const struct cpu_state *cpu, const struct operand *operand,
                              size_t size)
{
    uint64_t value =
        operands_modify(cpu->registers[operand->base], operand->modifier & MODIFIER_KINDS,
                        operand->shift, size > 4 ? 64 : 32);
    return operand->modifier & MODIFIER_NEGATED ? -value : value;
}

bool machine_read_operand(const struct cpu_state *cpu, const struct operand *operand, void *value,
                          size_t size)
{
    struct fpsimd_context simd;
    switch (operand->kind) {
    case OPERAND_CONSTANT:
        return machine_copy(value, &operand->constant, size);
    case OPERAND_REGISTER:
        return machine_copy(value, &(uint64_t){read_register(cpu, operand, size)}, size);
    case OPERAND_VECTOR:
        vectors_store(&simd);
        return machine_copy(value, &simd.vregs[operand->base], size);
    case OPERAND_MEMORY:
        return machine_copy(value, (void *)cpu_operand_sum(cpu, operand), size);
    default:
        return false;
    }
}

static bool flags_hold(uint32_t flags, unsigned condition)
{
    bool negative = bit_field(flags, 31, 1), zero = bit_field(flags, 30, 1);
    bool carry = bit_field(flags, 29, 1), overflow = bit_field(flags, 28, 1);
    const bool even[] = {zero,
                         carry,
                         negative,
                         overflow,
                         carry && !zero,
                         negative == overflow,
                         !zero && negative == overflow};
    return condition / 2 == COUNT_OF(even) || even[condition / 2] != condition % 2;
}

bool machine_condition_holds(const struct cpu_state *cpu, uint32_t condition)
{
    if (a64_is_flag_branch(condition))
        return flags_hold(cpu->flags, bit_field(condition, 0, 4));
    unsigned number = bit_field(condition, 0, 5), upper = condition >> 31;
    uint64_t value = number == A64_SP ? 0 : cpu->registers[number];
    if (a64_is_bit_branch(condition))
        value &= 1ULL << (upper << 5 | bit_field(condition, 19, 5));
    else if (!upper)
        value = (uint32_t)value;
    return (value != 0) == bit_field(condition, 24, 1);
}
