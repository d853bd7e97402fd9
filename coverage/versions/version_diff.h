/* The functions that differ between two versions, with how much of each the new corpus reaches. */
#pragma once

#include "coverage/versions/versions.h"

struct version_row {
    const struct module_diff *diff; /* NULL if the module is the same in both */
    const struct function_diff *function;
    /* In the analysis of each version, or else in the module as it was compared. */
    const struct module_analysis *modules[2];
    const struct function *functions[2]; /* NULL where there is none */
    struct ratio changed;                /* blocks that the old version has not */
    uint32_t lost;                       /* blocks that only the old corpus reached */
    uint32_t first_missed;               /* a changed block that never ran, or PROFILE_NONE */
    const char *input;                   /* the first to reach the changed code, or NULL */
};

struct version_diff {
    const struct versions *versions;
    bool has_runs[2];
    VEC(struct version_row) rows; /* of all functions; by the changed blocks that never ran */
    uint32_t counts[FATE_COUNT];
    struct ratio changed;
    uint32_t lost;
};

/* Borrows both. What is out of the scope of `new`, or filtered from it, is left out; with
 * `is_filtered`, so are the removed functions. Finish `diff` whatever the result. */
int version_diff_init(struct version_diff *diff, const struct versions *versions,
                      const struct analysis *new, bool is_filtered);
void version_diff_finish(struct version_diff *diff);
