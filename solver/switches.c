/* The other cases of a switch, and the other functions of a table. */
#include <string.h>

#include "solver/state.h"

enum {
    MAX_SEARCH_DEPTH = 6,
    /* A table in a trace may go on past the real one, whose bounds check then rules these out. */
    MAX_FAILURES_IN_A_ROW = 24,
};

static const struct label_node *find_lookup(const struct path *path, label_id label, unsigned depth)
{
    const struct label_node *node = &path->nodes.items[label], *found = NULL;
    if (node->op == LABEL_LOOKUP)
        return node;
    for (unsigned i = 0; i < label_operand_count(node->op) && depth && !found; i++)
        found = find_lookup(path, label_operand(node, i), depth - 1);
    return found;
}

/* Gives 1 unless it is out of reach. */
static int try_case(struct solver *solver, size_t event, const struct label_node *lookup,
                    uint64_t offset, uint64_t entry)
{
    struct edge_end site = input_site(solver, event);
    if (table_find(&solver->cases, site_key(site), entry))
        return 1;
    struct goal goal = {event, {offset, offset, lookup->first}};
    int outcome = query_solve(solver, &goal);
    if (outcome != OUTCOME_SOLVED)
        return MIN(outcome, 0);
    struct judgement judgement;
    int result = table_set(&solver->cases, site_key(site), entry, true);
    result = result ?: query_answer(solver, false);
    result = result ?: query_judge(solver, event, &judgement);
    solver->totals.cases += result == 0 && judgement.novelty == NOVELTY_EDGE;
    return result ?: 1;
}

/* From the present entry, up or down. */
static int try_cases(struct solver *solver, size_t event, const struct label_node *lookup,
                     int64_t step)
{
    size_t size = lookup->width / 8, failures = 0;
    const uint8_t *table = solver->path.trace.tables + lookup->detail;
    for (uint64_t offset = solver->path.nodes.items[lookup->first].value + step;
         offset < lookup->third && offset + size <= lookup->third &&
         failures < MAX_FAILURES_IN_A_ROW && solver_proceeds(solver);
         offset += step) {
        uint64_t entry = 0;
        memcpy(&entry, table + offset, size);
        int result = entry == lookup->value ? 1 : try_case(solver, event, lookup, offset, entry);
        if (result < 0)
            return result;
        failures = result ? 0 : failures + 1;
    }
    return 0;
}

int switches_open(struct solver *solver, size_t event)
{
    const struct label_node *lookup =
        find_lookup(&solver->path, event_at(solver, event)->label, MAX_SEARCH_DEPTH);
    if (!lookup)
        return 0;
    uint64_t cases = solver->totals.cases;
    int64_t step = lookup->width / 8;
    struct verdict verdict;
    int result = try_cases(solver, event, lookup, step) ?: try_cases(solver, event, lookup, -step);
    result = result ?: describe_branch(solver, event, false, &verdict);
    if (result < 0 || solver->totals.cases == cases)
        return result;
    verdict.kind = VERDICT_SOLVED;
    return verdicts_add(&solver->verdicts, &verdict);
}

static int try_switch(struct solver *solver, struct table *met, size_t event)
{
    struct edge_end site = input_site(solver, event);
    if (!site.module || table_find(met, site.address, 0))
        return 0;
    int earlier = table_set(met, site.address, 0, true)
                      ?: solver_visit(solver, site, VISIT_CASE, solver->patience);
    return earlier < 0 || !visit_is_due(earlier) ? MIN(earlier, 0) : switches_open(solver, event);
}

int switches_solve(struct solver *solver)
{
    struct table met = {0};
    int result = 0;
    for (size_t event = 0; event < solver->path.trace.event_count && result == 0; event++)
        if (event_at(solver, event)->kind == LABEL_EVENT_TARGET)
            result = try_switch(solver, &met, event);
    table_finish(&met);
    return result;
}
