/* From a goal to an input, and from that to a real run. */
#include <string.h>

#include "base/clock.h"
#include "solver/invert.h"
#include "solver/state.h"
#include "solver/sums.h"

enum {
    FIRST_SMT_TIMEOUT_MS = 400,
    SMT_TIMEOUT_FACTOR = 5, /* each time that a seed comes back */
    SMT_SHARE = 5,
    NUMBER_TEXT_SIZE = 72,
};

static int solve_slowly(struct solver *solver, enum effort effort)
{
    if (!solver_has_time(solver, solver->smt_time, SMT_SHARE))
        return OUTCOME_UNKNOWN;
    uint64_t start = clock_now(), timeout_ms = FIRST_SMT_TIMEOUT_MS;
    for (unsigned i = 0; i < solver->patience && effort == EFFORT_PATIENT; i++)
        timeout_ms *= SMT_TIMEOUT_FACTOR;
    timeout_ms = MIN(timeout_ms, time_after(solver->deadline, clock_now()) / MILLISECOND + 1);
    int outcome = sums_solve(&solver->formula, timeout_ms / FIRST_SMT_TIMEOUT_MS ?: 1);
    solver->totals.cheap_answers += outcome == OUTCOME_SOLVED;
    if (outcome == OUTCOME_UNKNOWN) {
        outcome = smt_solve(&solver->smt, &solver->formula, timeout_ms);
        solver->totals.smt_answers += outcome == OUTCOME_SOLVED;
    }
    solver->smt_time += clock_now() - start;
    solver->totals.lost_queries += outcome == OUTCOME_TIMED_OUT;
    return outcome;
}

int query_prepare(struct solver *solver, const struct goal *goal)
{
    struct formula *formula = &solver->formula;
    int result = path_slice(&solver->path, goal->event, goal->demand.label, goal->slice, formula);
    if (result > 0) {
        formula->demands.items[0].low = goal->demand.low;
        formula->demands.items[0].high = goal->demand.high;
    }
    return result;
}

int query_solve(struct solver *solver, const struct goal *goal)
{
    int result = query_prepare(solver, goal);
    if (result <= 0)
        return result ?: OUTCOME_TOO_LARGE;
    result = goal->refine ? goal->refine(&solver->formula, goal->variant) : 1;
    if (result <= 0)
        return result ?: OUTCOME_IMPOSSIBLE;
    return query_solve_formula(solver, goal->effort);
}

int query_solve_formula(struct solver *solver, enum effort effort)
{
    struct formula *formula = &solver->formula;
    solver->totals.queries++;
    enum solvability outcome = invert_by_trial(formula);
    if (outcome == OUTCOME_UNKNOWN)
        outcome = invert_by_propagation(formula);
    solver->totals.cheap_answers += outcome == OUTCOME_SOLVED;
    return outcome != OUTCOME_UNKNOWN || effort == EFFORT_CHEAP ? (int)outcome
                                                                : solve_slowly(solver, effort);
}

/* Of a variable of that kind that the solution changes; otherwise NULL. */
static const struct label_node *changed(const struct formula *formula, label_id variable,
                                        enum label_op op)
{
    const struct label_node *node = &formula->nodes.items[variable];
    return node->op == op && node->value != formula->values.items[variable] ? node : NULL;
}

bool query_has_numbers(const struct solver *solver)
{
    vec_each (variable, &solver->formula.variables)
        if (changed(&solver->formula, *variable, LABEL_NUMBER))
            return true;
    return false;
}

static int resize(byte_list *bytes, size_t size)
{
    int result = vec_reserve(bytes, size + 1);
    if (result < 0)
        return result;
    if (size > bytes->count)
        memset(bytes->items + bytes->count, 0, size - bytes->count);
    bytes->count = size;
    return 0;
}

/* With leading zeros up to `least`. Gives the length. */
static size_t write_number(char text[NUMBER_TEXT_SIZE], uint64_t value, unsigned base, size_t least)
{
    least = MIN(least, NUMBER_TEXT_SIZE - 1U);
    if (base < 2 || base > 36)
        return snprintf(text, NUMBER_TEXT_SIZE, "%0*.17g", (int)least, label_to_real(value, 64));
    bool is_negative = (int64_t)value < 0;
    char digits[NUMBER_TEXT_SIZE];
    size_t count = 0, length = 0;
    for (value = is_negative ? -value : value; value || !count || count + is_negative < least;
         value /= base)
        digits[count++] = "0123456789abcdefghijklmnopqrstuvwxyz"[value % base];
    if (is_negative)
        text[length++] = '-';
    while (count)
        text[length++] = digits[--count];
    return length;
}

