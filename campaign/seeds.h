/* Tries the target on its seeds, and files them in the campaign's folder. OUT/seeds looks like an
 * AFL instance: the main instance takes up seeds that are added later, and triage finds those that
 * crash or hang. */
#pragma once

#include "forkserver/input/corpus.h"
#include "forkserver/runner.h"

#define SEEDS_FOLDER "seeds"

struct seeds_options {
    const char *folder; /* the campaign's */
    const struct target *target;
    struct runner *runner;
    uint64_t timeout_ms;
    const volatile sig_atomic_t *cancelled;
};

/* Fails, with the reason, if the campaign would have no seed or no coverage to work with.
 * Without new seeds, it tries those that are filed. */
int seeds_import(const struct seeds_options *options, const struct corpus *corpus,
                 uint64_t *slowest_ms);
