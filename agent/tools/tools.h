/* What probes and checks do in the target. */
#pragma once

#include "agent/code/code.h"

static inline const struct probe_site *probe_at(uint32_t link)
{
    return link ? &agent.catalog.probes[link - 1] : NULL;
}

/* `first` is a probe's index plus 1. */
void probes_observe(struct thread *thread, uint32_t first);
/* comparisons.c: logs the operands, or marks how many of their bytes match. */
void comparisons_observe(const struct cpu_state *cpu, const struct probe_site *probe);
/* annotations.c */
void annotations_observe(const struct cpu_state *cpu, const struct probe_site *probe);

/* objects.c: translated code has doubts about an access to the stack or a global. */
void objects_judge(struct thread *thread);

/* ---- heap.c: the heap checker. These do nothing without one. ---- */

void heap_adopt(void);
void heap_reach_entry(void);
/* Before a snapshot's pages go back. Gives what heap_restored() needs afterwards. */
uint64_t heap_undo(void);
void heap_restored(uint64_t used_end);
/* An inline check has failed. */
void heap_bad_access(struct thread *thread);
/* Answers the checker's own system call. */
bool heap_takes_call(struct thread *thread, const struct syscall *call);

/* These need a checker, and call it as thread_call() does. The first gives a checked copy, or 0. */
void heap_copy_input(struct thread *thread, const void *bytes, uint64_t size,
                     call_continuation then);
/* The checks that end a run. */
void heap_check(struct thread *thread, call_continuation then);
