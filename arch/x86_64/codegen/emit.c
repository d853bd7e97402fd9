/* Encoded by hand: Zydis's encoder takes about a microsecond an instruction, which would be most
 * of the time of a translation. */
#include "arch/x86_64/codegen/emit.h"

#include <string.h>

#include "arch/x86_64/segments.h"

enum opcode {
    OPCODE_ADD = 0x03, /* the other operations follow in steps of 8 */
    OPCODE_ADD_TO_AL = 0x04,
    OPCODE_POP = 0x58,
    OPCODE_GROUP1_BYTE = 0x80,
    OPCODE_GROUP1 = 0x81,
    OPCODE_GROUP1_SHORT = 0x83,
    OPCODE_TEST = 0xf7,
    OPCODE_SAHF = 0x9e,
    OPCODE_LAHF = 0x9f,
    OPCODE_GROUP2 = 0xc1,
    OPCODE_SETO = 0x0f90,
    OPCODE_STORE_BYTE = 0x88,
    OPCODE_STORE = 0x89,
    OPCODE_LOAD = 0x8b,
    OPCODE_LEA = 0x8d,
    OPCODE_MOVE_IMMEDIATE = 0xb8,
    OPCODE_RET_IMMEDIATE = 0xc2,
    OPCODE_RET = 0xc3,
    OPCODE_STORE_IMMEDIATE = 0xc7,
    OPCODE_LOOP = 0xe2,
    OPCODE_JRCXZ = 0xe3,
    OPCODE_CALL = 0xe8,
    OPCODE_JMP = 0xe9,
    OPCODE_JMP_FAR = 0xea,
    OPCODE_JMP_SHORT = 0xeb,
    OPCODE_GROUP4 = 0xfe,
    OPCODE_GROUP5 = 0xff,
    OPCODE_SYSCALL = 0x0f05,
    OPCODE_UD2 = 0x0f0b,
    OPCODE_NOP = 0x0f1f,
    OPCODE_JCC = 0x0f80,
    OPCODE_MOVZX_BYTE = 0x0fb6,
    OPCODE_MOVZX_WORD = 0x0fb7,
    OPCODE_BSWAP = 0x0fc8,
    OPCODE_NOP_BYTE = 0x90,
};

enum {
    GROUP_INC = 0,
    GROUP_JMP = 4,
    GROUP_JMP_FAR = 5,
    GROUP_PUSH = 6,
    PREFIX_REX = 0x40,
    RM_SIB = 4,
    RM_DISPLACEMENT = 5,
    MOD_DISPLACEMENT_32 = 2,
    MOD_REGISTER = 3,
    JMP_SIZE = 5,
    CACHE_LINE = 64,
};

void emit_bytes(struct emitter *out, const void *bytes, size_t size)
{
    if (UNLIKELY(size > (size_t)(out->end - out->cursor))) {
        out->overflowed = true;
        return;
    }
    memcpy(out->cursor, bytes, size);
    out->cursor += size;
    out->address += size;
}

static void emit_byte(struct emitter *out, unsigned value)
{
    emit_bytes(out, &(uint8_t){value}, 1);
}

static void emit_opcode(struct emitter *out, unsigned opcode)
{
    if (opcode > UINT8_MAX)
        emit_byte(out, opcode >> 8);
    emit_byte(out, opcode);
}

static void emit_rex(struct emitter *out, bool wide, int reg, int index, int base)
{
    unsigned bits = wide << 3 | (reg >= X86_R8) << 2 | (index >= X86_R8) << 1 | (base >= X86_R8);
    if (bits && !emit_is_32_bit(out))
        emit_byte(out, PREFIX_REX | bits);
}

/* ModRM and SIB bytes have the same three fields. */
static void emit_fields(struct emitter *out, unsigned high, unsigned middle, unsigned low)
{
    emit_byte(out, high << 6 | (middle & 7) << 3 | (low & 7));
}

