#include "arch/x86_64/probing/decode.h"

#include <string.h>

#include "arch/x86_64/probing/terms.h"

enum {
    OPCODE_LOOPNE = 0xe0,
};

bool x86_decode(const struct code_window *code, uint64_t pc, struct x86_insn *insn)
{
    ZydisDecoder decoder = x86_decoder(ISA_X86_64);
    ZydisDecoderContext context;
    insn->pc = pc;
    return range_holds(code->addresses, pc) &&
           ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, &context,
                                                      code->bytes + (pc - code->addresses.start),
                                                      code->addresses.end - pc, &insn->info)) &&
           ZYAN_SUCCESS(ZydisDecoderDecodeOperands(&decoder, &context, &insn->info, insn->operands,
                                                   insn->info.operand_count_visible));
}

bool x86_describe_operand(const struct x86_insn *insn, unsigned index, struct operand *operand)
{
    *operand = x86_operand(insn, index);
    if (operand->kind == OPERAND_VECTOR)
        return operand->base < X86_REGISTER_COUNT;
    return operand->kind != OPERAND_NONE && !(operand->modifier & MODIFIER_GS);
}

bool probing_find_register(const char *name, struct operand *operand, unsigned *size)
{
    for (ZydisRegister reg = ZYDIS_REGISTER_AL; reg <= ZYDIS_REGISTER_R15; reg++) {
        if (strcmp(ZydisRegisterGetString(reg), name) == 0) {
            *size = ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, reg) / 8;
            *operand = x86_register(reg);
            return true;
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
