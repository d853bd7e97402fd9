/* Sorts failing inputs into a store's buckets, and minimizes one for each. */
#pragma once

#include "forkserver/input/corpus.h"
#include "triage/replay_pool.h"
#include "triage/store.h"

struct triage_options {
    struct replay_pool jobs;
    json_t *build; /* from crashfile_build(); borrowed */
    uint64_t timeout_ms;
    unsigned runs;        /* of each input */
    uint64_t minimize_ms; /* for each bucket; 0 for no minimizing */
};

struct triage_totals {
    size_t failing, sometimes, passing, unreadable; /* of the corpus */
    size_t unread;            /* of those passing: the program never read them */
    size_t need_earlier_runs; /* of those that fail */
    size_t new_buckets;
};

/* When cancelled, it keeps the buckets that it has made. */
int triage_run(const struct triage_options *options, const struct corpus *corpus,
               struct store *store, struct triage_totals *totals);
