/* Loops that check one byte a pass. Their branches are soon covered both ways, so coverage shows no
 * progress until the last pass. */
#include "solver/state.h"

enum {
    TAIL_BRANCHES = 3, /* before the end of a path */
    LIBRARY_TAIL = 12,
    MAX_LIBRARY_STEPS = 32,
    MAX_PASSES = 256,
    MAX_UNROLLED = 32,
    MAX_TRIES = 3, /* of one pass, or one loop */
};

/* Whether the branch tests two values for equality, and they differ. */
static bool is_mismatch(const struct solver *solver, size_t event)
{
    const struct label_node *nodes = solver->path.nodes.items;
    const struct label_node *node = &nodes[event_at(solver, event)->label];
    if (node->op == LABEL_XOR)
        node = &nodes[node->first];
    return node->op == LABEL_EQUAL && !node->value;
}

/* The branches that compare in one turn of a loop. An unrolled loop has several. */
struct turn {
    uint64_t branches[MAX_UNROLLED];
    size_t count;
};

static bool is_in_turn(const struct solver *solver, const struct turn *turn, size_t event)
{
    for (size_t i = 0; i < turn->count; i++)
        if (event_is_branch_at(solver, event, turn->branches[i]))
            return true;
    return false;
}

/* From one mismatch of a branch up to its next. */
static struct turn turn_between(const struct solver *solver, size_t first, size_t second)
{
    struct turn turn = {0};
    for (size_t event = first; event < second && turn.count < MAX_UNROLLED; event++) {
        const struct label_event *at = event_at(solver, event);
        if (at->kind == LABEL_EVENT_BRANCH && at->context == event_at(solver, first)->context &&
            is_mismatch(solver, event) && !is_in_turn(solver, &turn, event))
            turn.branches[turn.count++] = at->pc;
    }
    return turn;
}

/* For a loop that only counts its matches. */
static int match_all(struct solver *solver, size_t first, const struct turn *turn)
{
    size_t solved = 0, tried = 0;
    for (size_t event = first; event < solver->path.trace.event_count && tried < MAX_PASSES;
         event++) {
        if (!is_in_turn(solver, turn, event) || !is_mismatch(solver, event))
            continue;
        struct goal goal = goal_to_flip(solver, event);
        goal.slice = SLICE_ALONE;
        goal.effort = EFFORT_CHEAP;
        int outcome = query_solve(solver, &goal);
        tried++;
        if (outcome == OUTCOME_SOLVED && solved++ == 0)
            outcome = query_answer(solver, true);
        else if (outcome == OUTCOME_SOLVED)
            query_put_bytes(solver);
        if (outcome < 0)
            return outcome;
    }
    struct judgement judgement;
    return solved > 1 ? query_judge(solver, first, &judgement) : 0;
}

/* `firsts` has, for each address, its first mismatch plus one; or 0 once it has been dealt with. */
static int consider_mismatch(struct solver *solver, struct table *firsts, size_t event)
{
    struct edge_end site = input_site(solver, event);
    uint64_t *first = table_find(firsts, site.address, 0);
    if (!first || !*first)
        return first || !site.module ? 0 : table_set(firsts, site.address, 0, event + 1);
    size_t start = *first - 1;
    *first = 0;
    int earlier = solver_visit(solver, site, VISIT_LOOP, 0);
    if (earlier < 0 || earlier >= MAX_TRIES || !solver_proceeds(solver))
        return MIN(earlier, 0);
    /* The other branches of a turn may as well want other values of the same bytes. */
    struct turn alone = {{site.address}, 1}, whole = turn_between(solver, start, event);
    int result = match_all(solver, start, &alone);
    return result == 0 && whole.count > 1 ? match_all(solver, start, &whole) : result;
}

int loops_solve(struct solver *solver)
{
    struct table firsts = {0};
    int result = 0;
    for (size_t event = 0; event < solver->path.trace.event_count && result == 0; event++)
        if (event_at(solver, event)->kind == LABEL_EVENT_BRANCH && is_mismatch(solver, event))
            result = consider_mismatch(solver, &firsts, event);
    table_finish(&firsts);
    return result;
}

