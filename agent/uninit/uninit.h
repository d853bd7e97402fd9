/* --uninit, as the rest of the agent sees it. Each of these does nothing in a run without it.
 *
 *     marks.c     the marks of memory      routines.c  the C library's string routines
 *     uninit.c    threads, frames, blocks  syscalls.c  what the kernel reads and writes
 *
 * What instructions do is behind arch/marks.h. */
#pragma once

#include "agent/core/core.h"

/* For the calling thread, before it runs any of the program. */
void uninit_start_thread(struct thread *thread);
/* The agent has set the thread's registers, and this memory. */
void uninit_forget(struct thread *thread, struct range written);
void uninit_visit(struct thread *thread, const struct label_site *site);
/* Does not return after a finding. */
void uninit_begin_syscall(struct thread *thread, const struct syscall *call);
void uninit_finish_syscall(const struct syscall *call, long result);