/* All memory of a 32-bit program, hwcov's too, lies where 32 bits reach. */
static void emit_with_memory(struct emitter *out, unsigned opcode, bool wide, int reg,
                             struct memory memory)
{
    if (memory.in_thread)
        emit_byte(out, out->isa == ISA_X86_32 ? PREFIX_FS : PREFIX_GS);
    else if (emit_widens(out) && opcode != OPCODE_LEA && opcode != OPCODE_NOP)
        emit_byte(out, PREFIX_ADDRESS_SIZE);
    emit_rex(out, wide, reg, memory.index, memory.base);
    emit_opcode(out, opcode);
    bool has_base = memory.base != NO_REGISTER, has_index = memory.index != NO_REGISTER;
    bool is_short = has_base && memory.displacement == (int8_t)memory.displacement;
    bool is_absent = is_short && !memory.displacement && (memory.base & 7) != RM_DISPLACEMENT;
    unsigned mod = is_short ? !is_absent : has_base * MOD_DISPLACEMENT_32;
    if (has_base && !has_index && (memory.base & 7) != RM_SIB) {
        emit_fields(out, mod, reg, memory.base);
    } else {
        emit_fields(out, mod, reg, RM_SIB);
        emit_fields(out, __builtin_ctz(memory.scale), has_index ? memory.index : RM_SIB,
                    has_base ? memory.base : RM_DISPLACEMENT);
    }
    emit_bytes(out, &memory.displacement, is_short ? !is_absent : sizeof memory.displacement);
}

static void emit_with_register(struct emitter *out, unsigned opcode, bool wide, int reg, int rm)
{
    emit_rex(out, wide, reg, NO_REGISTER, rm);
    emit_opcode(out, opcode);
    emit_fields(out, MOD_REGISTER, reg, rm);
}

static struct branch emit_displacement(struct emitter *out)
{
    uint8_t *field = out->cursor;
    emit_bytes(out, &(int32_t){0}, sizeof(int32_t));
    return (struct branch){out->overflowed ? NULL : field, out->address};
}

void emit_nop(struct emitter *out, unsigned size)
{
    for (; size >= 7; size -= 7)
        emit_with_memory(out, OPCODE_NOP, false, 0, memory_at(X86_RAX, INT16_MAX));
    if (size >= 3) {
        bool long_form = size >= 4;
        emit_with_memory(out, OPCODE_NOP, false, 0, memory_at(X86_RAX, long_form));
        size -= 3 + long_form;
    }
    if (size == 2)
        emit_byte(out, PREFIX_OPERAND_SIZE);
    if (size)
        emit_byte(out, OPCODE_NOP_BYTE);
}

void codegen_invalid(struct emitter *out)
{
    emit_opcode(out, OPCODE_UD2);
}

void emit_syscall(struct emitter *out)
{
    emit_opcode(out, OPCODE_SYSCALL);
}

void emit_load(struct emitter *out, int into, struct memory from, unsigned size)
{
    unsigned movzx = size == 1 ? OPCODE_MOVZX_BYTE : OPCODE_MOVZX_WORD;
    emit_with_memory(out, size <= 2 ? movzx : OPCODE_LOAD, size == 8, into, from);
}

void emit_store(struct emitter *out, struct memory into, int from, unsigned size)
{
    emit_with_memory(out, size == 1 ? OPCODE_STORE_BYTE : OPCODE_STORE, size == 8, from, into);
}

void emit_store_immediate(struct emitter *out, struct memory into, int32_t value, unsigned size)
{
    if (size == 2)
        emit_byte(out, PREFIX_OPERAND_SIZE);
    /* The opcode for a byte is the one before. */
    emit_with_memory(out, OPCODE_STORE_IMMEDIATE - (size == 1), size == 8, 0, into);
    emit_bytes(out, &value, MIN(size, sizeof value));
}

void emit_lea(struct emitter *out, int into, struct memory address, unsigned size)
{
    emit_with_memory(out, OPCODE_LEA, size == 8, into, address);
}

void emit_inc(struct emitter *out, struct memory counter, unsigned size)
{
    emit_with_memory(out, size == 1 ? OPCODE_GROUP4 : OPCODE_GROUP5, size == 8, GROUP_INC, counter);
}

void emit_move(struct emitter *out, int into, int from)
{
    emit_with_register(out, OPCODE_LOAD, true, into, from);
}

static struct branch emit_with_relative(struct emitter *out, unsigned opcode, int reg)
{
    emit_rex(out, true, reg, NO_REGISTER, NO_REGISTER);
    emit_opcode(out, opcode);
    emit_fields(out, 0, reg, RM_DISPLACEMENT);
    return emit_displacement(out);
}

struct branch emit_load_relative(struct emitter *out, int into)
{
    return emit_with_relative(out, OPCODE_LOAD, into);
}

