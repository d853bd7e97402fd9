/* Turns the results of runs into a profile. One thread at a time may use a tally. The modules that
 * it is shown must outlive it. */
#pragma once

#include "coverage/profile/profile.h"

struct tally_run {
    const char *input; /* a path, or NULL; runs come in the order of profile.inputs */
    uint64_t time_ms;
    const struct edge_set *edges;
    /* As in struct run_result. Without them, counts are inferred from the edges. */
    const struct edge_set *arrivals, *stops;
};

struct tally;

/* `scope` is for modules that turn up only in edges; if it is NULL, they count as a whole. Destroy
 * `tally` whatever the result. */
int tally_create(const struct scope_options *scope, struct tally **tally);
void tally_destroy(struct tally *tally);

/* Takes the modules and the scope from `space`; cheap if nothing is new. */
int tally_add_space(struct tally *tally, const struct space *space);
int tally_add_run(struct tally *tally, const struct tally_run *run);
/* Moves the result into an empty profile, which is fit only for profile_merge(). */
int tally_take_profile(struct tally *tally, struct profile *profile);
