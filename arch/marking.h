/* The code that keeps the marks of --uninit (abi/uninit.h), if config.h has HAVE_LABELS. Each
 * sequence comes before its instruction. arch/marks.h has the agent's side. */
#pragma once

#include "abi/uninit.h"
#include "arch/labelling.h"

/* What an instruction does to the stack. */
struct stack_use {
    uint32_t growth;       /* by a constant */
    uint8_t size_register; /* or by this; OPERAND_ABSENT if not */
    bool has_end;          /* that register has the new stack pointer instead */
    bool needs_red_zone;   /* it writes below the stack pointer, or takes an address there */
    bool sets_frame_pointer;
};

/* `before` are the instructions that run just before it, the nearest first. */
struct stack_use marking_stack_use(const struct instruction *op,
                                   const struct instruction *const *before, size_t count);

struct marking_request {
    const struct instruction *op;
    struct flag_liveness flags;
    bool is_trusted;                  /* it moves marks, but none of its uses is a finding */
    const struct instruction *branch; /* a conditional one that only this leads to; or NULL */
};

/* Goes to the agent if the instruction meets a mark, and otherwise clears those that it overwrites.
 * True if that checks the request's `branch` too. */
bool marking_emit_check(struct emitter *out, struct emitter *cold,
                        const struct marking_request *request);
void marking_emit_frame(struct emitter *out, struct emitter *cold, struct uninit_frame frame,
                        bool keeps_flags);
void marking_emit_routine(struct emitter *out, struct emitter *cold, struct label_site site);
void marking_emit_call(struct emitter *out, bool keeps_flags);
void marking_emit_return(struct emitter *out);
