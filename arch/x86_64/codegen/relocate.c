/* Copying instructions to another address. */
#include <string.h>

#include "arch/x86_64/codegen/emit.h"
#include "arch/x86_64/i386/widen.h"
#include "arch/x86_64/segments.h"
#include "arch/x86_64/zydis.h"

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

static uint64_t relative_target(const struct instruction *op)
{
    int32_t displacement;
    memcpy(&displacement, op->bytes + op->form.relative_offset, sizeof displacement);
    return instruction_next(op) + displacement;
}

bool codegen_can_address(const struct operand *access)
{
    return !access->modifier && access->index != OPERAND_UNKNOWN;
}

void codegen_load_address(struct emitter *out, uint64_t pc, const struct operand *access,
                          int32_t bias)
{
    if (access->base == OPERAND_PC)
        emit_constant(out, SECOND, pc + access->constant);
    else if (!fits_32_bits(access->constant) && !emit_widens(out))
        emit_constant(out, SECOND, access->constant);
    else
        emit_lea(out, SECOND, memory_of_operand(access), isa_word_size(out->isa));
    if (bias)
        emit_lea(out, SECOND, memory_at(SECOND, bias), 8);
}

/* One that needs neither a prefix bit nor a SIB byte. No instruction uses all of these. */
static int unused_register(const struct x86_insn *insn)
{
    unsigned free =
        1 << X86_RAX | 1 << X86_RCX | 1 << X86_RDX | 1 << X86_RBX | 1 << X86_RSI | 1 << X86_RDI;
    for (unsigned i = 0; i < insn->info.operand_count; i++) {
        struct operand operand = x86_operand(insn, i);
        if (operand.kind == OPERAND_REGISTER)
            free &= ~(1U << operand.base);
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
static void copy_through_register(struct emitter *out, const struct instruction *op, uint8_t *bytes)
{
    struct x86_insn decoded;
    x86_decode_bytes(op->isa, op->bytes, op->insn.size, &decoded);
    int reg = unused_register(&decoded);
    clear_base_extension(&decoded.info, bytes);
    bytes[op->form.modrm_offset] =
        (bytes[op->form.modrm_offset] & MODRM_REG_MASK) | MODRM_DISPLACEMENT_32 | reg;
    memset(bytes + op->form.relative_offset, 0, sizeof(int32_t));
    emit_store(out, THREAD_FIELD(spare[0]), reg, 8);
    emit_constant(out, reg, relative_target(op));
    codegen_point(out, op->pc, POINT_PARTIAL | (reg + 1) << POINT_SPARE_SHIFT);
    emit_bytes(out, bytes, op->insn.size);
    emit_load(out, reg, THREAD_FIELD(spare[0]), 8);
}

static bool is_transaction_start(const struct instruction *op)
{
    return op->insn.size >= 6 && op->bytes[op->insn.size - 6] == 0xc7 &&
           op->form.modrm_offset == op->insn.size - 5 && op->bytes[op->form.modrm_offset] == 0xf8;
}

/* The first trap comes one instruction after the flag is set. That must be none of the program's,
 * and end at a point that no later one replaces. */
static void catch_trap_flag(struct emitter *out, const struct instruction *op)
{
    for (int i = 0; i < 2; i++) {
        codegen_point(out, instruction_next(op), 0);
        emit_bytes(out, &(uint8_t){OPCODE_NOP}, 1);
    }
}

void codegen_copy(struct emitter *out, const struct instruction *op)
{
    if (is_transaction_start(op)) {
        /* A transaction may always fail. This one does, with a status that says not to retry. */
        int32_t distance;
        memcpy(&distance, op->bytes + op->form.modrm_offset + 1, sizeof distance);
        emit_constant(out, X86_RAX, 0);
        codegen_exit(out, EXIT_RESUME, instruction_next(op) + distance);
        return;
    }
    if (!op->form.relative_offset) {
        if (emit_widens(out))
            widen_copy(out, op);
        else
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
    memcpy(bytes + op->form.relative_offset, &(int32_t){(int32_t)distance}, sizeof(int32_t));
    emit_bytes(out, bytes, op->insn.size);
}

void codegen_load_target(struct emitter *out, const struct instruction *op)
{
    const uint32_t saved = POINT_PARTIAL | POINT_FIRST_SAVED | POINT_SECOND_SAVED;
    codegen_save(out, SCRATCH_BOTH);
    if (emit_widens(out)) {
        widen_load_target(out, op);
        return;
    }
    struct x86_insn decoded;
    x86_decode_bytes(op->isa, op->bytes, op->insn.size, &decoded);
    struct operand operand = x86_operand(&decoded, 0);
    if (operand.kind == OPERAND_REGISTER) {
        emit_move(out, SECOND, operand.base);
        return;
    }
    struct memory memory = memory_at(SECOND, 0);
    bool is_near = op->form.relative_offset && emit_reaches(out, relative_target(op));
    if (op->form.relative_offset && !is_near)
        emit_constant(out, SECOND, relative_target(op));
    else if (!op->form.relative_offset)
        memory = memory_of_operand(&operand);
    codegen_point(out, op->pc, saved);
    /* Segment and address-size prefixes mean the same on a load. */
    for (unsigned i = 0; i < decoded.info.raw.prefix_count; i++) {
        uint8_t prefix = decoded.info.raw.prefixes[i].value;
        if (prefix == PREFIX_FS || prefix == PREFIX_ADDRESS_SIZE)
            emit_bytes(out, &prefix, 1);
    }
    if (is_near)
        codegen_link(emit_load_relative(out, SECOND), relative_target(op));
    else
        emit_load(out, SECOND, memory, 8);
}
