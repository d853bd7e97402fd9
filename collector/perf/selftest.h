/* Checks the whole hardware path on a routine whose edges are known. */
#pragma once

#include "collector/source.h"

struct selftest_case {
    const char *name;
    uint64_t decisions, gaps;
};

/* Told of each case that passes. */
typedef void (*selftest_progress)(void *context, const struct selftest_case *outcome);

/* One short run, for the `check` of a hardware source: a unit may open and write nothing. */
int selftest_prove(const struct source_ops *ops);

/* Stops at the first case that fails, and says how. A recording of all cases is left in
 * `record_folder`. `kind` is SOURCE_PT, SOURCE_ETM or SOURCE_AUTO. */
int selftest_run(enum source_kind kind, const char *record_folder, selftest_progress progress,
                 void *context);
