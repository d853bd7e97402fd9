/* The supervisor's side of the heap checker: it has the library preloaded, makes sure that it is
 * in charge, and takes in what each run tells. All of these do nothing unless it is enabled. */
#pragma once

#include "forkserver/process/state.h"

/* Before the environment is complete. Refuses an executable that cannot be checked. */
int heap_prepare(struct session *session, const struct module *executable);
/* For a tracee's `after_exec`, without the session's lock: keeps the library out of a program that
 * it would kill. */
void heap_after_exec(void *session, struct tracee *tracee);
/* At a program's ELF entry point: fills its `heap` and `heap_address`, and the agent's boot block.
 * For the target's own program, it is an error if the checker is not in charge. */
int heap_attach(struct session *session, struct program *program, pid_t pid,
                struct agent_boot *boot);
/* Where runs start: leaves the unused arena to the agent, and out of snapshots. */
int heap_claim_arena(struct program *program, pid_t pid);

void heap_begin_run(struct session *session);
/* Adds the run's heap lifetimes to the counters, before those are collected. */
void heap_end_run(struct session *session);
