/* Labels, as the rest of the agent sees them. Each of these does nothing in a run without labels.
 *
 *     input.c     where labels come from     nodes.c, simplify.c  expressions
 *     cells.c     the labels of memory       tables.c             loads by a labelled index
 *     events.c    the path, and its limits   routines.c, texts.c, numbers.c   the C library
 *     syscalls.c  what the kernel writes
 *
 * Only the first knows of the input. What instructions do is behind arch/following.h. */
#pragma once

#include "agent/core/core.h"

static inline bool labels_are_followed(void)
{
    return agent.boot->labels;
}

/* For the calling thread, before it runs any of the program. */
void labels_start_thread(struct thread *thread);
/* No label outlives its run. */
void labels_begin_run(void);
/* A signal's frame has been built below `top`, for code that had this `sp`; or taken down. */
void labels_enter_handler(struct thread *thread, uint64_t sp, uint64_t top);
void labels_leave_handler(struct thread *thread);

/* Translated code has met a label, or a routine that has a model. */
void labels_visit(struct thread *thread, const struct label_site *site);
/* Before the result is in its register. `offset` is where in the input the call has read, mapped
 * or moved to; or -1. `result_at` is where the result goes if that is memory. Only for a run with
 * labels. */
void labels_finish_syscall(struct thread *thread, const struct syscall *call, long result,
                           int64_t offset, uint64_t result_at);
/* The call under way has put `size` bytes at `address`, from `offset` of the input. */
void labels_receive_input(uint64_t address, uint64_t offset, uint64_t size);
/* At the first instruction of a function that gets the whole input, in these arguments. */
void labels_pass_input(struct thread *thread, const cpu_word *data, const cpu_word *size);
