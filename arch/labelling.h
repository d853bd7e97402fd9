/* The code that calls the agent where labels may be met, if config.h has HAVE_LABELS. Each
 * sequence comes before its instruction. arch/following.h has the agent's side. */
#pragma once

#include "arch/codegen.h"

/* Whether the program may read the flags that it has before an instruction, and after it. */
struct flag_liveness {
    bool before, after;
};

/* The way to the agent, in the cold code. */
struct label_visit {
    uint8_t *site;
    uint64_t code;
};

/* What it takes to check one instruction. A zeroed one checks nothing. */
struct inline_check {
    uint64_t pc;
    uint32_t registers;    /* as in a label_head */
    struct operand access; /* or OPERAND_NONE */
    uint8_t kind;          /* the architecture's own */
    bool keeps_flags;
    /* What the instruction does to addresses: the registers that it changes, apart from that. */
    uint32_t written;
    int8_t stack_change;
    struct label_visit visit;
};

enum {
    GUARD_BRANCHES = 24
};

/* One check for a stretch of instructions, and where it finds a label. */
struct label_guard {
    unsigned saved, count;
    struct branch branches[GUARD_BRANCHES];
};

struct inline_check labelling_prepare(struct emitter *cold, const struct instruction *op,
                                      struct flag_liveness flags);
/* The agent comes back to the end of this. */
void labelling_emit_check(struct emitter *out, const struct inline_check *check);
/* Checks the registers of `count` instructions in a row, and the memory whose address is known
 * already. `*rest` gets a bit for each that still needs labelling_emit_rest(); so at most 64. */
void labelling_emit_guard(struct emitter *out, const struct inline_check *checks, size_t count,
                          struct label_guard *guard, uint64_t *rest);
/* If this finds a label, the agent comes back to the end of the instruction's whole check. */
void labelling_emit_rest(struct emitter *out, const struct inline_check *check);
/* Where a guard that finds a label goes on, with the state that it began with. */
void labelling_emit_detour(struct emitter *out, const struct label_guard *guard);

/* Always calls the agent. */
void labelling_emit_routine(struct emitter *out, struct emitter *cold, struct label_site site);
/* These keep the head's `depth` and `contexts`. */
void labelling_emit_call(struct emitter *out, uint32_t hash);
void labelling_emit_return(struct emitter *out, struct emitter *cold, uint64_t pc);

/* The name for an index of a label_store's `gaps`, or NULL. */
const char *labelling_mnemonic(unsigned number);
/* An entry of GLIBC_TUNABLES that keeps the C library to instructions with semantics, or NULL if
 * this CPU has no others. */
const char *labelling_tunable(void);
