/* What one profile reached and another did not. */
#pragma once

#include "coverage/analysis/analysis.h"

enum diff_side {
    DIFF_LOST,   /* only in the old profile */
    DIFF_GAINED, /* only in the new one */
};

struct function_change {
    const struct module_analysis *module;
    const struct function *function;
    uint32_t counts[2][METRIC_LINES]; /* by side and metric */
    /* The first changed block or branch of each side, and an input that reaches it, or NULL. */
    uint32_t offsets[2];
    const char *inputs[2];
};

struct diff {
    struct profile both; /* the sum, so that both sides are cut into the same blocks */
    struct analysis analysis;
    VEC(struct function_change) changes; /* largest first */
    uint32_t counts[2][METRIC_LINES];
    uint32_t edges[2];
};

/* `profiles` are the old and the new one, and must outlive the diff. Refuses different builds, and
 * profiles with no module in common. Finish `diff` whatever the result. */
int diff_init(struct diff *diff, const struct profile profiles[2],
              const struct analysis_options *options);
void diff_finish(struct diff *diff);
