/* The code that calls the agent where labels may be met, if config.h has HAVE_CODEGEN. Each
 * sequence comes before its instruction. arch/following.h has the agent's side. */
#pragma once

#include "arch/codegen.h"

/* Whether the program may read the flags that it has before an instruction, and after it. */
struct flag_liveness {
    bool before, after;
};

void labelling_emit_instruction(struct emitter *out, struct emitter *cold,
                                const struct instruction *op, struct flag_liveness flags);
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
