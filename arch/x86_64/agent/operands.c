/* Reads operands and conditions as the next instruction would. */
#include "arch/machine.h"
#include "arch/x86_64/probing/terms.h"

enum {
    FLAG_CARRY = 1 << 0,
    FLAG_PARITY = 1 << 2,
    FLAG_ZERO = 1 << 6,
    FLAG_SIGN = 1 << 7,
    FLAG_OVERFLOW = 1 << 11,
    XMM_SIZE = 16,
};

struct vector {
    uint8_t bytes[OPERAND_MAX_SIZE];
};

/* Only code that uses the wide registers has wide operands, so the CPU has them. */
#define READ_VECTOR(number)                                                 \
    case number:                                                            \
        if (size > XMM_SIZE)                                                \
            __asm__ volatile("vmovdqu %%ymm" #number ", %0" : "=m"(*into)); \
        else                                                                \
            __asm__ volatile("movups %%xmm" #number ", %0" : "=m"(*into));  \
        break;
#define READ_VECTORS(a, b, c, d) READ_VECTOR(a) READ_VECTOR(b) READ_VECTOR(c) READ_VECTOR(d)

static void read_vector(unsigned number, struct vector *into, size_t size)
{
    switch (number) {
        READ_VECTORS(0, 1, 2, 3)
        READ_VECTORS(4, 5, 6, 7)
        READ_VECTORS(8, 9, 10, 11)
        READ_VECTORS(12, 13, 14, 15)
    default:
        *into = (struct vector){0};
    }
}

static uint64_t address_of(const struct cpu_state *cpu, const struct operand *operand)
{
    return cpu_address(cpu_operand_sum(cpu, operand), operand->modifier & MODIFIER_SHORT_ADDRESS,
                       operand->modifier & MODIFIER_TLS ? machine_tls() : 0);
}

/* The layout is that of the Intel SDM, volume 1, table 10-2. */
struct x87_state {
    _Alignas(16) uint8_t control[32];
    uint8_t stack[8][16], rest[352];
};

/* The program's x87 state has to be put aside. */
static void convert_to_double(const struct operand *operand, const void *number, void *into)
{
    __asm__ volatile("fninit");
    if (operand->kind == OPERAND_VECTOR)
        __asm__ volatile("fldt (%0)" : : "r"(number) : "memory");
    else if ((operand->modifier & MODIFIER_INTEGER) && operand->size == sizeof(uint16_t))
        __asm__ volatile("filds (%0)" : : "r"(number) : "memory");
    else if (operand->modifier & MODIFIER_INTEGER)
        __asm__ volatile("fildl (%0)" : : "r"(number) : "memory");
    else if (operand->size == sizeof(uint32_t))
        __asm__ volatile("flds (%0)" : : "r"(number) : "memory");
    else
        __asm__ volatile("fldl (%0)" : : "r"(number) : "memory");
    __asm__ volatile("fstpl (%0)" : : "r"(into) : "memory");
}

/* A register as it is, or with a `size` of 8 any operand as a double. */
static bool read_x87(const struct cpu_state *cpu, const struct operand *operand, void *value,
                     size_t size)
{
    struct x87_state state;
    uint64_t loaded;
    bool is_register = operand->kind == OPERAND_VECTOR;
    if (!is_register && !machine_copy(&loaded, (void *)address_of(cpu, operand), operand->size))
        return false;
    __asm__ volatile("fxsave64 %0" : "=m"(state));
    if (size == X87_SIZE)
        return machine_copy(value, state.stack[operand->base], size);
    convert_to_double(operand, is_register ? (void *)state.stack[operand->base] : &loaded, value);
    __asm__ volatile("fxrstor64 %0" : : "m"(state));
    return true;
}

/* A string instruction would take longer to start than all the rest. */
static void store_low(void *into, uint64_t value, size_t size)
{
    if (size == sizeof(uint64_t))
        __builtin_memcpy(into, &value, sizeof(uint64_t));
    else if (size == sizeof(uint32_t))
        __builtin_memcpy(into, &value, sizeof(uint32_t));
    else
        for (size_t i = 0; i < size; i++)
            ((uint8_t *)into)[i] = value >> 8 * i;
}

bool machine_read_operand(const struct cpu_state *cpu, const struct operand *operand, void *value,
                          size_t size)
{
    struct vector vector;
    if (operand->modifier & MODIFIER_X87)
        return read_x87(cpu, operand, value, size);
    switch (operand->kind) {
    case OPERAND_CONSTANT:
        store_low(value, operand->constant, size);
        return true;
    case OPERAND_REGISTER:
        store_low(value, cpu->registers[operand->base] >> operand->shift, size);
        return true;
    case OPERAND_VECTOR:
        read_vector(operand->base, &vector, size);
        return machine_copy(value, &vector, size);
    case OPERAND_MEMORY:
        return machine_copy(value, (void *)address_of(cpu, operand), size);
    default:
        return false;
    }
}

static bool flags_hold(uint64_t flags, enum x86_condition condition)
{
    bool is_less = !(flags & FLAG_SIGN) != !(flags & FLAG_OVERFLOW);
    switch (condition) {
    case CONDITION_OVERFLOW:
        return flags & FLAG_OVERFLOW;
    case CONDITION_BELOW:
        return flags & FLAG_CARRY;
    case CONDITION_EQUAL:
        return flags & FLAG_ZERO;
    case CONDITION_BELOW_OR_EQUAL:
        return flags & (FLAG_CARRY | FLAG_ZERO);
    case CONDITION_SIGN:
        return flags & FLAG_SIGN;
    case CONDITION_PARITY:
        return flags & FLAG_PARITY;
    case CONDITION_LESS:
        return is_less;
    default:
        return is_less || (flags & FLAG_ZERO);
    }
}

bool machine_condition_holds(const struct cpu_state *cpu, uint32_t condition)
{
    uint64_t count = cpu_address(cpu->registers[X86_RCX], condition & CONDITION_SHORT_COUNT, 0);
    switch (condition & ~CONDITION_SHORT_COUNT) {
    case CONDITION_LOOPNE:
        return count != 1 && !(cpu->flags & FLAG_ZERO);
    case CONDITION_LOOPE:
        return count != 1 && (cpu->flags & FLAG_ZERO);
    case CONDITION_LOOP:
        return count != 1;
    case CONDITION_RCX_ZERO:
        return count == 0;
    default:
        return flags_hold(cpu->flags, condition & ~1U) != (condition & 1);
    }
}
