/* The solver's loop:
 *
 * 1. Seeds are taken by the frontier's score, and their branches by the risky code behind them.
 *    Both decay with each attempt. A branch that has resisted four seeds is tried by the 8th, the
 *    16th and so on.
 * 2. A labelled run gives each value that depends on the input as an expression of its bytes. A
 *    value that is only chosen by an earlier branch, such as a parser's flag, has no label.
 * 3. A slice holds the branch's condition and the earlier ones that share bytes with it: up to 512
 *    bytes and the latest 1,024 conditions. If that fails, the branch is solved alone, and then
 *    with the other bytes of those conditions free too, which repairs a checksum.
 * 4. The cheap methods come first, and then Z3: for 0.4 s, and for 2 s and 10 s once no other seed
 *    waits. While fresh seeds wait, Z3 gets a fifth of the time and risky sites a sixth.
 * 5. A real run judges each answer, within ten times the seed's time and 0.2 s. The answer is kept
 *    if it takes a new edge, or an edge a new number of times.
 *
 * The input's size is a variable too, up to 1 MiB. A short seed is padded to 254 bytes, and kept if
 * that changes an edge. */
#include "solver/solver.h"

#include <string.h>

#include "base/clock.h"
#include "solver/state.h"

/* Whatever source and probes the target is fuzzed with, the solver replays its inputs in the
 * translator. */
static struct target replayed(const struct target *given)
{
    struct target target = *given;
    target.source = SOURCE_SOFT;
    target.soft_pt = (struct soft_pt_options){0};
    target.compcov = false;
    target.ijon = NULL;
    target.heap = (struct heap_options){0};
    target.map_size = NUMBERING_MAX_SIZE;
    return target;
}

int solver_create(const struct solver_options *options, struct solver **created)
{
    struct solver *solver = *created = calloc(1, sizeof *solver);
    if (!solver)
        return fail_memory();
    solver->options = *options;
    solver->seeds.changes = options->changes;
    solver->target = replayed(options->target);
    solver->deadline = options->seconds ? clock_now() + options->seconds * SECOND : UINT64_MAX;
    struct runner_options labelled = {&solver->target, .labels = true, .skips_reviews = true};
    return runner_create(&labelled, &solver->labeller)
               ?: judge_init(&solver->judge, &solver->target, options);
}

void solver_destroy(struct solver *solver)
{
    if (!solver)
        return;
    smt_finish(&solver->smt);
    seeds_finish(&solver->seeds);
    judge_finish(&solver->judge);
    runner_destroy(solver->labeller);
    verdicts_finish(&solver->verdicts);
    vec_each (gap, &solver->totals.gaps)
        free(gap->mnemonic);
    vec_finish(&solver->totals.gaps);
    table_finish(&solver->visits);
    table_finish(&solver->cases);
    table_finish(&solver->risky_sites);
    table_finish(&solver->modules);
    vec_finish(&solver->input);
    edge_set_finish(&solver->edges);
    path_finish(&solver->path);
    formula_finish(&solver->formula);
    vec_finish(&solver->answer);
    free(solver);
}

bool solver_is_over(const struct solver *solver)
{
    return (solver->options.cancelled && *solver->options.cancelled) ||
           clock_now() >= solver->deadline;
}

bool solver_proceeds(struct solver *solver)
{
    if (solver->options.on_progress)
        solver->options.on_progress(solver->options.context);
    return !solver_is_over(solver);
}

bool solver_has_time(struct solver *solver, uint64_t spent, unsigned parts)
{
    if (!solver->step_start || solver->patience)
        return true;
    bool has_time = spent * parts <= solver->work_time + clock_now() - solver->step_start;
    solver->wants_patience |= !has_time;
    return has_time;
}

int solver_visit(struct solver *solver, struct edge_end site, enum visit_kind kind, uint64_t detail)
{
    uint64_t *visits = table_insert(&solver->visits, site_key(site), detail << 8 | kind);
    if (!visits)
        return -ERROR_MEMORY;
    *visits += *visits < INT32_MAX;
    return (int)*visits - 1;
}

