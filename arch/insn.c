#include "arch/insn_sets.h"

bool insn_classify(enum isa isa, const uint8_t *bytes, size_t available, uint64_t address,
                   struct insn *insn)
{
    if (isa == ISA_A64)
        return insn_classify_a64(bytes, available, address, insn);
    return insn_classify_x86(isa, bytes, available, address, insn);
}
