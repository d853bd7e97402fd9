/* Instructions with their operands, for the other files of this folder. */
#pragma once

#include <Zydis/Zydis.h>

#include "arch/probing.h"

struct x86_insn {
    uint64_t pc;
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

bool x86_decode(const struct code_window *code, uint64_t pc, struct x86_insn *insn);
/* The widest register that `reg` is a part of. */
ZydisRegister x86_whole_register(ZydisRegister reg);
/* False for what the agent cannot read. */
bool x86_describe_operand(const struct x86_insn *insn, unsigned index, struct operand *operand);