static int add_input(struct solver *solver, const char *path)
{
    int result = seeds_meet_path(&solver->seeds, path);
    if (result <= 0)
        return result;
    if (input_read(solver, path) < 0) {
        log_warning_once("skipping an input: %s", error_message());
        return 0;
    }
    const byte_list *input = &solver->input;
    result = seeds_meet_content(&solver->seeds, input->items, input->count);
    if (result <= 0)
        return result;
    struct judgement judgement;
    result = judge_run(&solver->judge, input->items, input->count, solver->options.timeout_ms,
                       &judgement);
    if (result < 0)
        return result;
    solver->totals.inputs++;
    solver->totals.has_read_input |= judgement.run.read_input || !input->count;
    if (judgement.has_failed || judgement.timed_out) {
        solver->totals.failing_inputs++;
        return 0;
    }
    solver->totals.new_inputs += judgement.novelty == NOVELTY_EDGE;
    char *copy = strdup(path);
    return copy ? seeds_add(&solver->seeds, copy, &solver->judge, &judgement) : fail_memory();
}

int solver_add_inputs(struct solver *solver, const struct corpus *corpus)
{
    int result = 0;
    vec_each (input, &corpus->inputs)
        if (result == 0 && !solver_is_over(solver))
            result = add_input(solver, input->path);
    return solver_is_over(solver) ? 0 : result;
}

/* The answer becomes the input, for as long as it gets further through a loop. */
static int follow_loops(struct solver *solver)
{
    int result;
    while ((result = loops_advance(solver)) > 0) {
        byte_list before = solver->input;
        solver->input = solver->answer;
        solver->answer = before;
        result = input_label(solver, false);
        if (result <= 0)
            break;
    }
    return result;
}

static int work_on(struct solver *solver, const char *path)
{
    if (input_read(solver, path) < 0) {
        log_warning_once("skipping an input: %s", error_message());
        return 0;
    }
    int result = input_label(solver, solver->patience > 0);
    if (result <= 0)
        return result;
    result = seeds_note_attempt(&solver->seeds, &solver->edges);
    result = result ?: describe_path(solver);
    result = result ?: branches_solve(solver);
    solver->wants_patience |= !solver->patience && solver->input.count < INPUT_PADDED_SIZE;
    if (result == 0 && solver->patience == 1 && solver->input.count < INPUT_PADDED_SIZE)
        result = query_grow(solver);
    result = result ?: switches_solve(solver);
    result = result ?: loops_solve(solver);
    result = result ?: risks_solve(solver);
    result = result ?: follow_loops(solver);
    return result ?: loops_advance_in_library(solver);
}

int solver_step(struct solver *solver)
{
    size_t index;
    int result =
        solver_proceeds(solver) ? seeds_choose(&solver->seeds, &solver->verdicts, &index) : 0;
    if (result <= 0)
        return result;
    solver->patience = solver->seeds.list.items[index].patience;
    solver->wants_patience = false;
    solver->step_start = clock_now();
    result = work_on(solver, solver->seeds.list.items[index].path);
    solver->work_time += clock_now() - solver->step_start;
    struct seed *seed = &solver->seeds.list.items[index];
    seed->is_done = !solver->wants_patience || seed->patience++ == SEED_MAX_PATIENCE;
    /* A signal that ends the solver may have reached the target too. */
    return solver_is_over(solver) ? 0 : result ?: 1;
}

const struct solver_totals *solver_totals(const struct solver *solver)
{
    return &solver->totals;
}

const struct verdicts *solver_verdicts(const struct solver *solver)
{
    return &solver->verdicts;
}

const struct module *solver_module(const struct solver *solver, uint64_t identity)
{
    const uint64_t *module = table_find(&solver->modules, identity, 0);
    return module ? (const struct module *)(uintptr_t)*module : NULL;
}

bool solver_has_opened(const struct solver *solver, const struct verdict *verdict)
{
    struct edge_end site = {0, solver_module(solver, verdict->module), verdict->offset};
    return judge_has_seen(&solver->judge, site, false) &&
           judge_has_seen(&solver->judge, site, true);
}

double solver_worth(const struct solver *solver, const struct verdict *verdict)
{
    return seeds_worth(&solver->seeds, verdict->module + verdict->offset);
}
