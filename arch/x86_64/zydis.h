/* Zydis's view of an instruction, for the files that need its encoding or its mnemonic. */
#pragma once

#include <Zydis/Zydis.h>

#include "arch/instruction.h"

struct x86_insn {
    uint64_t pc;
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

ZydisDecoder x86_decoder(enum isa isa);
/* In 64-bit mode, with the implicit operands too. */
bool x86_decode_bytes(const uint8_t *bytes, size_t available, struct x86_insn *insn);
/* The widest register that `reg` is a part of. */
ZydisRegister x86_whole_register(ZydisRegister reg);
/* OPERAND_NONE unless it is a general or a vector register. */
struct operand x86_register(ZydisRegister reg);
/* Only where it is: `size` and `use` are 0. */
struct operand x86_operand(const struct x86_insn *insn, unsigned index);
