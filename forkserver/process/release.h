/* Puts a process that the agent has left into its original state, for a debugger. */
#pragma once

#include "arch/host.h"
#include "base/vec.h"

struct released_thread {
    pid_t tid;
    struct cpu_state cpu;
};

typedef VEC(struct released_thread) released_list;

/* Stops the process as SIGSTOP does, so that it also stays stopped when a debugger has detached. */
int release_process(pid_t pid, enum isa isa, const released_list *threads);
