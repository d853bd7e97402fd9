/* The supervisor's side of the heap checker: it brings the library in, makes sure that it is
 * in charge, and takes in what each run tells. All of these do nothing unless it is enabled. */
#pragma once

#include "forkserver/process/state.h"

/* Before the environment is complete. Refuses an executable that cannot be checked. */
int heap_prepare(struct session *session, const struct module *executable);
void heap_finish(struct session *session);
/* Just after an exec. NULL unless `name` preloads the checker; else the name of the one that suits
 * the program, or "" if none does. */
const char *heap_adapt_preload(struct session *session, const struct tracee *tracee,
                               const char *name);
/* At a program's ELF entry point, before its mappings are read: maps the library if it is static.
 */
int heap_load(struct session *session, struct tracee *tracee);
/* Once its code is known: fills its `heap` and `heap_address`, and the agent's boot block.
 * For the target's own program, it is an error if the checker is not in charge. */
int heap_attach(struct session *session, struct program *program, struct tracee *tracee,
                struct process_view *process, struct agent_boot *boot);
/* Fails if a function of --allocator is in none of the modules seen so far. */
int heap_check_found(const struct session *session);
/* Fills in the struct heap_frame at `address`. */
int heap_describe(struct session *session, const struct space *space, pid_t tid, uint64_t address);
/* Where runs start: leaves the unused arena to the agent, and out of snapshots. */
int heap_claim_arena(struct program *program, pid_t pid);

void heap_begin_run(struct session *session);
/* Adds the run's heap lifetimes to the counters, before those are collected. */
void heap_end_run(struct session *session);
