/* At each risky site of a path, asks for the operand that makes it go wrong. A trace does not say
 * where a block ends, so sizes and addresses are pushed as far as the path allows, and the memory
 * checks of a real run tell whether that was too far. */
#include "base/clock.h"
#include "solver/state.h"

enum {
    FOUND = 1,
    TOO_SLOW, /* as any further push would be */
    TIME_SHARE = 6,
    MAX_BISECTIONS = 16,
    MAX_WRAPPING_STEPS = 4, /* back from a size */
    SMALL_SIZE = 64,
};

/* Gives FOUND if the solution fails. */
static int check_solution(struct solver *solver, size_t event)
{
    struct judgement judgement;
    int result = query_answer(solver, false)
                     ?: judge_check(&solver->judge, solver->answer.items, solver->answer.count,
                                    solver->timeout_ms, &judgement);
    if (result < 0 || !judgement.has_failed)
        return result == 0 && judgement.timed_out ? TOO_SLOW : result;
    return query_keep_fault(solver, event, &judgement) ?: FOUND;
}

static int try_goal(struct solver *solver, struct goal goal)
{
    int outcome = query_solve(solver, &goal);
    if (outcome == OUTCOME_IMPOSSIBLE) {
        goal.slice = SLICE_WIDE;
        outcome = query_solve(solver, &goal);
    }
    return outcome == OUTCOME_SOLVED ? check_solution(solver, goal.event) : MIN(outcome, 0);
}

struct push {
    size_t event;
    bool goes_up;
    enum effort effort;
    uint64_t reached; /* the distance from the run's own value */
};

static int push_by(struct solver *solver, struct push *push, uint64_t distance)
{
    label_id label = event_at(solver, push->event)->label;
    uint64_t value = event_value(solver, push->event);
    uint64_t most = label_mask(solver->path.nodes.items[label].width);
    if (distance > (push->goes_up ? most - value : value) || !solver_proceeds(solver))
        return OUTCOME_IMPOSSIBLE;
    struct goal goal = {push->event, {0, value - distance, label}, .effort = push->effort};
    if (push->goes_up)
        goal.demand = (struct demand){value + distance, most, label};
    int outcome = query_solve(solver, &goal);
    if (outcome == OUTCOME_SOLVED) {
        uint64_t found = solver->formula.values.items[solver->formula.demands.items[0].label];
        push->reached = push->goes_up ? found - value : value - found;
    }
    return outcome;
}

/* An error of one shows only at the very end of what the path allows. */
static int bisect(struct solver *solver, struct push *push, uint64_t impossible)
{
    for (int i = 0; i < MAX_BISECTIONS && push->reached + 1 < impossible; i++) {
        uint64_t middle = push->reached + (impossible - push->reached) / 2;
        int result = push_by(solver, push, middle);
        if (result == OUTCOME_TIMED_OUT)
            break;
        if (result == OUTCOME_SOLVED)
            result = check_solution(solver, push->event);
        else if (result >= 0) {
            impossible = middle;
            continue;
        }
        if (result)
            return result;
    }
    return 0;
}

static int push_far(struct solver *solver, struct push push)
{
    static const uint64_t distances[] = {1, 16, 256, 4096, 1 << 16, 1 << 20, UINT64_C(1) << 31};
    for (size_t i = 0; i < COUNT_OF(distances); i++) {
        if (push.reached >= distances[i])
            continue;
        int outcome = push_by(solver, &push, distances[i]);
        if (outcome < 0 || outcome == OUTCOME_TIMED_OUT)
            return MIN(outcome, 0);
        if (outcome != OUTCOME_SOLVED)
            return bisect(solver, &push, distances[i]);
        int result = check_solution(solver, push.event);
        if (result)
            return result;
    }
    return 0;
}

/* Adds a node that is not 0 if this one has lost its upper bits. Gives its label, or 0. */
static int add_overflow(struct formula *formula, label_id label)
{
    struct label_node node = formula->nodes.items[label];
    const struct label_node *nodes = formula->nodes.items;
    uint8_t whole = nodes[node.first].width;
    switch (node.op) {
    case LABEL_ADD:
        return formula_add(formula,
                           (struct label_node){0, label, node.first, .op = LABEL_BELOW, 1});
    case LABEL_MULTIPLY:
        node.op = LABEL_MULTIPLY_HIGH;
        return formula_add(formula, node);
    case LABEL_SHIFT_LEFT:
        if (!nodes[node.second].value || nodes[node.second].value >= whole)
            return 0;
        node.width = whole - nodes[node.second].value;
        break;
    case LABEL_EXTRACT:
        if (node.detail || node.width == whole)
            return 0;
        break;
    default:
        return 0;
    }
    return formula_add(formula, (struct label_node){0, node.first, .detail = node.width,
                                                    LABEL_EXTRACT, whole - node.width});
}

