/* How 64-bit code does what a 32-bit instruction does. Translations of 32-bit programs are 64-bit
 * code, so that they have r8 to r15 to work with, and share every sequence with those of 64-bit
 * programs. Plain data work; widen.c emits the code. */
#pragma once

#include "arch/x86_64/segments.h"
#include "arch/x86_64/zydis.h"

enum widening {
    WIDEN_NEVER,      /* the CPU changes to 32-bit mode for it, which takes about 100 cycles */
    WIDEN_IN_PLACE,   /* widening_rewrite() gives one instruction that does the same */
    WIDEN_TLS,        /* its address is gs plus registers, a sum that has to wrap at 4 GiB */
    WIDEN_PUSH,       /* 64-bit mode has no stack of 32-bit words */
    WIDEN_POP,        /* the same */
    WIDEN_LEAVE,      /* the same */
    WIDEN_PUSH_FLAGS, /* as WIDEN_NEVER, but the trap flag may be the agent's */
    WIDEN_USES_FS,    /* the same, and fs is the agent's */
    WIDEN_INVALID,    /* sysenter and syscall, of which each CPU refuses one */
};

enum {
    WIDENED_CAPACITY = INSN_MAX_SIZE + 2
};

/* The legacy prefixes of an instruction. */
struct prefixes {
    uint8_t count;
    uint8_t segment; /* the last such prefix, or 0 */
    bool has_operand_size, has_address_size;
};

struct prefixes widening_prefixes(const struct instruction *op);
/* For one that does not branch. `op` has the rest of its form. */
enum widening widening_choose(const struct instruction *op, const struct x86_insn *insn);
/* Gives the size. */
size_t widening_rewrite(const struct instruction *op, uint8_t into[WIDENED_CAPACITY]);