static int put_number(byte_list *answer, const struct label_node *node, uint64_t value,
                      bool in_place)
{
    size_t start = node->detail, size = answer->count;
    if (start > size)
        return 0;
    /* strtol() stops at the largest long, and strtoul() takes a sign too. */
    if (node->width == 32 && node->third == 10)
        value = (int32_t)value;
    char text[NUMBER_TEXT_SIZE];
    size_t length = write_number(text, value, node->third, in_place ? node->second : 0);
    size_t old_length = MIN(in_place ? length : node->second, size - start);
    int result = resize(answer, size + length);
    if (result < 0)
        return result;
    memmove(answer->items + start + length, answer->items + start + old_length,
            size - start - old_length);
    memcpy(answer->items + start, text, length);
    answer->count = size + length - old_length;
    return 0;
}

/* The last first, so that the places of the others stay true. */
static int put_numbers(struct solver *solver, bool in_place)
{
    const struct formula *formula = &solver->formula;
    int result = 0;
    for (uint64_t before = UINT64_MAX; result == 0;) {
        const struct label_node *last = NULL;
        vec_each (variable, &formula->variables) {
            const struct label_node *node = changed(formula, *variable, LABEL_NUMBER);
            if (node && node->detail < before && (!last || node->detail > last->detail))
                last = node;
        }
        if (!last)
            break;
        before = last->detail;
        result = put_number(&solver->answer, last,
                            formula->values.items[last - formula->nodes.items], in_place);
    }
    return result;
}

int query_answer(struct solver *solver, bool in_place)
{
    const struct formula *formula = &solver->formula;
    byte_list *answer = &solver->answer;
    int result = bytes_copy(answer, &solver->input);
    if (result < 0)
        return result;
    query_put_bytes(solver);
    vec_each (variable, &formula->variables)
        if (changed(formula, *variable, LABEL_INPUT_SIZE))
            result = result ?: resize(answer, formula->values.items[*variable]);
    return result ?: put_numbers(solver, in_place);
}

void query_put_bytes(struct solver *solver)
{
    const struct formula *formula = &solver->formula;
    vec_each (variable, &formula->variables) {
        const struct label_node *node = changed(formula, *variable, LABEL_INPUT);
        if (node && node->detail < solver->answer.count)
            solver->answer.items[node->detail] = formula->values.items[*variable];
    }
}

static int keep_find(struct solver *solver, struct edge_end site, const struct judgement *judgement)
{
    const byte_list *answer = &solver->answer;
    char *path = NULL;
    int result = seeds_meet_content(&solver->seeds, answer->items, answer->count);
    if (result >= 0)
        result = judge_save(&solver->judge, answer->items, answer->count, site, judgement, &path);
    if (!path)
        return result;
    solver->totals.finds++;
    solver->totals.new_edge_finds += judgement->novelty == NOVELTY_EDGE;
    return seeds_add(&solver->seeds, path, &solver->judge, judgement);
}

int query_flip(struct solver *solver, size_t event)
{
    struct goal goal = goal_to_flip(solver, event);
    goal.effort = EFFORT_CHEAP;
    int outcome = query_solve(solver, &goal);
    if (outcome != OUTCOME_SOLVED)
        return MIN(outcome, 0);
    int result = query_answer(solver, true) ?: bytes_copy(&solver->input, &solver->answer);
    return result ?: input_label(solver, true);
}

int query_grow(struct solver *solver)
{
    byte_list *answer = &solver->answer;
    answer->count = 0;
    int result = resize(answer, INPUT_PADDED_SIZE);
    if (result < 0)
        return result;
    memcpy(answer->items, solver->input.items, MIN(solver->input.count, answer->count));
    struct judgement judgement;
    return query_judge(solver, NO_SITE, &judgement);
}

int query_keep_fault(struct solver *solver, size_t event, const struct judgement *judgement)
{
    int is_new = seeds_meet_content(&solver->seeds, solver->answer.items, solver->answer.count);
    if (is_new <= 0)
        return is_new;
    solver->totals.faults++;
    return judge_save(&solver->judge, solver->answer.items, solver->answer.count,
                      input_site(solver, event), judgement, NULL);
}

int query_judge(struct solver *solver, size_t event, struct judgement *judgement)
{
    int result = judge_run(&solver->judge, solver->answer.items, solver->answer.count,
                           solver->timeout_ms, judgement);
    if (result < 0 || judgement->novelty == NOVELTY_NONE)
        return result;
    if (!judgement->has_failed)
        return keep_find(solver, input_site(solver, event), judgement);
    return judgement->novelty == NOVELTY_EDGE ? query_keep_fault(solver, event, judgement) : 0;
}
