#include "arch/x86_64/probing/decode.h"

#include <string.h>

#include "arch/x86_64/probing/terms.h"

enum {
    OPCODE_LOOPNE = 0xe0,
    HIGH_BYTE_SHIFT = 8,
};

bool x86_decode(const struct code_window *code, uint64_t pc, struct x86_insn *insn)
{
    ZydisDecoder decoder;
    ZydisDecoderContext context;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    insn->pc = pc;
    return range_holds(code->addresses, pc) &&
           ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, &context,
                                                      code->bytes + (pc - code->addresses.start),
                                                      code->addresses.end - pc, &insn->info)) &&
           ZYAN_SUCCESS(ZydisDecoderDecodeOperands(&decoder, &context, &insn->info, insn->operands,
                                                   insn->info.operand_count_visible));
}

ZydisRegister x86_whole_register(ZydisRegister reg)
{
    return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
}

static bool describe_register(ZydisRegister reg, struct operand *operand)
{
    ZydisRegister whole = x86_whole_register(reg);
    *operand = operand_register((uint8_t)ZydisRegisterGetId(whole));
    if (reg >= ZYDIS_REGISTER_AH && reg <= ZYDIS_REGISTER_BH)
        operand->shift = HIGH_BYTE_SHIFT;
    if (ZydisRegisterGetClass(whole) == ZYDIS_REGCLASS_ZMM)
        operand->kind = OPERAND_VECTOR;
    else if (ZydisRegisterGetClass(whole) != ZYDIS_REGCLASS_GPR64)
        return false;
    return operand->base < X86_REGISTER_COUNT;
}

static uint8_t address_register(ZydisRegister reg)
{
    if (reg == ZYDIS_REGISTER_RIP || reg == ZYDIS_REGISTER_EIP)
        return OPERAND_PC;
    return reg ? (uint8_t)ZydisRegisterGetId(x86_whole_register(reg)) : OPERAND_ABSENT;
}

static bool describe_memory(const struct x86_insn *insn, const ZydisDecodedOperandMem *memory,
                            struct operand *operand)
{
    *operand = operand_memory(address_register(memory->base), memory->disp.value);
    operand->index = address_register(memory->index);
    operand->shift = __builtin_ctz(memory->scale ?: 1);
    if (operand->base == OPERAND_PC)
        operand->constant += insn->info.length;
    operand->modifier = (memory->segment == ZYDIS_REGISTER_FS ? MODIFIER_FS : 0) |
                        (insn->info.address_width == 32 ? MODIFIER_ADDRESS_32 : 0);
    return memory->segment != ZYDIS_REGISTER_GS;
}

bool x86_describe_operand(const struct x86_insn *insn, unsigned index, struct operand *operand)
{
    const ZydisDecodedOperand *decoded = &insn->operands[index];
    switch (decoded->type) {
    case ZYDIS_OPERAND_TYPE_IMMEDIATE:
        *operand = operand_constant(decoded->imm.value.s);
        return true;
    case ZYDIS_OPERAND_TYPE_REGISTER:
        return describe_register(decoded->reg.value, operand);
    case ZYDIS_OPERAND_TYPE_MEMORY:
        return describe_memory(insn, &decoded->mem, operand);
    default:
        return false;
    }
}

bool probing_find_register(const char *name, struct operand *operand, unsigned *size)
{
    for (ZydisRegister reg = ZYDIS_REGISTER_AL; reg <= ZYDIS_REGISTER_R15; reg++) {
        if (strcmp(ZydisRegisterGetString(reg), name) == 0) {
            *size = ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, reg) / 8;
            return describe_register(reg, operand);
        }
    }
    return false;
}

static uint32_t branch_condition(const ZydisDecodedInstruction *info)
{
    if (info->opcode < OPCODE_LOOPNE)
        return info->opcode & CONDITION_BITS;
    return (CONDITION_LOOPNE + info->opcode - OPCODE_LOOPNE) |
           (info->address_width == 32 ? CONDITION_COUNTS_ECX : 0);
}

bool probing_find_decision(const struct code_window *code, uint64_t pc, struct decision *found)
{
    struct x86_insn insn;
    struct insn flow;
    if (!x86_decode(code, pc, &insn) ||
        !insn_classify(ISA_X86_64, code->bytes + (pc - code->addresses.start), insn.info.length, pc,
                       &flow))
        return false;
    *found = (struct decision){.size = flow.size};
    if (flow.class == INSN_INDIRECT_JUMP || flow.class == INSN_INDIRECT_CALL)
        return x86_describe_operand(&insn, 0, &found->destination);
    found->destination = operand_constant((int64_t)(flow.target - pc));
    found->condition = branch_condition(&insn.info);
    return flow.class == INSN_CONDITIONAL;
}
