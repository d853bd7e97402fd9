/* Copying instructions to another address. */
#include "arch/x86_64/codegen/relocate.h"

#include <string.h>

enum {
    OPCODE_NOP = 0x90,
    OPCODE_POPF = 0x9d
};

enum {
    MODRM_REG_MASK = 0x38,
    MODRM_DISPLACEMENT_32 = 0x80,
    REX_B = 0x01,
    VEX_NOT_B = 0x20,
    VEX_THREE_BYTES = 3,
};

bool codegen_reaches(struct range area, struct range addresses)
{
    return fits_32_bits((int64_t)(area.end - addresses.start)) &&
           fits_32_bits((int64_t)(addresses.end - area.start));
}

static uint64_t relative_target(const struct op *op)
{
    int32_t displacement;
    memcpy(&displacement, op->bytes + op->relative_offset, sizeof displacement);
    return op_next(op) + displacement;
}

int relocate_register(ZydisRegister reg)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
    return ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_GPR64 ? ZydisRegisterGetId(whole)
                                                                : NO_REGISTER;
}

/* One that needs neither a prefix bit nor a SIB byte. No instruction uses all of these. */
static int unused_register(const struct decoded *decoded)
{
    unsigned free =
        1 << X86_RAX | 1 << X86_RCX | 1 << X86_RDX | 1 << X86_RBX | 1 << X86_RSI | 1 << X86_RDI;
    for (unsigned i = 0; i < decoded->instruction.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
            relocate_register(operand->reg.value) != NO_REGISTER)
            free &= ~(1U << relocate_register(operand->reg.value));
    }
    return __builtin_ctz(free);
}

/* The bit that extends the base register means nothing beside rip, so it may be set. */
static void clear_base_extension(const ZydisDecodedInstruction *instruction, uint8_t *bytes)
{
    if (instruction->attributes & ZYDIS_ATTRIB_HAS_REX)
        bytes[instruction->raw.rex.offset] &= ~REX_B;
    else if (instruction->attributes & ZYDIS_ATTRIB_HAS_EVEX)
        bytes[instruction->raw.evex.offset + 1] |= VEX_NOT_B;
    else if (instruction->attributes & ZYDIS_ATTRIB_HAS_XOP)
        bytes[instruction->raw.xop.offset + 1] |= VEX_NOT_B;
    else if ((instruction->attributes & ZYDIS_ATTRIB_HAS_VEX) &&
             instruction->raw.vex.size == VEX_THREE_BYTES)
        bytes[instruction->raw.vex.offset + 1] |= VEX_NOT_B;
}

/* The operand is out of reach, so a borrowed register holds its address. */
static void copy_through_register(struct emitter *out, const struct op *op, uint8_t *bytes)
{
    struct decoded decoded;
    relocate_decode(op, &decoded);
    int reg = unused_register(&decoded);
    clear_base_extension(&decoded.instruction, bytes);
    bytes[op->modrm_offset] =
        (bytes[op->modrm_offset] & MODRM_REG_MASK) | MODRM_DISPLACEMENT_32 | reg;
    memset(bytes + op->relative_offset, 0, sizeof(int32_t));
    emit_store(out, THREAD_FIELD(spare[0]), reg, 8);
    emit_constant(out, reg, relative_target(op));
    codegen_point(out, op->pc, POINT_PARTIAL | (reg + 1) << POINT_SPARE_SHIFT);
    emit_bytes(out, bytes, op->insn.size);
    emit_load(out, reg, THREAD_FIELD(spare[0]), 8);
}

static bool is_transaction_start(const struct op *op)
{
    return op->insn.size >= 6 && op->bytes[op->insn.size - 6] == 0xc7 &&
           op->modrm_offset == op->insn.size - 5 && op->bytes[op->modrm_offset] == 0xf8;
}

/* The first trap comes one instruction after the flag is set. That must be none of the program's,
 * and end at a point that no later one replaces. */
static void catch_trap_flag(struct emitter *out, const struct op *op)
{
    for (int i = 0; i < 2; i++) {
        codegen_point(out, op_next(op), 0);
        emit_bytes(out, &(uint8_t){OPCODE_NOP}, 1);
    }
}

void codegen_copy(struct emitter *out, const struct op *op)
{
    if (is_transaction_start(op)) {
        /* A transaction may always fail, and this one does, with a status that says not to retry.
         */
        int32_t distance;
        memcpy(&distance, op->bytes + op->modrm_offset + 1, sizeof distance);
        emit_constant(out, X86_RAX, 0);
        codegen_exit(out, EXIT_RESUME, op_next(op) + distance, 0);
        return;
    }
    if (!op->relative_offset) {
        emit_bytes(out, op->bytes, op->insn.size);
        if (op->insn.size == 1 && op->bytes[0] == OPCODE_POPF)
            catch_trap_flag(out, op);
        return;
    }
    uint8_t bytes[INSN_MAX_SIZE];
    memcpy(bytes, op->bytes, op->insn.size);
    int64_t distance = (int64_t)(relative_target(op) - (out->address + op->insn.size));
    if (!fits_32_bits(distance)) {
        copy_through_register(out, op, bytes);
        return;
    }
    memcpy(bytes + op->relative_offset, &(int32_t){(int32_t)distance}, sizeof(int32_t));
    emit_bytes(out, bytes, op->insn.size);
}

void relocate_branch_operand(struct emitter *out, const struct op *op)
{
    const uint32_t saved = POINT_PARTIAL | POINT_FIRST_SAVED | POINT_SECOND_SAVED;
    struct decoded decoded;
    relocate_decode(op, &decoded);
    const ZydisDecodedOperand *operand = &decoded.operands[0];
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        emit_move(out, SECOND, relocate_register(operand->reg.value));
        return;
    }
    struct memory memory = memory_at(SECOND, 0);
    bool is_near = op->relative_offset && emit_reaches(out, relative_target(op));
    if (op->relative_offset && !is_near)
        emit_constant(out, SECOND, relative_target(op));
    else if (!op->relative_offset)
        memory = memory_indexed(relocate_register(operand->mem.base),
                                relocate_register(operand->mem.index), operand->mem.scale ?: 1,
                                (int32_t)operand->mem.disp.value);
    codegen_point(out, op->pc, saved);
    /* Segment and address-size prefixes mean the same on a load. */
    for (unsigned i = 0; i < decoded.instruction.raw.prefix_count; i++) {
        const uint8_t prefix_fs = 0x64, prefix_address_size = 0x67;
        uint8_t prefix = decoded.instruction.raw.prefixes[i].value;
        if (prefix == prefix_fs || prefix == prefix_address_size)
            emit_bytes(out, &prefix, 1);
    }
    if (is_near)
        codegen_link(emit_load_relative(out, SECOND), relative_target(op));
    else
        emit_load(out, SECOND, memory, 8);
}
