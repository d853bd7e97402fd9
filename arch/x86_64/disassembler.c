#include <Zydis/Zydis.h>
#include <stdlib.h>

#include "arch/disassembler_sets.h"

#define NUMBER(name) (ZYDIS_REGISTER_##name - ZYDIS_REGISTER_RAX)

struct x86_disassembler {
    struct disassembler base;
    ZydisDecoder decoder;
    ZydisFormatter formatter;
};

struct decoded {
    ZydisDecodedInstruction insn;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool decode(struct disassembler *self, const uint8_t *bytes, size_t available,
                   struct decoded *decoded)
{
    const ZydisDecoder *decoder = &((struct x86_disassembler *)self)->decoder;
    return ZYAN_SUCCESS(
        ZydisDecoderDecodeFull(decoder, bytes, available, &decoded->insn, decoded->operands));
}

static bool x86_text(struct disassembler *self, const uint8_t *bytes, size_t available,
                     uint64_t address, char *text)
{
    struct decoded decoded;
    return decode(self, bytes, available, &decoded) &&
           ZYAN_SUCCESS(ZydisFormatterFormatInstruction(
               &((struct x86_disassembler *)self)->formatter, &decoded.insn, decoded.operands,
               decoded.insn.operand_count_visible, text, DISASSEMBLY_MAX_SIZE, address, NULL));
}

static uint8_t register_number(ZydisRegister name)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    bool is_general = whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15;
    return is_general ? whole - ZYDIS_REGISTER_RAX : REGISTER_NONE;
}

static uint8_t operand_register(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? register_number(operand->reg.value)
                                                        : REGISTER_NONE;
}

static void describe_operands(const struct decoded *decoded, uint64_t next,
                              struct insn_effect *effect)
{
    for (unsigned i = 0; i < decoded->insn.operand_count; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        bool is_written = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
        if (is_written && operand_register(operand) != REGISTER_NONE)
            effect->written |= 1u << operand_register(operand);
        if ((operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ) &&
            operand_register(operand) != REGISTER_NONE)
            effect->read |= 1u << operand_register(operand);
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || i >= decoded->insn.operand_count_visible)
            continue;
        if (operand->mem.base == ZYDIS_REGISTER_RIP)
            effect->slot = next + operand->mem.disp.value;
        if (is_written) {
            effect->action = ACTION_STORE;
            effect->operand = register_number(operand->mem.base);
            effect->index = register_number(operand->mem.index);
            effect->displacement = operand->mem.disp.value;
        }
    }
}

static void describe_lea(const ZydisDecodedOperand *memory, struct insn_effect *effect)
{
    effect->source = register_number(memory->mem.base);
    effect->addend = register_number(memory->mem.index);
    effect->constant = effect->slot ?: (uint64_t)memory->mem.disp.value;
    if (effect->slot)
        effect->value = VALUE_ADDRESS;
    else
        effect->value = effect->addend == REGISTER_NONE ? VALUE_OFFSET : VALUE_SUM;
}

static void describe_value(const struct decoded *decoded, struct insn_effect *effect)
{
    const ZydisDecodedOperand *second = &decoded->operands[1];
    bool is_immediate = second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    effect->destination = operand_register(&decoded->operands[0]);
    effect->source = operand_register(second);
    effect->constant = is_immediate ? second->imm.value.u : 0;
    switch (decoded->insn.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVZX:
    case ZYDIS_MNEMONIC_MOVSXD:
        effect->value = is_immediate ? VALUE_NUMBER : VALUE_OFFSET;
        break;
    case ZYDIS_MNEMONIC_XOR:
        effect->value = effect->source == effect->destination ? VALUE_NUMBER : VALUE_UNKNOWN;
        break;
    case ZYDIS_MNEMONIC_ADD:
        effect->value = is_immediate ? VALUE_OFFSET : VALUE_SUM;
        effect->addend = effect->source;
        effect->source = effect->destination;
        break;
    case ZYDIS_MNEMONIC_LEA:
        describe_lea(second, effect);
        break;
    default:
        break;
    }
}

static bool x86_effect(struct disassembler *self, const uint8_t *bytes, size_t available,
                       uint64_t address, struct insn_effect *effect)
{
    struct decoded decoded;
    if (!decode(self, bytes, available, &decoded))
        return false;
    const ZydisDecodedInstruction *insn = &decoded.insn;
    describe_operands(&decoded, address + insn->length, effect);
    if (insn->operand_count_visible == 2)
        describe_value(&decoded, effect);
    if (insn->mnemonic == ZYDIS_MNEMONIC_DIV || insn->mnemonic == ZYDIS_MNEMONIC_IDIV) {
        effect->action = ACTION_DIVIDE;
        effect->operand = operand_register(&decoded.operands[0]);
    } else if ((insn->attributes & ZYDIS_ATTRIB_HAS_REP) &&
               (decoded.operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)) {
        effect->action = ACTION_REPEAT;
        effect->operand = NUMBER(RCX);
    }
    effect->sets_flags = insn->cpu_flags && insn->cpu_flags->modified;
    effect->tests_flags = insn->cpu_flags && insn->cpu_flags->tested;
    effect->is_padding =
        insn->mnemonic == ZYDIS_MNEMONIC_NOP || insn->mnemonic == ZYDIS_MNEMONIC_INT3;
    return true;
}

static void init_formatter(ZydisFormatter *formatter)
{
    static const ZydisFormatterProperty turned_off[] = {
        ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
        ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_FORMATTER_PROP_IMM_PADDING};
    ZydisFormatterInit(formatter, ZYDIS_FORMATTER_STYLE_INTEL);
    for (size_t i = 0; i < COUNT_OF(turned_off); i++)
        ZydisFormatterSetProperty(formatter, turned_off[i], 0);
}

struct disassembler *disassembler_create_x86(enum isa isa)
{
    struct x86_disassembler *self = malloc(sizeof *self);
    if (!self)
        return NULL;
    self->base = (struct disassembler){
        .text = x86_text,
        .effect = x86_effect,
        .arguments = {NUMBER(RDI), NUMBER(RSI), NUMBER(RDX), NUMBER(RCX), NUMBER(R8), NUMBER(R9)},
        .argument_count = isa == ISA_X86_64 ? 6 : 0,
        .preserved = 1u << NUMBER(RBX) | 1u << NUMBER(RBP) | 0xfu << NUMBER(R12),
    };
    if (isa == ISA_X86_64)
        ZydisDecoderInit(&self->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    else if (isa == ISA_X86_32)
        ZydisDecoderInit(&self->decoder, ZYDIS_MACHINE_MODE_LEGACY_32, ZYDIS_STACK_WIDTH_32);
    else
        ZydisDecoderInit(&self->decoder, ZYDIS_MACHINE_MODE_LEGACY_16, ZYDIS_STACK_WIDTH_16);
    init_formatter(&self->formatter);
    return &self->base;
}
