/* The inputs that wait for the solver, in the order of the frontier. A zeroed set is empty. */
#pragma once

#include "coverage/frontier/attempts.h"
#include "coverage/profile/tally.h"
#include "solver/judge.h"

enum {
    SEED_MAX_PATIENCE = 2
};

struct seed {
    char *path;
    double score;
    unsigned patience; /* one with less comes first */
    bool is_done;
    bool has_new_edge; /* so it comes to branches that the last ranking did not know */
};

struct seeds {
    VEC(struct seed) list;
    const struct changes *changes; /* to favour, or NULL; borrowed */
    struct table paths, contents;
    struct tally *tally; /* of those that are not ranked yet */
    struct profile profile;
    struct attempts attempts;
    struct table worths; /* of the frontier's branches, by site */
    size_t ranked;
    uint64_t next_ranking;
    bool cannot_rank;
};

void seeds_finish(struct seeds *seeds);

/* Each gives 1 the first time that it is shown something, and then 0. */
int seeds_meet_path(struct seeds *seeds, const char *path);
int seeds_meet_content(struct seeds *seeds, const void *input, size_t size);
/* Takes over `path`. `judgement` is the last one of `judge`. */
int seeds_add(struct seeds *seeds, char *path, const struct judge *judge,
              const struct judgement *judgement);

/* Gives 1 and the index of the best seed that waits, or 0. */
int seeds_choose(struct seeds *seeds, const struct verdicts *verdicts, size_t *index);
/* Counts an attempt on the frontier's branches among a seed's edges. */
int seeds_note_attempt(struct seeds *seeds, const struct edge_set *edges);
double seeds_worth(const struct seeds *seeds, uint64_t site);
