#include "arch/x86_64/insn_parts.h"
#include "arch/x86_64/zydis.h"

ZydisDecoder x86_decoder(enum isa isa)
{
    ZydisDecoder decoder;
    if (isa == ISA_X86_64)
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    else if (isa == ISA_X86_32)
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
    else
        ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LEGACY_16, ZYDIS_STACK_WIDTH_16);
    return decoder;
}

bool x86_decode_bytes(enum isa isa, const uint8_t *bytes, size_t available, struct x86_insn *insn)
{
    ZydisDecoder decoder = x86_decoder(isa);
    return ZYAN_SUCCESS(
        ZydisDecoderDecodeFull(&decoder, bytes, available, &insn->info, insn->operands));
}

static enum insn_class class_of(const ZydisDecodedInstruction *decoded)
{
    bool relative = decoded->raw.imm[0].is_relative;
    if (decoded->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR)
        return INSN_FAR;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
        return relative ? INSN_JUMP : INSN_INDIRECT_JUMP;
    case ZYDIS_MNEMONIC_CALL:
        return relative ? INSN_CALL : INSN_INDIRECT_CALL;
    case ZYDIS_MNEMONIC_RET:
        return INSN_RETURN;
    case ZYDIS_MNEMONIC_INT:
    case ZYDIS_MNEMONIC_INT1:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_INTO:
    case ZYDIS_MNEMONIC_IRET:
    case ZYDIS_MNEMONIC_IRETD:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_UIRET:
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_SYSEXIT:
    case ZYDIS_MNEMONIC_SYSRET:
    case ZYDIS_MNEMONIC_VMCALL:
    case ZYDIS_MNEMONIC_VMLAUNCH:
    case ZYDIS_MNEMONIC_VMRESUME:
        return INSN_FAR;
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        return INSN_STOP;
    case ZYDIS_MNEMONIC_XBEGIN: /* an abort is an event, not a decision */
        return INSN_OTHER;
    default:
        return relative ? INSN_CONDITIONAL : INSN_OTHER;
    }
}

static uint64_t target_of(enum isa isa, const ZydisDecodedInstruction *decoded, uint64_t address)
{
    uint64_t target = address + decoded->length + (uint64_t)decoded->raw.imm[0].value.s;
    if (isa == ISA_X86_64)
        return target;
    /* A 16-bit offset wraps inside its segment, which is taken to be aligned. */
    if (isa == ISA_X86_16 && decoded->operand_width == 16)
        return (address & ~0xffffULL) | (uint16_t)target;
    return decoded->operand_width == 16 ? (uint16_t)target : (uint32_t)target;
}

static uint16_t opcode_of(const ZydisDecodedInstruction *decoded)
{
    if (decoded->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
        decoded->opcode_map > ZYDIS_OPCODE_MAP_0F)
        return X86_MAP_OTHER;
    return decoded->opcode + (decoded->opcode_map == ZYDIS_OPCODE_MAP_0F ? X86_MAP_0F : 0);
}

bool x86_parts_from_zydis(enum isa isa, const uint8_t *bytes, size_t available, uint64_t address,
                          struct x86_parts *parts)
{
    ZydisDecoder decoder = x86_decoder(isa);
    ZydisDecodedInstruction decoded;
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, available, &decoded)))
        return false;
    /* Zydis also knows the Knights Corner coprocessor, whose encodings no CPU runs. */
    if (decoded.meta.isa_ext == ZYDIS_ISA_EXT_KNC || decoded.meta.isa_ext == ZYDIS_ISA_EXT_KNCE ||
        decoded.meta.isa_ext == ZYDIS_ISA_EXT_KNCV)
        return false;
    *parts = (struct x86_parts){
        .insn = {.size = decoded.length, .class = class_of(&decoded)},
        .opcode = opcode_of(&decoded),
        .modrm = decoded.attributes & ZYDIS_ATTRIB_HAS_MODRM ? bytes[decoded.raw.modrm.offset] : 0,
        .immediate_size = (decoded.raw.imm[0].size + decoded.raw.imm[1].size) / 8,
    };
    if (insn_is_direct(&parts->insn))
        parts->insn.target = target_of(isa, &decoded, address);
    return true;
}
