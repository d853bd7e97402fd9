/* Replays a store against a build, and says what has become of each bucket. */
#pragma once

#include "triage/replay_pool.h"
#include "triage/store.h"

#define REGRESS_OPEN "open"           /* still fails, as expected */
#define REGRESS_FIXED "fixed"         /* passes, and that is evidence */
#define REGRESS_REGRESSED "regressed" /* marked as fixed, and fails as it used to */
#define REGRESS_DIFFERENT "different" /* fails, but not as it used to */
#define REGRESS_UNCHECKED "unchecked" /* passes, but that proves no fix */

struct regress_options {
    struct replay_pool jobs;
    uint64_t timeout_ms; /* 0: each bucket's own */
    uint64_t date;       /* the same */
    unsigned runs;
    bool strict; /* whatever is not fixed counts as a failure */
};

/* Gives the new JSON report that docs/formats.md describes. Changes nothing in the store. */
int regress_run(const struct regress_options *options, const struct store *store, json_t **report);
/* `ticket` may be NULL. */
int regress_mark_fixed(const struct store *store, struct bucket *bucket, const char *ticket);

/* Judges a bucket's input by one run. */
int regress_replay(const struct store *store, const struct bucket *bucket,
                   struct examiner *examiner, struct verdict *verdict);
/* Whether that verdict, from any build, shows the bucket's own fault. */
bool regress_is_same_fault(const struct store *store, const struct bucket *bucket,
                           const struct verdict *verdict);
