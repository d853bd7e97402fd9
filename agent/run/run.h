/* Where runs start and end. */
#pragma once

#include "agent/snapshot/snapshot.h"

/* ---- server.c and worker.c ---- */

/* Returns in a process that is to do a run. */
void server_reach_entry(struct thread *thread);
/* Notes the state that runs start in. */
void worker_prepare(struct thread *thread);
void worker_start(struct thread *thread, enum reset_way reset);
/* Ends the run. Returns only if the state is now that of the start of the next. */
void worker_end_run(struct thread *thread, int status, bool by_exit);
/* Whether control has come back from the looped function. */
bool worker_loop_returned(const struct thread *thread);
/* Where that function returns to, if a turn ends there; or 0. */
uint64_t worker_watched_pc(void);

/* ---- locations.c ---- */

void locations_visit(struct thread *thread, uint32_t index);
/* For a trap at `cpu.pc`, which may be the target's own. */
void locations_handle_breakpoint(struct thread *thread);
/* In the signal handler of a thread that the agent does not know. False if the trap is no probe. */
bool locations_pass_breakpoint(ucontext_t *context, uint64_t pc);
/* A run is about to start just behind the probes of the entry point. */
void locations_begin_run(struct thread *thread);
