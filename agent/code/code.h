/* Translated code, and the coverage that it leaves to the agent. */
#pragma once

#include "agent/signal/signals.h"

/* ---- code.c: from original addresses to code ---- */

void code_init(void);
/* The block at `pc` with that entrance. NULL if it cannot run, with a signal raised. */
const struct block *code_block(struct thread *thread, uint64_t pc, enum entrance entrance);
/* Makes translated look-ups find the block's landing. */
void code_remember(struct thread *thread, const struct block *block, enum entrance kind);
void code_forget_address(uint64_t pc);
/* The memory is no longer what it was. */
void code_forget(struct range addresses);
/* Changes whenever code that the process has run is no longer what it was. */
uint64_t code_drop_count(void);
/* The block at `pc`, translated again if `stale_body` is still its body. */
const struct block *code_refresh(struct thread *thread, uint64_t pc, uint64_t stale_body);
/* Tells the supervisor of a file that has just been mapped. `identity` is a hash of what it is, or
 * 0. */
void code_announce(struct thread *thread, struct range addresses, uint64_t identity);
/* The same for memory that the program has made executable, if hardware has to know of it. */
void code_announce_generated(struct thread *thread, uint64_t address);
/* Memory of the snapshot is about to change. What is known of its code holds again after
 * code_restore(). The caller holds the lock. */
void code_keep(struct range addresses);
void code_restore(void);
/* Repeats the look-ups that workers have missed, but for one that has to keep missing. */
void code_learn_wanted(uint64_t watched_pc);
bool code_is_executable(struct thread *thread, uint64_t pc);
/* The block with the probes that a breakpoint at `pc` stands for, or NULL. */
const struct block *code_find_breakpoint(struct thread *thread, uint64_t pc);
/* For the signal handler, which must take no lock. `*point` is NULL between points. */
bool code_is_emitted(uint64_t address, const struct code_point **point);
/* False unless the process already knows of code there. */
bool code_find_region(uint64_t pc, uint32_t *region);

/* ---- hiding.c: keeping patches from a program's eyes. Changes need the agent's lock ---- */

bool hiding_is_possible(void);
bool hiding_is_in_use(void);
/* `code` is a whole mapping, readable and executable. */
void hiding_add(struct range code);
/* From the first to the last hidden mapping that overlaps `addresses`; or empty. */
struct range hiding_span(struct range addresses);
/* Makes the mappings that lie wholly within `addresses` readable again. */
void hiding_lift(struct range addresses);
bool hiding_caused(const siginfo_t *info);
/* In the forkserver: follows the patches that its workers have brought it. */
void hiding_catch_up(void);

/* ---- patches.c: system calls of native code that need no signal ---- */

/* The call at `cpu.pc` has trapped. */
void patches_note_trap(struct thread *thread);
/* The program is about to depend on that memory being as it left it. */
void patches_withdraw(struct thread *thread, struct range addresses);
/* The program is about to read or remap that memory. False if none of it was hidden. */
bool patches_reveal(struct thread *thread, struct range addresses);
/* For good, in all of this process. */
void patches_stop(struct thread *thread);
/* If the breakpoint at `cpu.pc` is or was part of a patch, sets the thread to go on. */
bool patches_pass_breakpoint(struct thread *thread);

/* ---- coverage.c: the edges that translated code leaves to the agent ---- */

/* Control has gone to `cpu.pc`; `block` is NULL if nothing can run there. */
void coverage_transfer(struct thread *thread, enum exit_reason reason, const struct block *block);
/* Control leaves the flow: at `cpu.pc` for a signal, or by the instruction there. */
void coverage_pause(struct thread *thread, bool by_instruction);
void coverage_resume(struct thread *thread, const struct block *block);
/* Whether a look-up may go to the block without the agent. */
bool coverage_allows_landing(const struct block *block, enum entrance kind);

/* ---- pt_writer.c ---- */

void pt_transfer(struct thread *thread, enum exit_reason reason, bool to_traced);
void pt_enable(struct thread *thread);
void pt_disable(struct thread *thread, bool by_instruction);
void pt_flush(struct thread *thread);
