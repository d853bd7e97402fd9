/* Where to push next: the branches that have gone only one way, and the switches with cases that
 * never ran, by the risky code that they block, and the seeds that come to them. The ranking of
 * seeds is SAVIOR's (Chen et al., 2020). */
#pragma once

#include "coverage/frontier/attempts.h"
#include "coverage/frontier/reach.h"
#include "coverage/frontier/verdicts.h"

enum {
    FRONTIER_NEAREST_SITES = 5
};

struct frontier_branch {
    const struct module_analysis *module;
    const struct block *block;       /* which the branch ends */
    const struct profile_edge *edge; /* the way that it went; for a switch, one of its ways */
    uint64_t count;
    uint32_t blocked; /* the offset of the other side, or of a case */
    uint64_t attempts;
    struct reach reach;
    double prize; /* its risky sites, and far more for changed code */
    struct risk_site nearest[FRONTIER_NEAREST_SITES]; /* as many as `reach` has */
    /* Branches that lead to the same code are a group, named by the index of its first. */
    uint32_t group, group_size;
    const struct verdict *verdict; /* or NULL */
    char *setting; /* the option or variable, or NULL; see frontier_name_settings() */
};

typedef VEC(const struct frontier_branch *) frontier_list;

struct frontier_seed {
    uint32_t input;
    uint32_t branches; /* of the frontier, on its path */
    double score;
};

struct frontier {
    const struct analysis *analysis;
    /* By changed code, then by risky sites, then by blocks; a static C library's last. */
    VEC(struct frontier_branch) branches;
    /* One of each group, in that order. It is a setting if no input decides any of them. */
    frontier_list entries, settings;
    VEC(struct frontier_seed) seeds; /* best first */
};

/* The instructions that decide a branch. */
struct frontier_guard {
    char compare[DISASSEMBLY_MAX_SIZE]; /* empty if the branch tests a register itself */
    char branch[DISASSEMBLY_MAX_SIZE];
    const char *callee; /* borrowed: the function whose result it tests, or NULL */
};

/* Borrows `verdicts`. Finish `frontier` whatever the result. */
int frontier_init(struct frontier *frontier, const struct analysis *analysis,
                  const struct attempts *attempts, const struct verdicts *verdicts);
/* Lists and scores afresh, after the verdicts have changed. */
int frontier_apply(struct frontier *frontier, const struct verdicts *verdicts);
/* For the first `count` of them. */
int frontier_name_settings(struct frontier *frontier, size_t count);
void frontier_finish(struct frontier *frontier);

/* Its prize, less with each attempt. */
double frontier_worth(const struct frontier_branch *branch);
void frontier_find_guard(const struct frontier_branch *branch, struct frontier_guard *guard);
/* The path of the first input that came to the branch, or NULL. */
const char *frontier_branch_input(const struct frontier *frontier,
                                  const struct frontier_branch *branch);

/* Copies up to `count` of the best seeds to `folder`, and adds an attempt for each branch on the
 * path of each. Gives the number copied. */
int frontier_export_seeds(const struct frontier *frontier, const char *folder, size_t count,
                          struct attempts *attempts);

/* Its own block counts too: a new condition is worth turning even where it leads to old code. */
static inline uint32_t frontier_changes(const struct frontier_branch *branch)
{
    return branch->reach.changed + branch->block->is_changed;
}

/* A way to changed code is never set apart, as the user has asked for it. The input may still
 * decide it through earlier branches, as it does the type of a parsed object. */
static inline bool frontier_is_setting(const struct frontier_branch *branch)
{
    return branch->verdict && branch->verdict->kind == VERDICT_SETTING && !frontier_changes(branch);
}
