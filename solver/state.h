/* What the solver's files share. */
#pragma once

#include "solver/judge.h"
#include "solver/path.h"
#include "solver/seeds.h"
#include "solver/smt.h"
#include "solver/solver.h"

typedef VEC(uint8_t) byte_list;

/* What a count in `visits` is kept for, beside a site. The rest of its key tells more. */
enum visit_kind {
    VISIT_FRONTIER,
    VISIT_CONTEXT,
    VISIT_TAIL,
    VISIT_LIBRARY,
    VISIT_LOOP,
    VISIT_DETOUR,
    VISIT_CASE,
    VISIT_RISK,
};

struct solver {
    struct solver_options options;
    struct target target;
    uint64_t deadline;
    uint64_t step_start;          /* 0 in a survey */
    uint64_t work_time;           /* of earlier steps */
    uint64_t risk_time, smt_time; /* of all of that */
    struct runner *labeller;
    struct judge judge;
    struct smt smt;
    struct seeds seeds;
    struct verdicts verdicts;
    struct solver_totals totals;
    struct table visits;
    struct table cases;       /* of switches, that have been solved */
    struct table risky_sites; /* that have been tried, and whether they have failed */
    struct table modules;     /* of verdicts, by identity */

    /* The input that is being worked on. */
    byte_list input;
    struct edge_set edges;
    uint64_t length;     /* of its run, in edges */
    uint64_t timeout_ms; /* for the runs of its answers */
    struct path path;
    bool is_cut;         /* the path ends before the run did */
    unsigned patience;   /* how often it has come back for a slower method */
    bool wants_patience; /* for a slower method, or more time */

    struct formula formula;
    byte_list answer;
};

/* input.c */

enum {
    /* A read that fills its buffer gives a count with no label, and many buffers take 255 or 256
     * bytes. */
    INPUT_PADDED_SIZE = 254
};

#define NO_SITE SIZE_MAX /* in place of an event */

/* Makes `solver->input` the one that is being worked on. Gives 1, or 0 if it fails as it is. */
int input_label(struct solver *solver, bool may_pad);
int bytes_copy(byte_list *to, const byte_list *from);
int input_read(struct solver *solver, const char *path);
/* The module is NULL for a place that is out of scope. */
struct edge_end input_site(const struct solver *solver, size_t event);
/* Counts a visit. Gives the number of earlier ones, or an error. */
int solver_visit(struct solver *solver, struct edge_end site, enum visit_kind kind,
                 uint64_t detail);
/* Whether a slow method, which has taken `spent` so far, may run. While fresh seeds wait, it gets
 * one in so many `parts` of the time. What it leaves is met again by later seeds, or when this one
 * comes back. */
bool solver_has_time(struct solver *solver, uint64_t spent, unsigned parts);
/* Whether to go on. */
bool solver_proceeds(struct solver *solver);

/* A place that has resisted gets ever fewer of the further seeds that come to it. */
static inline bool visit_is_due(int earlier)
{
    return earlier < 4 || !(earlier & (earlier - 1));
}

/* query.c */

enum effort {
    EFFORT_BRIEF,
    EFFORT_CHEAP,   /* Z3 is not asked */
    EFFORT_PATIENT, /* it gets longer each time that the seed comes back */
};

struct goal {
    size_t event;
    struct demand demand; /* on a label of the path */
    enum slice_kind slice;
    enum effort effort;
    /* Or NULL. Adds to the formula, and gives 1; or 0 if there is nothing to ask. */
    int (*refine)(struct formula *formula, unsigned variant);
    unsigned variant;
};

/* Fills `solver->formula`. Gives 1, or 0 if that would be too large. */
int query_prepare(struct solver *solver, const struct goal *goal);
/* Both give an enum solvability, or an error. A solution is in `solver->formula`. */
int query_solve_formula(struct solver *solver, enum effort effort);
int query_solve(struct solver *solver, const struct goal *goal);
/* Fills `solver->answer` from the input and the solution. A number whose text changes in length
 * moves what follows it, unless `in_place`. */
int query_answer(struct solver *solver, bool in_place);
/* Adds the changed bytes of another solution to it. */
void query_put_bytes(struct solver *solver);
bool query_has_numbers(const struct solver *solver);
/* Runs the answer, and keeps it if it shows something new. */
int query_judge(struct solver *solver, size_t event, struct judgement *judgement);
/* The same for the input with padding. A program that counts the bytes as it reads them compares a
 * size that has no label. */
int query_grow(struct solver *solver);
/* Sends a branch its other way by the cheap methods. Gives 1 if the answer has become the input,
 * and is labelled. */
int query_flip(struct solver *solver, size_t event);
int query_keep_fault(struct solver *solver, size_t event, const struct judgement *judgement);

/* describe.c */

/* Notes, for each branch that the input takes, whether any of its bytes flow into it. */
int describe_path(struct solver *solver);
/* `is_solved` tells that `solver->answer` is meant to take the other way. */
int describe_branch(struct solver *solver, size_t event, bool is_solved, struct verdict *verdict);

/* branches.c */

/* Tries to send a branch its other way, with every method, and notes the verdict. */
int branches_open(struct solver *solver, size_t event);
int branches_solve(struct solver *solver);

/* detours.c, for a branch that has no answer on this path. Both give 1 or 0. */

int detour_applies(struct solver *solver, size_t event);
/* It may leave an answer. If the input takes another path when it is labelled again, as that of a
 * program with threads may, the path is left with no events. */
int detour_take(struct solver *solver, size_t event);

/* loops.c */

int loops_solve(struct solver *solver);
/* Gives 1 if `solver->answer` gets further through the check that has ended the run. */
int loops_advance(struct solver *solver);
/* The same for a run that a library has ended, as sscanf does with text of another form. It keeps
 * what it finds, and leaves another input labelled. */
int loops_advance_in_library(struct solver *solver);

/* switches.c, risks.c */

/* Tries the other cases of one, and notes the verdict. */
int switches_open(struct solver *solver, size_t event);
int switches_solve(struct solver *solver);
int risks_solve(struct solver *solver);

static inline const struct label_event *event_at(const struct solver *solver, size_t event)
{
    return &solver->path.trace.events[event];
}

static inline uint64_t event_value(const struct solver *solver, size_t event)
{
    return solver->path.trace.nodes[event_at(solver, event)->label].value;
}

static inline bool event_is_branch_at(const struct solver *solver, size_t event, uint64_t pc)
{
    return event_at(solver, event)->kind == LABEL_EVENT_BRANCH && event_at(solver, event)->pc == pc;
}

/* How many events its branch has had before. */
static inline uint64_t event_pass(const struct solver *solver, size_t event)
{
    uint64_t pass = 0;
    for (size_t before = 0; before < event; before++)
        pass += event_is_branch_at(solver, before, event_at(solver, event)->pc);
    return pass;
}

/* That a branch goes its other way. */
static inline struct goal goal_to_flip(const struct solver *solver, size_t event)
{
    uint64_t other = !event_value(solver, event);
    return (struct goal){event, {other, other, event_at(solver, event)->label}};
}
