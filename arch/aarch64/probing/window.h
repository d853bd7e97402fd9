#pragma once

#include <string.h>

#include "arch/aarch64/probing/terms.h"
#include "arch/probing.h"

/* The instruction at `pc`; outside the window, 0, which is udf. */
static inline uint32_t window_word(const struct code_window *code, uint64_t pc)
{
    uint32_t word = 0;
    if (range_holds(code->addresses, pc) && code->addresses.end - pc >= sizeof word)
        memcpy(&word, code->bytes + (pc - code->addresses.start), sizeof word);
    return word;
}

static inline bool window_classify(const struct code_window *code, uint64_t pc, struct insn *insn)
{
    uint32_t word = window_word(code, pc);
    return pc % A64_SIZE == 0 && range_holds(code->addresses, pc) &&
           insn_classify(ISA_A64, (const uint8_t *)&word, sizeof word, pc, insn);
}