/* Demands that the operation which lies `steps` back from the goal wraps. */
static int demand_wrap(struct formula *formula, unsigned steps)
{
    const struct label_node *nodes = formula->nodes.items;
    label_id label = formula->demands.items[0].label;
    for (; steps && label_operand_count(nodes[label].op); steps--) {
        const struct label_node *node = &nodes[label];
        label = nodes[node->first].op == LABEL_CONSTANT ? node->second : node->first;
    }
    int overflow = steps ? 0 : add_overflow(formula, label);
    if (overflow <= 0)
        return overflow;
    uint64_t most = label_mask(formula->nodes.items[overflow].width);
    return vec_push(&formula->demands, (struct demand){1, most, overflow}) ?: 1;
}

static int try_allocation(struct solver *solver, struct push push)
{
    uint64_t small = MAX(event_value(solver, push.event), (uint64_t)SMALL_SIZE);
    struct goal goal = {push.event,
                        {0, small, event_at(solver, push.event)->label},
                        .effort = push.effort,
                        .refine = demand_wrap};
    int result = 0;
    for (; goal.variant < MAX_WRAPPING_STEPS && result == 0; goal.variant++)
        result = try_goal(solver, goal);
    return result ?: push_far(solver, push);
}

static int try_site(struct solver *solver, size_t event, enum effort effort)
{
    struct push down = {event, false, effort}, up = {event, true, effort};
    switch (event_at(solver, event)->kind) {
    case LABEL_EVENT_DIVISOR:
        return try_goal(solver, (struct goal){event, {0, 0, event_at(solver, event)->label}});
    case LABEL_EVENT_ALLOCATION:
        return try_allocation(solver, down);
    case LABEL_EVENT_COPY:
        return push_far(solver, up);
    default:
        break;
    }
    int result = push_far(solver, up);
    return result == 0 || result == TOO_SLOW ? push_far(solver, down) : result;
}

static int consider(struct solver *solver, struct table *met, size_t event)
{
    struct edge_end site = input_site(solver, event);
    uint8_t kind = event_at(solver, event)->kind;
    solver->wants_patience |= site.module && kind == LABEL_EVENT_LOAD && !solver->patience;
    if (!site.module || table_find(met, site.address, kind))
        return 0;
    uint64_t *has_failed = table_insert(&solver->risky_sites, site_key(site), 0);
    if (!has_failed || *has_failed)
        return has_failed ? 0 : -ERROR_MEMORY;
    solver->totals.risky_sites = solver->risky_sites.count;
    int earlier = table_set(met, site.address, kind, true)
                      ?: solver_visit(solver, site, VISIT_RISK, kind << 1 | !solver->patience);
    if (earlier < 0 || (earlier & (earlier - 1)))
        return MIN(earlier, 0);
    /* Loads are many, and the least often wrong. */
    bool is_cheap = kind == LABEL_EVENT_LOAD && (earlier || !solver->patience);
    int result = try_site(solver, event, is_cheap ? EFFORT_CHEAP : EFFORT_BRIEF);
    *has_failed = result == FOUND;
    return MIN(result, 0);
}

static bool is_risky(const struct solver *solver, size_t event)
{
    return event_at(solver, event)->kind >= LABEL_EVENT_DIVISOR;
}

/* If the input fails the checks as it is, so would every answer. Gives FOUND then. */
static int check_input(struct solver *solver, size_t event)
{
    struct judgement judgement;
    int result = judge_check(&solver->judge, solver->input.items, solver->input.count,
                             solver->timeout_ms, &judgement);
    if (result < 0 || !judgement.has_failed)
        return result;
    /* Its descendants are likely to have the same fault. */
    uint64_t earlier = solver->totals.unsound_inputs++;
    if (!(earlier & (earlier - 1))) {
        solver->totals.faults++;
        result = judge_save(&solver->judge, solver->input.items, solver->input.count,
                            input_site(solver, event), &judgement, NULL);
    }
    return result ?: FOUND;
}

static bool has_time(struct solver *solver, uint64_t started)
{
    return solver_has_time(solver, solver->risk_time + clock_now() - started, TIME_SHARE) &&
           solver_proceeds(solver);
}

int risks_solve(struct solver *solver)
{
    uint64_t started = clock_now();
    size_t event = 0, count = solver->path.trace.event_count;
    while (event < count && !is_risky(solver, event))
        event++;
    int result = event < count && has_time(solver, started) ? check_input(solver, event) : FOUND;
    struct table met = {0};
    for (; event < count && result == 0; event++)
        if (is_risky(solver, event))
            result = has_time(solver, started) ? consider(solver, &met, event) : TOO_SLOW;
    table_finish(&met);
    solver->risk_time += clock_now() - started;
    return MIN(result, 0);
}
