/* Which conditional branches of a path to send their other way, and how hard to try. */
#include "solver/state.h"

enum {
    FIRST_PASSES = 2,        /* of a frontier branch on one path, that are tried beside its last */
    MAX_CONTEXT_GOALS = 256, /* on one path */
    MAX_TELLING_BYTES = 20,
};

struct candidate {
    size_t event;
    double worth;
};

struct plan {
    struct table passes; /* by address: how many events it has; and how many have been looked at */
    VEC(struct candidate) frontier, contexts;
};

/* Gives 1 if a real run of the solution takes the other way. */
static int try_solution(struct solver *solver, size_t event)
{
    struct edge_end site = input_site(solver, event);
    bool wanted = !event_value(solver, event);
    for (int in_place = 0; in_place <= query_has_numbers(solver); in_place++) {
        struct judgement judgement;
        int result = query_answer(solver, in_place) ?: query_judge(solver, event, &judgement);
        if (result < 0 || judge_count(judgement.run.edges, site, wanted))
            return result ?: 1;
    }
    return 0;
}

/* Gives an enum verdict_kind, or an error. */
static int try_slice(struct solver *solver, struct goal goal, enum slice_kind slice)
{
    static const enum verdict_kind kinds[] = {
        [OUTCOME_IMPOSSIBLE] = VERDICT_IMPOSSIBLE,
        [OUTCOME_UNKNOWN] = VERDICT_UNTRIED,
        [OUTCOME_TIMED_OUT] = VERDICT_TIMED_OUT,
        [OUTCOME_TOO_LARGE] = VERDICT_TOO_LARGE,
    };
    goal.slice = slice;
    int outcome = query_solve(solver, &goal);
    solver->wants_patience |= outcome == OUTCOME_TIMED_OUT;
    if (outcome != OUTCOME_SOLVED)
        return outcome < 0 ? outcome : (int)kinds[outcome];
    int result = try_solution(solver, goal.event);
    if (result < 0)
        return result;
    return result ? VERDICT_SOLVED : VERDICT_DIVERGED;
}

static bool is_settled(int kind)
{
    return kind < 0 || kind == VERDICT_SOLVED;
}

/* All slices cheaply before any with Z3: a field under a checksum is easy once the stored sum may
 * change too, and all but hopeless before. */
static int try_slices(struct solver *solver, size_t event)
{
    struct goal goal = goal_to_flip(solver, event);
    goal.effort = EFFORT_CHEAP;
    int near = try_slice(solver, goal, SLICE_NEAR);
    int alone = is_settled(near) ? near : try_slice(solver, goal, SLICE_ALONE);
    if (is_settled(alone) || alone == VERDICT_IMPOSSIBLE)
        return alone;
    int wide = try_slice(solver, goal, SLICE_WIDE);
    if (is_settled(wide))
        return wide;
    goal.effort = EFFORT_PATIENT;
    if (near == VERDICT_UNTRIED)
        near = try_slice(solver, goal, SLICE_NEAR);
    if (near != VERDICT_IMPOSSIBLE)
        return near;
    if (alone == VERDICT_UNTRIED)
        alone = try_slice(solver, goal, SLICE_ALONE);
    if (is_settled(alone) || alone == VERDICT_IMPOSSIBLE)
        return alone;
    return wide == VERDICT_UNTRIED ? try_slice(solver, goal, SLICE_WIDE) : wide;
}

/* It takes many labelled runs, so it waits until no fresh seed does. */
static int try_detour(struct solver *solver, size_t event)
{
    int result = detour_applies(solver, event);
    solver->wants_patience |= result > 0 && !solver->patience;
    if (result <= 0 || !solver->patience)
        return MIN(result, 0);
    struct edge_end site = input_site(solver, event);
    int earlier = solver_visit(solver, site, VISIT_DETOUR, 0);
    result = earlier ? MIN(earlier, 0) : detour_take(solver, event);
    struct judgement judgement;
    if (result <= 0)
        return result;
    result = query_judge(solver, event, &judgement);
    return result ?: judge_count(judgement.run.edges, site, !event_value(solver, event)) > 0;
}

int branches_open(struct solver *solver, size_t event)
{
    int kind = try_slices(solver, event);
    if (kind < 0)
        return kind;
    bool is_closed = kind == VERDICT_IMPOSSIBLE || kind == VERDICT_TIMED_OUT;
    int result = is_closed ? try_detour(solver, event) : 0;
    if (result < 0 || !solver->path.trace.event_count)
        return MIN(result, 0);
    kind = result ? VERDICT_SOLVED : kind;
    struct verdict verdict;
    result = describe_branch(solver, event, kind >= VERDICT_DIVERGED, &verdict);
    verdict.kind = kind;
    return result ?: verdicts_add(&solver->verdicts, &verdict);
}

