/* Instructions as Intel PT treats them. */
#pragma once

#include "arch/insn.h"

enum {
    /* A class beside those of enum insn_class. It falls through, but may turn tracing off. */
    X86_INSN_WRITES_CR3 = 32
};

/* As insn_classify(), but INSN_FAR is whatever needs a TIP without being a decision or a near
 * return. It also knows FRED and APX, which Zydis does not. */
bool x86_classify_traced(enum isa isa, const uint8_t *bytes, size_t available, uint64_t address,
                         struct insn *insn);
