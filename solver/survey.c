/* Verdicts for a report. Its limits are counts, so that the same inputs give the same report. */
#include "solver/state.h"

enum {
    MAX_INPUTS = 40, /* that add no entry */
    SOLVED_ENTRIES = 20,
    PASSES = 2, /* of a branch on one path */
};

struct survey {
    struct solver *solver;
    const struct frontier *frontier;
    struct verdicts *verdicts;
    struct table groups; /* that have an entry which the input decides */
    size_t inputs;
    const char *labelled;
    bool is_padded, is_short;
};

static const struct verdict *verdict_of(const struct solver *solver,
                                        const struct frontier_branch *branch)
{
    return verdicts_find(&solver->verdicts, branch->module->module->identity, branch->block->last);
}

static int label_file(struct survey *survey, const char *path, bool is_padded)
{
    struct solver *solver = survey->solver;
    if (path == survey->labelled && is_padded == survey->is_padded)
        return 0;
    survey->labelled = path;
    survey->is_padded = is_padded;
    solver->path.trace.event_count = 0;
    if (input_read(solver, path) < 0)
        return 0;
    survey->is_short = solver->input.count < INPUT_PADDED_SIZE;
    int result =
        runner_name_input(solver->labeller, path) ?: runner_name_input(solver->judge.runner, path);
    /* So that only the cases which it does not take count as opened. */
    struct judgement own;
    result = result
                 ?: judge_run(&solver->judge, solver->input.items, solver->input.count,
                              solver->options.timeout_ms, &own);
    result = result ?: input_label(solver, is_padded);
    return result <= 0 ? result : describe_path(solver);
}

static int open_entry(struct solver *solver, const struct frontier_branch *branch)
{
    uint64_t key = branch->module->module->identity + branch->block->last;
    int result = 0, passes = 0;
    for (size_t event = 0; event < solver->path.trace.event_count && passes < PASSES; event++) {
        if (result < 0 || verdict_of(solver, branch)->kind == VERDICT_SOLVED)
            break;
        uint8_t kind = event_at(solver, event)->kind;
        if (kind <= LABEL_EVENT_TARGET && site_key(input_site(solver, event)) == key) {
            passes++;
            result = (kind == LABEL_EVENT_BRANCH ? branches_open : switches_open)(solver, event);
        }
    }
    return result;
}

/* An entry is described from its own input, since the offsets of its bytes belong to that. */
static int take_up(struct survey *survey, const char *input)
{
    struct solver *solver = survey->solver;
    survey->inputs++;
    verdicts_finish(&solver->verdicts);
    int result = label_file(survey, input, false);
    if (result == 0 && survey->is_short)
        result = label_file(survey, input, true);
    vec_each (branch, &survey->frontier->branches) {
        const struct verdict *verdict = verdict_of(solver, branch);
        if (result == 0 && verdict && frontier_branch_input(survey->frontier, branch) == input)
            result = verdicts_add(survey->verdicts, verdict);
    }
    return result;
}

static bool is_untried(const struct solver *solver, const struct frontier_branch *branch)
{
    const struct verdict *verdict = verdict_of(solver, branch);
    return verdict && verdict->kind == VERDICT_UNTRIED;
}

static int survey_entry(struct survey *survey, const struct frontier_branch *branch,
                        const char *input)
{
    struct solver *solver = survey->solver;
    int result = input == survey->labelled ? 0 : take_up(survey, input);
    if (result < 0 || !is_untried(solver, branch))
        return result;
    result = open_entry(solver, branch);
    if (result == 0 && survey->is_short && is_untried(solver, branch))
        result = label_file(survey, input, !survey->is_padded) ?: open_entry(solver, branch);
    result = result ?: verdicts_add(survey->verdicts, verdict_of(solver, branch));
    return result ?: table_set(&survey->groups, branch->group, 0, true);
}

int solver_survey(struct solver *solver, const struct frontier *frontier, struct verdicts *verdicts)
{
    struct survey survey = {solver, frontier, verdicts};
    int result = 0;
    vec_each (branch, &frontier->branches) {
        const struct verdict *known =
            verdicts_find(verdicts, branch->module->module->identity, branch->block->last);
        const char *input = frontier_branch_input(frontier, branch);
        if (result < 0 || survey.groups.count == SOLVED_ENTRIES || solver_is_over(solver) ||
            survey.inputs > MAX_INPUTS + survey.groups.count)
            break;
        if (input && !table_find(&survey.groups, branch->group, 0) &&
            (!known || known->kind != VERDICT_SETTING))
            result = survey_entry(&survey, branch, input);
    }
    table_finish(&survey.groups);
    return result;
}
