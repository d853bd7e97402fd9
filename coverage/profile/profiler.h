/* Profiles a corpus, or one command. Each function fills an empty profile. */
#pragma once

#include "base/pool.h"
#include "coverage/profile/profile.h"
#include "forkserver/input/corpus.h"
#include "forkserver/runner.h"

struct profiler_options {
    const struct target *target;
    uint64_t timeout_ms; /* for each input */
    struct pool pool;
};

/* A cancelled replay gives the profile of the runs that had ended. */
int profile_corpus(struct profile *profile, const struct corpus *corpus,
                   const struct profiler_options *options);
/* `run` is the last result of `runner`, which must be exact. */
int profile_run(struct profile *profile, const struct target *target, const struct runner *runner,
                const struct run_result *run);