/* Gives 1 if there is an answer. */
static int solve_tail(struct solver *solver, size_t event)
{
    struct goal goal = goal_to_flip(solver, event);
    /* Z3 is for getting past a check, and not for failing one that has passed. */
    goal.effort = is_mismatch(solver, event) ? EFFORT_BRIEF : EFFORT_CHEAP;
    int outcome = query_solve(solver, &goal);
    if (outcome == OUTCOME_SOLVED)
        return query_answer(solver, false) ?: 1;
    int result = outcome == OUTCOME_IMPOSSIBLE ? detour_applies(solver, event) : MIN(outcome, 0);
    if (result <= 0)
        return result;
    solver->wants_patience = true;
    return solver->patience ? detour_take(solver, event) : 0;
}

static int advance_at(struct solver *solver, size_t event, struct edge_end site)
{
    uint64_t pass = event_pass(solver, event);
    uint64_t attempt = pass << 8 | solver->patience << 1 | event_value(solver, event);
    int earlier = pass < MAX_PASSES ? solver_visit(solver, site, VISIT_TAIL, attempt) : MAX_TRIES;
    if (earlier < 0 || earlier >= MAX_TRIES)
        return MIN(earlier, 0);
    int result = solve_tail(solver, event);
    if (result <= 0)
        return result;
    struct judgement run;
    result = query_judge(solver, event, &run);
    /* One with a new edge has its own turn as a seed. */
    bool goes_on = !run.has_failed && !run.timed_out && run.novelty != NOVELTY_EDGE;
    return result ?: goes_on && run.length > solver->length;
}

int loops_advance(struct solver *solver)
{
    int result = 0;
    size_t tried = 0;
    for (size_t event = solver->path.trace.event_count;
         event-- > 0 && solver->path.trace.event_count && result == 0 && tried < TAIL_BRANCHES &&
         solver_proceeds(solver);) {
        struct edge_end site = input_site(solver, event);
        if (event_at(solver, event)->kind != LABEL_EVENT_BRANCH || !site.module)
            continue;
        tried++;
        result = advance_at(solver, event, site);
    }
    return result;
}

/* Coverage does not show a library's progress, but the number of labelled events does. Gives 1 if
 * the input has been changed for one that gets further, with the same coverage. */
static int step_in_library(struct solver *solver, byte_list *start)
{
    size_t count = solver->path.trace.event_count;
    int result = bytes_copy(start, &solver->input);
    for (size_t event = count; event-- > count - MIN(count, (size_t)LIBRARY_TAIL);) {
        if (result < 0 || solver->path.trace.event_count != count || !solver_proceeds(solver) ||
            input_site(solver, event).module)
            break;
        if (event_at(solver, event)->kind != LABEL_EVENT_BRANCH)
            continue;
        struct judgement run = {0};
        result = bytes_copy(&solver->answer, start) ?: query_flip(solver, event);
        bool goes_further = result > 0 && solver->path.trace.event_count > count;
        result = result < 0 ? result : query_judge(solver, NO_SITE, &run);
        if (result < 0 || run.novelty == NOVELTY_EDGE)
            break;
        if (goes_further)
            return 1;
        result = bytes_copy(&solver->input, start) ?: input_label(solver, false);
    }
    return MIN(result, 0);
}

int loops_advance_in_library(struct solver *solver)
{
    size_t count = solver->path.trace.event_count;
    struct edge_end last = count ? input_site(solver, count - 1) : (struct edge_end){0};
    if (!count || last.module)
        return 0;
    solver->wants_patience |= !solver->patience;
    int earlier = solver->patience ? solver_visit(solver, last, VISIT_LIBRARY, 0) : MAX_TRIES;
    if (earlier < 0 || earlier >= MAX_TRIES)
        return MIN(earlier, 0);
    byte_list start = {0};
    int result = 1;
    for (int i = 0; i < MAX_LIBRARY_STEPS && result > 0; i++)
        result = step_in_library(solver, &start);
    vec_finish(&start);
    return MIN(result, 0);
}
