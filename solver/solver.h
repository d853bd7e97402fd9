/* Finds inputs that take untaken branches, and that make risky operations go wrong. It follows
 * SAVIOR's loop (Chen et al., 2020); solver.c has the steps. */
#pragma once

#include <signal.h>

#include "coverage/frontier/frontier.h"
#include "coverage/frontier/verdicts.h"
#include "coverage/versions/changes.h"
#include "forkserver/input/corpus.h"
#include "forkserver/target.h"

/* Beside the instances of a campaign. */
#define SOLVER_FOLDER "solver"

/* All borrowed. */
struct solver_options {
    const struct target *target;
    uint64_t timeout_ms; /* of a plain run */
    uint64_t seconds;    /* in all, or 0 */
    /* They exist, and may be one folder. NULL keeps nothing. */
    const char *find_folder, *fault_folder;
    const volatile sig_atomic_t *cancelled;
    const struct changes *changes; /* to favour, or NULL */
    /* Or NULL. Called between two queries, and may sleep. */
    void (*on_progress)(void *context);
    void *context;
};

struct solver_gap {
    char *mnemonic;
    uint64_t count;
};

struct solver_totals {
    uint64_t inputs, new_inputs; /* given; and of those, with an edge that was new then */
    uint64_t failing_inputs;     /* that crash or hang as they are */
    uint64_t unsound_inputs;     /* that fail only the memory checks */
    bool has_read_input;
    uint64_t labelled_runs, cut_events, cut_expressions;
    uint64_t queries, cheap_answers, smt_answers, lost_queries;
    uint64_t risky_sites, cases;
    uint64_t finds, new_edge_finds, faults; /* saved */
    VEC(struct solver_gap) gaps;            /* instructions with no semantics */
};

struct solver;

/* Starts the target. Destroy `created` whatever the result. */
int solver_create(const struct solver_options *options, struct solver **created);
void solver_destroy(struct solver *solver);

/* Runs those that it has not met, to learn what they cover. */
int solver_add_inputs(struct solver *solver, const struct corpus *corpus);
/* Works on the best seed. Gives 1, or 0 if none is left or the time is up. */
int solver_step(struct solver *solver);
bool solver_is_over(const struct solver *solver);

/* Borrowed until the next step. */
const struct solver_totals *solver_totals(const struct solver *solver);
const struct verdicts *solver_verdicts(const struct solver *solver);
/* Of a verdict. */
const struct module *solver_module(const struct solver *solver, uint64_t identity);
/* Whether its branch has gone both ways by now, if only in the answer to another. */
bool solver_has_opened(const struct solver *solver, const struct verdict *verdict);
double solver_worth(const struct solver *solver, const struct verdict *verdict);

/* Adds verdicts on the first entries of a frontier, from a few of the inputs that come to them. */
int solver_survey(struct solver *solver, const struct frontier *frontier,
                  struct verdicts *verdicts);
/* Works on the inputs of a campaign as they come, until it is cancelled, for a share of the time
 * that follows its yield. Sets the folders and the callback of `options`. */
int solver_follow(struct solver_options options, const char *campaign_folder);
