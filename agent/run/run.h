/* Where runs start and end. */
#pragma once

#include "agent/network/network.h"

/* ---- start.c ---- */

/* While agent.awaits_start: whether runs have to start before this call, whatever its handler. */
bool start_is_due(const struct thread *thread, const struct syscall *call);
/* The same, for a call that opens a file. Its path must be the one that the kernel gets. */
bool start_is_due_to_open(const struct syscall *call);
/* Makes this call the start point. Returns as server_reach_entry() does. */
void start_runs(struct thread *thread, const struct syscall *call);

/* ---- server.c and worker.c ---- */

/* Returns in a process that is to do a run. `obstacle` is as in the request. */
void server_reach_entry(struct thread *thread, int obstacle);
/* Notes the state that runs start in. */
void worker_prepare(struct thread *thread);
void worker_start(struct thread *thread, enum reset_way reset);
/* Ends the run. Returns only if the state is now that of the start of the next. */
void worker_end_run(struct thread *thread, int status, bool by_exit);
/* The same, as if exit() had run its handlers. */
void worker_skip_clean_up(struct thread *thread, int status);
/* Whether control has come back from the looped function. */
bool worker_loop_returned(const struct thread *thread);
/* Where that function returns to, if a turn ends there; or 0. */
uint64_t worker_watched_pc(void);

/* ---- redirects.c: `first` is the first probe at `cpu.pc`, plus 1. ---- */

/* 0 if none of those probes is a redirect. */
uint64_t redirects_destination(uint32_t first);
void redirects_follow(struct thread *thread, uint32_t first);
/* Whether translated code that goes to `pc` means the original of a redirected function. */
bool redirects_is_original(uint64_t pc);
void redirects_enter_original(struct thread *thread);
/* Takes that back, if a signal has kept the thread from getting there. Its handler would return to
 * the redirect. */
void redirects_retreat(struct thread *thread);

/* ---- locations.c ---- */

void locations_visit(struct thread *thread, uint32_t index);
/* For a trap at `cpu.pc`, which may be the target's own. */
void locations_handle_breakpoint(struct thread *thread);
/* In the signal handler of a thread that the agent does not know. False if the trap is no probe. */
bool locations_pass_breakpoint(ucontext_t *context, uint64_t pc);
/* A run is about to start just behind the probes of the entry point. */
void locations_begin_run(struct thread *thread);
