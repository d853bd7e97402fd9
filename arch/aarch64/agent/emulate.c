/* A thread cannot step itself here. So one that a signal has met between two points is brought to
 * the next by doing those instructions for it. They are few kinds, as each of the program's own
 * stands at a point; codegen/emit.h has them. */
#include <string.h>

#include "arch/aarch64/agent/labels.h"

static uint64_t read_or_zero(const struct cpu_state *cpu, uint32_t word, enum a64_field field)
{
    return a64_field(word, field) == ZERO ? 0 : cpu->registers[a64_field(word, field)];
}

static uint64_t read_or_sp(const struct cpu_state *cpu, uint32_t word)
{
    return cpu->registers[a64_field(word, FIELD_N)];
}

/* No sequence changes the stack pointer. */
static void set(struct cpu_state *cpu, uint32_t word, enum a64_field field, uint64_t value)
{
    if (a64_field(word, field) != ZERO)
        cpu->registers[a64_field(word, field)] = value;
}

static uint64_t low_bits(unsigned count)
{
    return UINT64_MAX >> (64 - count);
}

static uint64_t move_part(const struct cpu_state *cpu, uint32_t word)
{
    unsigned shift = 16 * bit_field(word, 21, 2);
    uint64_t kept = bit_field(word, 29, 1) ? read_or_zero(cpu, word, FIELD_D) : 0;
    return (kept & ~(0xffffULL << shift)) | (uint64_t)bit_field(word, 5, 16) << shift;
}

static uint64_t add_constant(const struct cpu_state *cpu, uint32_t word)
{
    uint64_t constant = (uint64_t)bit_field(word, 10, 12) << 12 * bit_field(word, 22, 1);
    return read_or_sp(cpu, word) + (bit_field(word, 30, 1) ? -constant : constant);
}

static uint64_t add_extended(const struct cpu_state *cpu, uint32_t word)
{
    return read_or_sp(cpu, word) + operands_modify(read_or_zero(cpu, word, FIELD_M),
                                                   MODIFIER_EXTEND + bit_field(word, 13, 3),
                                                   bit_field(word, 10, 3), 64);
}

static uint64_t combine(const struct cpu_state *cpu, uint32_t word)
{
    uint64_t left = read_or_zero(cpu, word, FIELD_N);
    uint64_t right = read_or_zero(cpu, word, FIELD_M) << bit_field(word, 10, 6);
    bool is_inverse = bit_field(word, 30, 1);
    if (bit_field(word, 24, 1))
        return is_inverse ? left - right : left + right;
    right = bit_field(word, 21, 1) ? ~right : right;
    return is_inverse ? left ^ right : bit_field(word, 29, 1) ? left | right : left & right;
}

static uint64_t extract(const struct cpu_state *cpu, uint32_t word)
{
    return (read_or_zero(cpu, word, FIELD_N) & low_bits(bit_field(word, 10, 6) + 1)) >>
           bit_field(word, 16, 6);
}

static uint64_t insert(const struct cpu_state *cpu, uint32_t word)
{
    unsigned lowest = -bit_field(word, 16, 6) % 64;
    uint64_t mask = low_bits(bit_field(word, 10, 6) + 1) << lowest;
    return (read_or_zero(cpu, word, FIELD_D) & ~mask) |
           (read_or_zero(cpu, word, FIELD_N) << lowest & mask);
}

static uint64_t reverse_bytes(const struct cpu_state *cpu, uint32_t word)
{
    return __builtin_bswap32((uint32_t)read_or_zero(cpu, word, FIELD_N));
}

static uint64_t address(const struct cpu_state *cpu, uint32_t word)
{
    return a64_address(word, cpu->pc);
}

static const struct calculation {
    uint32_t mask, value;
    uint64_t (*result)(const struct cpu_state *cpu, uint32_t word);
} calculations[] = {
    {0xdf800000, 0xd2800000, move_part},     {0xbf800000, 0x91000000, add_constant},
    {0xffe00000, 0x8b200000, add_extended},  {0x9ec00000, 0x8a000000, combine},
    {0xffc00000, 0xd3400000, extract},       {0xffc00000, 0xb3400000, insert},
    {0xfffffc00, 0x5ac00800, reverse_bytes}, {0x1f000000, 0x10000000, address},
};

/* Other threads may change a look-up table meanwhile, so a word is read at once. */
static void transfer(struct cpu_state *cpu, uint32_t word, enum a64_field field, uint64_t place,
                     unsigned size)
{
    uint64_t value = word & A64_LOADS ? 0 : read_or_zero(cpu, word, field);
    if (!(word & A64_LOADS))
        memcpy((void *)place, &value, size);
    else if (size == sizeof value && place % size == 0)
        value = __atomic_load_n((uint64_t *)place, __ATOMIC_ACQUIRE);
    else
        memcpy(&value, (void *)place, size);
    if (word & A64_LOADS)
        set(cpu, word, field, value);
}

static bool run_plain(struct cpu_state *cpu, uint32_t word)
{
    if ((word & 0x3f800000) == 0x39000000) { /* ldr, str */
        unsigned size = 1U << (word >> 30);
        transfer(cpu, word, FIELD_D, read_or_sp(cpu, word) + bit_field(word, 10, 12) * size, size);
        return true;
    }
    if ((word & 0xff000000) == a64_load_literal(0, 0)) {
        transfer(cpu, word | A64_LOADS, FIELD_D, cpu->pc + A64_SIZE * bit_field(word, 5, 19), 8);
        return true;
    }
    if ((word & 0xff800000) == 0xa9000000) { /* ldp, stp */
        uint64_t place = read_or_sp(cpu, word) + 8 * a64_signed_field(word, 15, 7);
        transfer(cpu, word, FIELD_D, place, 8);
        transfer(cpu, word, FIELD_A, place + 8, 8);
        return true;
    }
    for (const struct calculation *at = calculations; at < calculations + COUNT_OF(calculations);
         at++) {
        if ((word & at->mask) == at->value) {
            set(cpu, word, FIELD_D, at->result(cpu, word));
            return true;
        }
    }
    return word == A64_NOP || word == A64_CLREX;
}

bool context_emulate(ucontext_t *context)
{
    struct cpu_state *cpu = frame_registers(&context->uc_mcontext);
    uint32_t word = __atomic_load_n((const uint32_t *)cpu->pc, __ATOMIC_ACQUIRE);
    struct a64_distance field = a64_distance_field(word);
    uint64_t next = cpu->pc + A64_SIZE;
    uint64_t target = cpu->pc + A64_SIZE * a64_signed_field(word, field.lowest, field.width);
    if (a64_is_jump_or_call(word)) {
        if (word >> 31)
            cpu->registers[A64_LR] = next;
        next = target;
    } else if (a64_is_zero_branch(word) || a64_is_bit_branch(word)) {
        next = machine_condition_holds(cpu, word) ? target : next;
    } else if (word == a64_jump_to(FIRST) || word == a64_return_to(FIRST)) {
        next = cpu->registers[FIRST];
    } else if (!run_plain(cpu, word)) {
        return false;
    }
    context_set_pc(context, next);
    return true;
}
