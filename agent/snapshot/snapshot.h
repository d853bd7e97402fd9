/* Puts a worker back as it was forked. */
#pragma once

#include "agent/world/world.h"

/* ---- snapshot.c ---- */

extern struct process_description entry_description;

/* In the forkserver: what is the same for all its workers. */
void snapshot_prepare(struct thread *thread);
/* In a worker: from here on, changes are recorded. */
void snapshot_begin(void);
bool snapshot_has_begun(void);
/* So many of the run's faults are known not to be writes to the snapshot's memory. */
void snapshot_explain_faults(long count);
/* False if the process has to end instead. */
bool snapshot_restore(struct thread *thread);

/* ---- memory.c and brk.c: mappings and the heap ---- */

void journal_memory_prepare(void);
long journal_brk(uint64_t wanted);
/* Carries out a call that changes or shows mappings, and journals it. */
long journal_memory_perform(const struct syscall *call);
void journal_memory_undo(void);
/* What brk has added since the snapshot: all that is mapped, or what is accessible now. */
struct range journal_heap(bool accessible);
/* After the heap's pages are clean. */
void journal_heap_undo(void);

/* ---- objects.c and shared.c: what workers would share with the forkserver ---- */

void objects_prepare(struct thread *thread);
/* Comes before each call of the program, and for a descriptor that one is about to map. */
void objects_note_call(const struct syscall *call);
void objects_note_use(int fd);
/* Before a run, with every kind of reset. */
void objects_renew(struct thread *thread, bool is_new_worker);
void shared_memory_prepare(struct thread *thread);
void shared_memory_restore(void);

/* ---- process.c: calls with UNDO_PROCESS, and signal state ---- */

void journal_process_prepare(const struct thread *thread);
void journal_process_after(const struct syscall *call, long result);
void journal_process_undo(struct thread *thread);
