/* The afl-fuzz instances of a campaign, its solver, and the command of each. */
#pragma once

#include <stdio.h>

#include "base/util.h"
#include "base/vec.h"
#include "campaign/stopping.h"

enum {
    PLAN_MAX_INSTANCES = 1024,
    PLAN_NAME_SIZE = 24,
    PLAN_LEAST_FOR_SOLVER = 3, /* instances, for it to take the place of one */
};

enum plan_solver {
    PLAN_NO_SOLVER,
    PLAN_SOLVER_BESIDE, /* the `count` instances, on the core of the last */
    PLAN_SOLVER_AMONG,  /* as the last of them */
};

/* All borrowed. */
struct plan_options {
    const char *directory;        /* where the commands start */
    const char *folder;           /* the campaign's, in full */
    const char *afl_fuzz, *hwcov; /* in full */
    size_t count;
    bool has_heap; /* the heap checker works with this target */
    bool screens;
    bool mutates_messages;
    enum plan_solver solver;
    uint64_t timeout_ms; /* or 0: afl-fuzz chooses */
    uint64_t slowest_seed_ms;
    uint64_t seconds; /* or 0: until it is stopped */
    struct stop_rules stop_rules;
    text_list dictionaries;
    text_list afl_words;    /* the user's; they replace the plan's options of the same letter */
    text_list target_words; /* the options of `hwcov afl` */
    const char *const *argv;
};

struct plan_instance {
    char name[PLAN_NAME_SIZE];
    text_list words; /* ends with NULL */
    bool is_solver;  /* and no afl-fuzz; it is the last */
};

/* A zeroed plan is empty. The first instance is the main one. */
struct plan {
    VEC(struct plan_instance) instances;
};

int plan_init(struct plan *plan, const struct plan_options *options);
void plan_finish(struct plan *plan);
size_t plan_fuzzer_count(const struct plan *plan);
/* One line for each instance, for a POSIX shell. A line may be run again. */
int plan_write(const struct plan *plan, const struct plan_options *options, FILE *stream);
/* Says which of this machine's settings afl-fuzz would object to, and how the plan gets round it.
 */
void plan_explain_system(void);