/* Stands for a way through a branch: its open calls, and roughly its pass on the path. */
static uint64_t context_of(const struct solver *solver, size_t event, uint64_t pass, bool is_taken)
{
    uint64_t turn = 63 - __builtin_clzll(pass + 1);
    return (uint64_t)event_at(solver, event)->context << 8 | turn << 1 | is_taken;
}

/* A value that is made of more bytes, such as a longer number, is a new question. */
static int count_visit(struct solver *solver, size_t event, struct edge_end site)
{
    int result = path_find_variables(&solver->path, event_at(solver, event)->label);
    uint64_t bytes = MIN(solver->path.variables.count, (size_t)MAX_TELLING_BYTES);
    return result ?: solver_visit(solver, site, VISIT_FRONTIER, bytes << 8 | solver->patience);
}

static int plan_frontier(struct solver *solver, struct plan *plan, size_t event,
                         struct edge_end site, uint64_t pass)
{
    uint64_t *is_due = table_insert(&plan->passes, site.address, 2);
    int earlier = pass == 0 ? count_visit(solver, event, site) : 0;
    if (!is_due || earlier < 0)
        return -ERROR_MEMORY;
    if (pass == 0)
        *is_due = visit_is_due(earlier);
    bool is_last = pass + 1 == *table_find(&plan->passes, site.address, 0);
    struct candidate candidate = {event, seeds_worth(&solver->seeds, site_key(site))};
    return *is_due && (pass < FIRST_PASSES || is_last) ? vec_push(&plan->frontier, candidate) : 0;
}

/* Both ways are covered, but what follows may differ with the caller or the pass. */
static int plan_context(struct solver *solver, struct plan *plan, size_t event,
                        struct edge_end site, uint64_t pass)
{
    bool is_taken = event_value(solver, event);
    if (plan->contexts.count == MAX_CONTEXT_GOALS || solver->patience)
        return 0;
    int earlier =
        solver_visit(solver, site, VISIT_CONTEXT, context_of(solver, event, pass, is_taken));
    if (earlier >= 0)
        earlier =
            solver_visit(solver, site, VISIT_CONTEXT, context_of(solver, event, pass, !is_taken));
    return earlier ? MIN(earlier, 0) : vec_push(&plan->contexts, (struct candidate){event});
}

static int plan_event(struct solver *solver, struct plan *plan, size_t event)
{
    struct edge_end site = input_site(solver, event);
    if (!site.module)
        return 0;
    uint64_t *passes = table_insert(&plan->passes, site.address, 1);
    if (!passes)
        return -ERROR_MEMORY;
    uint64_t pass = (*passes)++;
    if (judge_has_seen(&solver->judge, site, !event_value(solver, event)))
        return plan_context(solver, plan, event, site, pass);
    return plan_frontier(solver, plan, event, site, pass);
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return COMPARE(b->worth, a->worth) ?: COMPARE(a->event, b->event);
}

static int make_plan(struct solver *solver, struct plan *plan)
{
    size_t count = solver->path.trace.event_count;
    for (size_t event = 0; event < count; event++) {
        uint64_t *passes = table_insert(&plan->passes, event_at(solver, event)->pc, 0);
        if (!passes)
            return -ERROR_MEMORY;
        *passes += event_at(solver, event)->kind == LABEL_EVENT_BRANCH;
    }
    int result = 0;
    for (size_t event = 0; event < count && result == 0; event++)
        if (event_at(solver, event)->kind == LABEL_EVENT_BRANCH)
            result = plan_event(solver, plan, event);
    vec_sort(&plan->frontier, compare_candidates);
    return result;
}

static int flip_cheaply(struct solver *solver, size_t event)
{
    struct goal goal = goal_to_flip(solver, event);
    goal.effort = EFFORT_CHEAP;
    int outcome = query_solve(solver, &goal);
    if (outcome != OUTCOME_SOLVED)
        return MIN(outcome, 0);
    struct judgement judgement;
    return query_answer(solver, false) ?: query_judge(solver, event, &judgement);
}

int branches_solve(struct solver *solver)
{
    struct plan plan = {0};
    int result = make_plan(solver, &plan);
    vec_each (candidate, &plan.frontier) {
        size_t event = candidate->event;
        if (result == 0 && event < solver->path.trace.event_count && solver_proceeds(solver) &&
            !judge_has_seen(&solver->judge, input_site(solver, event), !event_value(solver, event)))
            result = branches_open(solver, event);
    }
    vec_each (candidate, &plan.contexts)
        if (result == 0 && solver_proceeds(solver))
            result = flip_cheaply(solver, candidate->event);
    table_finish(&plan.passes);
    vec_finish(&plan.frontier);
    vec_finish(&plan.contexts);
    return result;
}
