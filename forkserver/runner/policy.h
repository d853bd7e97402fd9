/* Which kind of reset comes between runs, and when it gives way to forking. */
#pragma once

#include "forkserver/process/session.h"

struct policy {
    enum reset_kind wanted;
    enum reset_way way;
    const char *obstacle; /* to snapshots, or NULL */
    unsigned disagreements;
    unsigned
        failed_resets; /* rises with runs that could not be undone, and falls with the others */
    const char *why_retired; /* of the last such run, or NULL */
    char why_fork[RUNNER_REASON_SIZE];
};

/* Fails if snapshots are wanted and there is an obstacle. */
int policy_init(struct policy *policy, enum reset_kind wanted, const struct loop_options *loop,
                const char *obstacle);
void policy_note_run(struct policy *policy, const struct attempt *attempt);
/* A run from a snapshot has differed from forked ones. */
void policy_note_disagreement(struct policy *policy);
/* Turns of the loop do not work with the memory that earlier ones have left. */
void policy_restore_memory(struct policy *policy);
