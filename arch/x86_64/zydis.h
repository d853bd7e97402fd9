/* Zydis's view of an instruction, for the files that need its encoding or its mnemonic. */
#pragma once

#include <Zydis/Zydis.h>

#include "arch/instruction.h"

struct x86_insn {
    uint64_t pc;
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static inline bool x86_is_32_bit(const struct x86_insn *insn)
{
    return insn->info.machine_mode == ZYDIS_MACHINE_MODE_LEGACY_32;
}

ZydisDecoder x86_decoder(enum isa isa);
/* With the implicit operands too. */
bool x86_decode_bytes(enum isa isa, const uint8_t *bytes, size_t available, struct x86_insn *insn);
/* The widest register that `reg` is a part of. */
ZydisRegister x86_whole_register(ZydisRegister reg);
/* OPERAND_NONE unless it is a general or a vector register. */
struct operand x86_register(ZydisRegister reg);
/* Only where it is: `size` and `use` are 0. */
struct operand x86_operand(const struct x86_insn *insn, unsigned index);
/* Whether that is the thread's guard for stack frames. */
bool x86_is_canary(const struct x86_insn *insn, const struct operand *operand);
