/* x86 instructions by name. All operate on 64 bits unless they take a size; but among the native
 * code of a 32-bit program, 32 bits stand for 64. */
#pragma once

#include "arch/codegen.h"

enum {
    NO_REGISTER = -1,
    FIRST = X86_RCX,  /* SCRATCH_FIRST */
    SECOND = X86_R11, /* SCRATCH_SECOND */
};

/* [base + index * scale + displacement], from the thread's head if `in_thread`. */
struct memory {
    int base, index;
    unsigned scale;
    int32_t displacement;
    bool in_thread;
};

static inline struct memory memory_at(int base, int32_t displacement)
{
    return (struct memory){base, NO_REGISTER, 1, displacement, false};
}

static inline struct memory memory_indexed(int base, int index, unsigned scale,
                                           int32_t displacement)
{
    return (struct memory){base, index, scale, displacement, false};
}

static inline struct memory memory_of_operand(const struct operand *operand)
{
    return memory_indexed(operand->base == OPERAND_ABSENT ? NO_REGISTER : operand->base,
                          operand->index == OPERAND_ABSENT ? NO_REGISTER : operand->index,
                          1U << operand->shift, (int32_t)operand->constant);
}

static inline struct memory memory_in_thread(size_t offset)
{
    return (struct memory){NO_REGISTER, NO_REGISTER, 1, (int32_t)offset, true};
}

#define THREAD_FIELD(field) memory_in_thread(offsetof(struct thread_head, field))

static inline bool fits_32_bits(int64_t value)
{
    return value == (int32_t)value;
}

/* Whether this is 64-bit code that stands for 32-bit code. */
static inline bool emit_widens(const struct emitter *out)
{
    return out->isa == ISA_X86_32 && !out->is_native;
}

/* Whether it runs in 32-bit mode. */
static inline bool emit_is_32_bit(const struct emitter *out)
{
    return out->isa == ISA_X86_32 && out->is_native;
}

static inline int emit_word_size(const struct emitter *out)
{
    return emit_is_32_bit(out) ? sizeof(uint32_t) : sizeof(uint64_t);
}

/* Whether the next instruction can address this relative to itself. */
static inline bool emit_reaches(const struct emitter *out, uint64_t address)
{
    int64_t distance = (int64_t)(address - out->address);
    return distance > INT32_MIN + 2 * INSN_MAX_SIZE && distance < INT32_MAX;
}

void emit_bytes(struct emitter *out, const void *bytes, size_t size);
void emit_nop(struct emitter *out, unsigned size);
void emit_syscall(struct emitter *out);

/* Sizes of 1, 2 and 4 bytes extend with zeros. */
void emit_load(struct emitter *out, int into, struct memory from, unsigned size);
void emit_store(struct emitter *out, struct memory into, int from, unsigned size);
void emit_store_immediate(struct emitter *out, struct memory into, int32_t value, unsigned size);
void emit_lea(struct emitter *out, int into, struct memory address, unsigned size);
void emit_inc(struct emitter *out, struct memory counter, unsigned size);
void emit_move(struct emitter *out, int into, int from);
/* The shortest way that leaves the flags alone. */
void emit_constant(struct emitter *out, int into, uint64_t value);
/* Loads a word that lies within reach of the code. */
struct branch emit_load_relative(struct emitter *out, int into);
/* Loads the address of code that is emitted later. */
struct branch emit_lea_later(struct emitter *out, int into);
/* Keeps the low 1, 2 or 4 bytes of `from`. */
void emit_movzx(struct emitter *out, int into, int from, unsigned size);
void emit_bswap(struct emitter *out, int reg, unsigned size);
void emit_push_memory(struct emitter *out, struct memory from);
void emit_pop(struct emitter *out, int into);

/* These change the flags. The values are those of the encoding. */
enum arithmetic {
    ARITHMETIC_ADD = 0,
    ARITHMETIC_AND = 4,
    ARITHMETIC_SUB = 5,
    ARITHMETIC_CMP = 7,
};
enum shift {
    SHIFT_LEFT = 4,
    SHIFT_RIGHT = 5,
};
void emit_arithmetic(struct emitter *out, enum arithmetic operation, int reg, int32_t value);
void emit_arithmetic_memory(struct emitter *out, enum arithmetic operation, int reg,
                            struct memory operand);
/* Adds a word that lies within reach of the code. */
struct branch emit_add_relative(struct emitter *out, int reg);
void emit_compare(struct emitter *out, int left, int right);
void emit_compare_zero(struct emitter *out, struct memory operand, unsigned size);
/* Of 32 bits. */
void emit_test_memory(struct emitter *out, struct memory operand, uint32_t mask);
void emit_shift(struct emitter *out, enum shift direction, int reg, unsigned count);
/* The arithmetic flags, without using the stack. */
void emit_flags_to_ax(struct emitter *out);
void emit_flags_from_ax(struct emitter *out);

enum condition {
    CONDITION_BELOW = 0x2,
    CONDITION_NOT_BELOW = 0x3,
    CONDITION_NOT_EQUAL = 0x5,
    CONDITION_GREATER = 0xf,
};

struct branch emit_jcc(struct emitter *out, unsigned condition);
struct branch emit_call(struct emitter *out);
void emit_jmp_memory(struct emitter *out, struct memory target);
/* An indirect jump, through the address that follows it. */
void emit_jmp_absolute(struct emitter *out, uint64_t destination);
/* Far jumps, each for code of the other mode. The second goes to what is emitted next. */
struct branch emit_jmp_to_64_bits(struct emitter *out);
void emit_change_to_32_bits(struct emitter *out);
void emit_ret(struct emitter *out, uint16_t extra_bytes);
/* Jumps to `destination` unless rcx is 0, without reading or writing the flags. */
void emit_jmp_unless_rcx_zero(struct emitter *out, uint64_t destination);
struct branch emit_jmp_later_unless_rcx_zero(struct emitter *out);
/* The same for 1, which rcx is then less by. */
void emit_jmp_unless_rcx_one(struct emitter *out, uint64_t destination);
/* One of jrcxz, loop, loope and loopne, given by its bytes up to the displacement. */
struct branch emit_short_branch(struct emitter *out, const uint8_t *bytes, size_t size);

/* sequences.c: goes to the agent, with both registers saved. Gives the place for the code to come
 * back to. */
struct branch sequence_exit(struct emitter *out, enum exit_reason reason, uint64_t pc);