struct branch emit_lea_later(struct emitter *out, int into)
{
    return emit_with_relative(out, OPCODE_LEA, into);
}

void emit_constant(struct emitter *out, int into, uint64_t value)
{
    bool wide = value > UINT32_MAX;
    if (wide && emit_reaches(out, value)) {
        codegen_link(emit_lea_later(out, into), value);
        return;
    }
    emit_rex(out, wide, NO_REGISTER, NO_REGISTER, into);
    emit_opcode(out, OPCODE_MOVE_IMMEDIATE + (into & 7));
    emit_bytes(out, &value, wide ? 8 : 4);
}

void emit_movzx(struct emitter *out, int into, int from, unsigned size)
{
    unsigned movzx = size == 1 ? OPCODE_MOVZX_BYTE : OPCODE_MOVZX_WORD;
    emit_with_register(out, size <= 2 ? movzx : OPCODE_LOAD, false, into, from);
}

void emit_bswap(struct emitter *out, int reg, unsigned size)
{
    emit_rex(out, size == 8, NO_REGISTER, NO_REGISTER, reg);
    emit_opcode(out, OPCODE_BSWAP + (reg & 7));
}

void emit_push_memory(struct emitter *out, struct memory from)
{
    emit_with_memory(out, OPCODE_GROUP5, false, GROUP_PUSH, from);
}

void emit_pop(struct emitter *out, int into)
{
    emit_rex(out, false, NO_REGISTER, NO_REGISTER, into);
    emit_opcode(out, OPCODE_POP + (into & 7));
}

void emit_arithmetic(struct emitter *out, enum arithmetic operation, int reg, int32_t value)
{
    emit_with_register(out, OPCODE_GROUP1, true, operation, reg);
    emit_bytes(out, &value, sizeof value);
}

void emit_arithmetic_memory(struct emitter *out, enum arithmetic operation, int reg,
                            struct memory operand)
{
    emit_with_memory(out, OPCODE_ADD + 8 * operation, true, reg, operand);
}

struct branch emit_add_relative(struct emitter *out, int reg)
{
    return emit_with_relative(out, OPCODE_ADD, reg);
}

void emit_compare(struct emitter *out, int left, int right)
{
    emit_with_register(out, OPCODE_ADD + 8 * ARITHMETIC_CMP, true, left, right);
}

void emit_compare_zero(struct emitter *out, struct memory operand, unsigned size)
{
    if (size == 2)
        emit_byte(out, PREFIX_OPERAND_SIZE);
    emit_with_memory(out, size == 1 ? OPCODE_GROUP1_BYTE : OPCODE_GROUP1_SHORT, size == 8,
                     ARITHMETIC_CMP, operand);
    emit_byte(out, 0);
}

void emit_test_memory(struct emitter *out, struct memory operand, uint32_t mask)
{
    emit_with_memory(out, OPCODE_TEST, false, 0, operand);
    emit_bytes(out, &mask, sizeof mask);
}

void emit_shift(struct emitter *out, enum shift direction, int reg, unsigned count)
{
    emit_with_register(out, OPCODE_GROUP2, true, direction, reg);
    emit_byte(out, count);
}

void emit_flags_to_ax(struct emitter *out)
{
    emit_opcode(out, OPCODE_LAHF);
    emit_with_register(out, OPCODE_SETO, false, 0, X86_RAX);
}

/* The sum overflows just if al is 1. */
void emit_flags_from_ax(struct emitter *out)
{
    emit_opcode(out, OPCODE_ADD_TO_AL);
    emit_byte(out, INT8_MAX);
    emit_opcode(out, OPCODE_SAHF);
}

/* A displacement may be changed while other threads run it, so it must lie in one cache line. */
static struct branch emit_linkable(struct emitter *out, unsigned opcode)
{
    unsigned room = CACHE_LINE - (out->address + 1 + (opcode > UINT8_MAX)) % CACHE_LINE;
    if (room < sizeof(int32_t))
        emit_nop(out, room);
    emit_opcode(out, opcode);
    return emit_displacement(out);
}

struct branch codegen_jump(struct emitter *out)
{
    return emit_linkable(out, OPCODE_JMP);
}

struct branch emit_call(struct emitter *out)
{
    return emit_linkable(out, OPCODE_CALL);
}

