/* What the translator needs to know of an instruction. */
#include "arch/x86_64/codegen/relocate.h"

/* `inc` leaves the carry alone. */
#define INC_FLAGS \
    (ZYDIS_CPUFLAG_PF | ZYDIS_CPUFLAG_AF | ZYDIS_CPUFLAG_ZF | ZYDIS_CPUFLAG_SF | ZYDIS_CPUFLAG_OF)
const uint16_t COUNTER_FLAGS = INC_FLAGS, ARITHMETIC_FLAGS = INC_FLAGS | ZYDIS_CPUFLAG_CF;

static const ZydisDecoder *decoder(void)
{
    static _Thread_local ZydisDecoder instance;
    static _Thread_local bool ready;
    if (!ready)
        ZydisDecoderInit(&instance, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ready = true;
    return &instance;
}

void relocate_decode(const struct op *op, struct decoded *decoded)
{
    ZydisDecoderDecodeFull(decoder(), op->bytes, op->insn.size, &decoded->instruction,
                           decoded->operands);
}

/* With a count of 0, shifts and repeated compares leave the flags as they were. */
static bool always_writes_flags(const ZydisDecodedInstruction *instruction)
{
    switch (instruction->meta.category) {
    case ZYDIS_CATEGORY_SHIFT:
    case ZYDIS_CATEGORY_ROTATE:
        return instruction->raw.imm[0].size ? (instruction->raw.imm[0].value.u & 31) != 0
                                            : (instruction->opcode & ~1) == 0xd0;
    case ZYDIS_CATEGORY_STRINGOP:
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_INTERRUPT:
        return false;
    default:
        return true;
    }
}

static uint8_t opcode_offset(const ZydisDecodedInstruction *instruction)
{
    /* Only conditional branches need it, and their displacement follows the opcode. */
    return instruction->raw.imm[0].offset ? instruction->raw.imm[0].offset - 1 : 0;
}

static bool names_second(const struct op *op)
{
    struct decoded decoded;
    relocate_decode(op, &decoded);
    for (unsigned i = 0; i < decoded.instruction.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded.operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER
                ? relocate_register(operand->reg.value) == SECOND
                : operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                      (relocate_register(operand->mem.base) == SECOND ||
                       relocate_register(operand->mem.index) == SECOND))
            return true;
    }
    return false;
}

/* Decoding operands is slow, so the encoding's fields rule most instructions out first. */
static bool may_use_second(const struct op *op, const ZydisDecodedInstruction *instruction)
{
    const unsigned low_bits = SECOND & 7;
    const ZydisDecodedInstructionRaw *raw = &instruction->raw;
    if (op->insn.class == INSN_FAR)
        return !op->is_syscall;
    if (instruction->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
        return names_second(op);
    unsigned base = instruction->attributes & ZYDIS_ATTRIB_HAS_SIB     ? raw->sib.base
                    : instruction->attributes & ZYDIS_ATTRIB_HAS_MODRM ? raw->modrm.rm
                                                                       : instruction->opcode & 7U;
    return (raw->rex.R && raw->modrm.reg == low_bits) ||
           (raw->rex.X && raw->sib.index == low_bits) || (raw->rex.B && base == low_bits);
}

static uint8_t stem_size(const ZydisDecodedInstruction *instruction)
{
    ZydisInstructionCategory category = instruction->meta.category;
    if (category == ZYDIS_CATEGORY_SHIFT || category == ZYDIS_CATEGORY_ROTATE ||
        instruction->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
        return instruction->length;
    return instruction->raw.disp.offset ?: instruction->raw.imm[0].offset ?: instruction->length;
}

bool codegen_decode(const uint8_t *bytes, size_t available, uint64_t pc, struct op *op)
{
    ZydisDecodedInstruction instruction;
    *op = (struct op){.pc = pc, .bytes = bytes};
    if (!insn_classify(ISA_X86_64, bytes, available, pc, &op->insn) ||
        ZYAN_FAILED(ZydisDecoderDecodeInstruction(decoder(), NULL, bytes, available, &instruction)))
        return false;
    op->is_syscall = instruction.mnemonic == ZYDIS_MNEMONIC_SYSCALL;
    op->is_padding = instruction.mnemonic == ZYDIS_MNEMONIC_NOP ||
                     instruction.mnemonic == ZYDIS_MNEMONIC_ENDBR64;
    op->may_use_scratch = may_use_second(op, &instruction);
    op->stem_size = stem_size(&instruction);
    op->opcode_offset = opcode_offset(&instruction);
    op->modrm_offset = instruction.raw.modrm.offset;
    if ((instruction.attributes & ZYDIS_ATTRIB_HAS_MODRM) && instruction.raw.modrm.mod == 0 &&
        instruction.raw.modrm.rm == 5 && instruction.raw.disp.size == 32)
        op->relative_offset = instruction.raw.disp.offset;
    const ZydisAccessedFlags *flags = instruction.cpu_flags;
    if (flags) {
        op->flags_read = flags->tested & ARITHMETIC_FLAGS;
        if (always_writes_flags(&instruction))
            op->flags_killed = (flags->modified | flags->set_0 | flags->set_1 | flags->undefined) &
                               ARITHMETIC_FLAGS;
    }
    return true;
}

bool codegen_available(void)
{
    return true;
}

bool codegen_may_store(const struct op *op)
{
    struct decoded decoded;
    relocate_decode(op, &decoded);
    for (unsigned i = 0; i < decoded.instruction.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded.operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base != ZYDIS_REGISTER_RSP &&
            (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            return true;
    }
    return false;
}
