/* What an instruction does to control flow. Plain data work, so every host has every set. */
#pragma once

#include "base/util.h"

enum isa {
    ISA_X86_64,
    ISA_X86_32,
    ISA_X86_16,
    ISA_A64,
};

enum insn_class {
    INSN_OTHER,
    INSN_CONDITIONAL, /* an edge either way */
    INSN_JUMP,
    INSN_CALL,
    INSN_INDIRECT_JUMP, /* an edge */
    INSN_INDIRECT_CALL, /* an edge */
    INSN_RETURN,
    INSN_FAR,  /* system calls, software interrupts, far transfers and exception returns */
    INSN_STOP, /* never falls through: ud2, hlt, udf */
};

enum {
    INSN_MAX_SIZE = 15
};

struct insn {
    uint64_t target; /* of a conditional branch, direct jump or direct call */
    uint8_t size;
    uint8_t class; /* enum insn_class */
};

/* Classifies the instruction at `address`. False if it is invalid, or longer than `available`. */
bool insn_classify(enum isa isa, const uint8_t *bytes, size_t available, uint64_t address,
                   struct insn *insn);

/* Of a pointer. */
static inline unsigned isa_word_size(enum isa isa)
{
    return isa == ISA_X86_32 ? sizeof(uint32_t) : sizeof(uint64_t);
}

/* Whether `target` means anything; it is 0 otherwise. */
static inline bool insn_is_direct(const struct insn *insn)
{
    return insn->class >= INSN_CONDITIONAL && insn->class <= INSN_CALL;
}
