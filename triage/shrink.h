/* Minimizes a bucket's input, keeping it in that bucket. */
#pragma once

#include "triage/finding.h"
#include "triage/replay_pool.h"
#include "triage/store.h"

struct shrink_job {
    const struct replay_pool *jobs;
    const struct store *store;
    struct bucket *bucket;
    const struct signature *signature; /* in this build */
    json_t *build;
    uint64_t timeout_ms, time_limit_ms;
    finding_list *others; /* gets the other crashes met on the way */
};

/* Writes the smaller input and what it shows. When time is up it keeps what it has reached. */
int shrink_bucket(const struct shrink_job *job, struct examiner *examiner);

/* Runs the input on a new start of the target, several times unless it is slow to fail, and adds
 * the runs to `verdict`. Gives 1 if it always failed, and last with that signature; then `crash`
 * has the last branches, if it also fails so under a trace. */
int shrink_confirm(struct examiner *examiner, const struct testcase *input,
                   const struct signature *signature, struct verdict *verdict,
                   const struct crash **crash);
