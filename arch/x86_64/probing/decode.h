/* Instructions with their operands, for the other files of this folder. */
#pragma once

#include "arch/probing.h"
#include "arch/x86_64/zydis.h"

/* With its explicit operands alone, which is quicker. */
bool x86_decode(const struct code_window *code, uint64_t pc, struct x86_insn *insn);
/* False for what the agent cannot read. */
bool x86_describe_operand(const struct x86_insn *insn, unsigned index, struct operand *operand);
