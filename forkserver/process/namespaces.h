/* Tasks in a PID namespace of the target's making know only their ids in there. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct task_ids {
    pid_t pid, tid;
};

/* Finds the task with these `inner` ids whose memory has `witness` at `address`. `outer` comes
 * in as the ids of the task that made it. Its tid becomes 0 if the task has ended. */
void namespaces_locate(struct task_ids inner, uint64_t address, uint64_t witness,
                       struct task_ids *outer);
