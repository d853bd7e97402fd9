/* Runs a plan's instances, and starts again those that die. They end when this process does. */
#pragma once

#include <sys/types.h>

#include "campaign/plan.h"

struct supervised {
    const struct plan_instance *instance;
    char *log; /* its path */
    pid_t pid; /* 0 once it has ended */
    unsigned restarts;
    uint64_t started;
};

/* A zeroed one has nothing to stop. */
struct supervisor {
    const char *folder;
    VEC(struct supervised) children;
    size_t lost;       /* that failed for good */
    uint64_t room_due; /* when to look for room on the disk again */
};

/* Borrows both. Finish it whatever the result. */
int supervisor_init(struct supervisor *supervisor, const struct plan *plan, const char *folder);
/* Does not wait. Gives the number of fuzzers still running; fails, with afl-fuzz's reason, if the
 * main instance is lost, and if the disk is full. The loss of another instance is only logged. */
int supervisor_poll(struct supervisor *supervisor);
/* Asks the instances to stop, and waits until they have. */
void supervisor_finish(struct supervisor *supervisor);
