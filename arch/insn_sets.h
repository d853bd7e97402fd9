/* The classifiers behind insn_classify(), with its contract. */
#pragma once

#include "arch/insn.h"

bool insn_classify_a64(const uint8_t *bytes, size_t available, uint64_t address, struct insn *insn);
/* Every encoding, through Zydis. */
bool insn_classify_x86(enum isa isa, const uint8_t *bytes, size_t available, uint64_t address,
                       struct insn *insn);
