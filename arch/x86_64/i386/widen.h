/* The sequences of codegen.h that differ where 64-bit code stands for 32-bit code. */
#pragma once

#include "arch/x86_64/codegen/emit.h"

void widen_copy(struct emitter *out, const struct instruction *op);
/* One of jecxz, loop, loope and loopne. */
struct branch widen_loop(struct emitter *out, const struct instruction *op);
/* With both scratch registers saved. */
void widen_load_target(struct emitter *out, const struct instruction *op);
/* For code in 32-bit mode. It goes to what is emitted next. */
void widen_change_to_64_bits(struct emitter *out);

/* What the call `op` does to the program's stack. */
void widen_push_return(struct emitter *out, const struct instruction *op);
/* A real call or return would move 8 bytes, so it is made on other memory than the program's stack.
 * Where it arrives, widen_take_stack_back() has to come first. */
struct branch widen_call(struct emitter *out, const struct instruction *op);
/* Loads the return address into SECOND. */
void widen_pop_return(struct emitter *out, const struct instruction *op, unsigned extra_bytes);
/* Returns to the landing in that slot, which FIRST indexes. */
void widen_return_by(struct emitter *out, struct memory slot);
void widen_take_stack_back(struct emitter *out);
