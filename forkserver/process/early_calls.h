/* The libraries' constructors run before there is an agent. So that a time which they have read
 * fits those that the program reads later, the tracer answers from the same timeline. */
#pragma once

#include <sys/types.h>
#include <time.h>

#include "abi/timeline.h"
#include "arch/host.h"

struct early_calls {
    struct timeline *timeline; /* NULL with the real clock */
    bool is_active;            /* the tracee stops at each system call */
    bool is_live;              /* ticks cannot account for its time */
    bool fixes_random;
    unsigned readings;
    uint64_t random;
    /* Of the call under way. */
    struct host_call call;
    uint64_t arguments[6];
    uint64_t
        deadline_address; /* where `deadline` has given way to one in the kernel's terms; or 0 */
    struct timespec deadline;
};

/* At each stop before or after a system call. */
void early_calls_step(struct early_calls *early, pid_t pid);
/* At the entry point. */
void early_calls_finish(struct early_calls *early);