struct branch emit_jcc(struct emitter *out, unsigned condition)
{
    /* Never padded, which would part it from its compare; so never relinked either. */
    emit_opcode(out, OPCODE_JCC + condition);
    return emit_displacement(out);
}

void emit_jmp_memory(struct emitter *out, struct memory target)
{
    emit_with_memory(out, OPCODE_GROUP5, false, GROUP_JMP, target);
}

void emit_ret(struct emitter *out, uint16_t extra_bytes)
{
    emit_opcode(out, extra_bytes ? OPCODE_RET_IMMEDIATE : OPCODE_RET);
    emit_bytes(out, &extra_bytes, extra_bytes ? sizeof extra_bytes : 0);
}

void emit_jmp_absolute(struct emitter *out, uint64_t destination)
{
    emit_opcode(out, OPCODE_GROUP5);
    emit_fields(out, 0, GROUP_JMP, RM_DISPLACEMENT);
    /* 32-bit code has the address of the word where 64-bit code has the distance to it. */
    uint32_t place = emit_is_32_bit(out) ? out->address + sizeof place : 0;
    emit_bytes(out, &place, sizeof place);
    emit_bytes(out, &destination, emit_word_size(out));
}

struct branch emit_jmp_to_64_bits(struct emitter *out)
{
    emit_opcode(out, OPCODE_JMP_FAR);
    struct branch branch = {emit_displacement(out).field};
    emit_bytes(out, &(uint16_t){SEGMENT_CODE_64}, sizeof(uint16_t));
    return branch;
}

/* 64-bit mode has only the indirect form. */
void emit_change_to_32_bits(struct emitter *out)
{
    emit_opcode(out, OPCODE_GROUP5);
    emit_fields(out, 0, GROUP_JMP_FAR, RM_DISPLACEMENT);
    /* The program may have asked that unaligned accesses fault. */
    struct branch pointer = emit_displacement(out);
    codegen_align(out, sizeof(uint32_t));
    codegen_link(pointer, out->address);
    const uint32_t far[2] = {out->address + sizeof far, SEGMENT_CODE_32};
    emit_bytes(out, far, sizeof far);
}

struct branch emit_jmp_later_unless_rcx_zero(struct emitter *out)
{
    emit_opcode(out, OPCODE_JRCXZ);
    emit_byte(out, JMP_SIZE);
    emit_opcode(out, OPCODE_JMP);
    return emit_displacement(out);
}

void emit_jmp_unless_rcx_zero(struct emitter *out, uint64_t destination)
{
    codegen_link(emit_jmp_later_unless_rcx_zero(out), destination);
}

/* The jump hides in the operand of a nop, its opcode as the SIB byte, so nothing is taken on the
 * way past it. */
void emit_jmp_unless_rcx_one(struct emitter *out, uint64_t destination)
{
    enum {
        NOP_HEAD_SIZE = 3
    };
    emit_opcode(out, OPCODE_LOOP);
    emit_byte(out, NOP_HEAD_SIZE);
    emit_opcode(out, OPCODE_NOP);
    emit_fields(out, MOD_DISPLACEMENT_32, 0, RM_SIB);
    emit_opcode(out, OPCODE_JMP);
    codegen_link(emit_displacement(out), destination);
}

struct branch emit_short_branch(struct emitter *out, const uint8_t *bytes, size_t size)
{
    emit_bytes(out, bytes, size);
    emit_byte(out, 2);
    emit_opcode(out, OPCODE_JMP_SHORT);
    emit_byte(out, JMP_SIZE);
    emit_opcode(out, OPCODE_JMP);
    return emit_displacement(out);
}

void codegen_link(struct branch branch, uint64_t destination)
{
    typedef volatile int32_t __attribute__((aligned(1))) unaligned_field;
    /* The code at the destination is complete before a branch leads to it. */
    __atomic_thread_fence(__ATOMIC_RELEASE);
    if (branch.field)
        *(unaligned_field *)branch.field = (int32_t)(destination - branch.origin);
}

void codegen_align(struct emitter *out, unsigned alignment)
{
    emit_nop(out, -out->address % alignment);
}

void codegen_point(struct emitter *out, uint64_t pc, uint32_t flags)
{
    emitter_add_point(out, pc, flags | (out->scratch_stays_saved ? POINT_SECOND_SAVED : 0));
}
