/* A seed's score is the mean, over the one-sided branches on its path that are no settings, of
 * risky sites * exp(-0.05 * earlier attempts). A switch counts only for the first seed that came
 * to it. In a static program the C library is not followed; its own branches come last, and add
 * nothing to a score. Scores take a bit of memory for each pair of an input and a one-sided
 * branch. */
#include "coverage/frontier/frontier.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/text.h"
#include "coverage/frontier/groups.h"
#include "coverage/frontier/settings.h"
#include "coverage/frontier/stubs.h"
#include "forkserver/input/corpus.h"
#include "forkserver/input/name.h"
#include "image/code.h"

#define ATTEMPT_DECAY 0.05

static int add_branches(struct frontier *frontier, const struct module_analysis *module,
                        struct reach_graph *graph, const struct attempts *attempts)
{
    int result = 0;
    vec_each (block, &module->blocks) {
        uint64_t counts[2];
        if (!block->count || !analysis_branch_counts(module, block, counts) ||
            !counts[EDGE_TAKEN] == !counts[EDGE_NOT_TAKEN])
            continue;
        enum edge_kind kind = counts[EDGE_TAKEN] ? EDGE_TAKEN : EDGE_NOT_TAKEN;
        struct frontier_branch branch = {
            .module = module,
            .block = block,
            .edge = profile_find_side(module->counts, block->last, kind),
            .count = counts[kind],
            .blocked = kind == EDGE_TAKEN ? block->end : block->target,
            .attempts = attempts_at(attempts, module->counts->build_id, block->last),
        };
        if (stubs_hold(module, block, branch.blocked))
            continue;
        result = result
                     ?: reach_measure(graph, module, branch.blocked, &branch.reach, branch.nearest,
                                      COUNT_OF(branch.nearest));
        result = result ?: vec_push(&frontier->branches, branch);
    }
    return result;
}

static int add_switch(struct frontier *frontier, const struct module_analysis *module,
                      const struct block *block, struct reach_graph *graph,
                      const struct attempts *attempts)
{
    struct frontier_branch branch = {
        .module = module,
        .block = block,
        .edge = profile_find_side(module->counts, block->last, EDGE_INDIRECT),
        .count = block->count,
        .attempts = attempts_at(attempts, module->counts->build_id, block->last),
    };
    if (!branch.edge)
        return 0;
    int result = reach_measure_cases(graph, module, block, &branch.blocked, &branch.reach,
                                     branch.nearest, COUNT_OF(branch.nearest));
    return result < 0 || !branch.reach.blocks ? result : vec_push(&frontier->branches, branch);
}

/* Of the jumps that share their cases, the busiest stands for all. */
static int add_switches(struct frontier *frontier, const struct module_analysis *module,
                        const struct function *function, struct reach_graph *graph,
                        const struct attempts *attempts)
{
    const struct block *busiest = NULL;
    int result = 0;
    function_each_block (block, module, function) {
        const struct switch_jump *jump =
            block->count && !block->hides_branch ? analysis_switch_of(module, block) : NULL;
        if (jump && jump->was_read)
            result = result ?: add_switch(frontier, module, block, graph, attempts);
        else if (jump && (!busiest || block->count > busiest->count))
            busiest = block;
    }
    return result < 0 || !busiest ? result : add_switch(frontier, module, busiest, graph, attempts);
}

static bool is_in_runtime(const struct frontier_branch *branch)
{
    return branch->block->start >= branch->module->runtime_start;
}

static int compare_branches(const void *left, const void *right)
{
    const struct frontier_branch *a = left, *b = right;
    if (is_in_runtime(a) != is_in_runtime(b))
        return is_in_runtime(a) ? 1 : -1;
    if (frontier_changes(a) != frontier_changes(b))
        return COMPARE(frontier_changes(b), frontier_changes(a));
    if (a->reach.sites != b->reach.sites || a->reach.blocks != b->reach.blocks)
        return COMPARE(b->reach.sites, a->reach.sites) ?: COMPARE(b->reach.blocks, a->reach.blocks);
    return COMPARE(a->module, b->module) ?: COMPARE(a->block, b->block);
}

static int compare_seeds(const void *left, const void *right)
{
    const struct frontier_seed *a = left, *b = right;
    return COMPARE(b->score, a->score) ?: COMPARE(a->input, b->input);
}

/* The first input from `input` on that is known to come to the branch, or PROFILE_NONE. Of a
 * switch, only the very first is known. */
static uint32_t next_input(const struct frontier *frontier, const struct frontier_branch *branch,
                           uint32_t input)
{
    uint32_t set = branch->edge->inputs, first = branch->block->first_input;
    if (set != PROFILE_NONE)
        return input_set_next(&frontier->analysis->profile->sets.items[set], input);
    return first >= input ? first : PROFILE_NONE;
}

double frontier_worth(const struct frontier_branch *branch)
{
    return branch->prize * exp(-ATTEMPT_DECAY * branch->attempts);
}

static void add_worths(struct frontier *frontier, bool of_changes)
{
    vec_each (branch, &frontier->branches) {
        if (is_in_runtime(branch))
            break;
        if (frontier_is_setting(branch) || (frontier_changes(branch) != 0) != of_changes)
            continue;
        double worth = frontier_worth(branch);
        for (uint32_t input = 0; (input = next_input(frontier, branch, input)) != PROFILE_NONE;
             input++) {
            frontier->seeds.items[input].score += worth;
            frontier->seeds.items[input].branches++;
        }
    }
}

/* Changes count in full. In the mean, the many branches of a seed that gets far would drown them.
 */
static int score_seeds(struct frontier *frontier)
{
    frontier->seeds.count = 0;
    for (uint32_t input = 0; input < frontier->analysis->profile->inputs.count; input++)
        if (vec_push(&frontier->seeds, (struct frontier_seed){input}) < 0)
            return -ERROR_MEMORY;
    add_worths(frontier, false);
    vec_each (seed, &frontier->seeds)
        seed->score /= seed->branches ?: 1;
    add_worths(frontier, true);
    vec_sort(&frontier->seeds, compare_seeds);
    return 0;
}

int frontier_apply(struct frontier *frontier, const struct verdicts *verdicts)
{
    vec_each (branch, &frontier->branches)
        branch->verdict =
            verdicts_find(verdicts, branch->module->module->identity, branch->block->last);
    return groups_list(frontier) ?: score_seeds(frontier);
}

/* A changed block is worth more than the risky sites behind any branch. */
static void set_prizes(struct frontier *frontier)
{
    uint32_t most = 0;
    vec_each (branch, &frontier->branches)
        most = MAX(most, branch->reach.sites);
    vec_each (branch, &frontier->branches)
        branch->prize = branch->reach.sites + (most + 1.0) * frontier_changes(branch);
}

int frontier_init(struct frontier *frontier, const struct analysis *analysis,
                  const struct attempts *attempts, const struct verdicts *verdicts)
{
    *frontier = (struct frontier){analysis};
    struct reach_graph *graph;
    int result = reach_graph_create(analysis, &graph);
    vec_each (module, &analysis->modules) {
        result = result ?: add_branches(frontier, module, graph, attempts);
        vec_each (function, &module->functions)
            result = result ?: add_switches(frontier, module, function, graph, attempts);
    }
    set_prizes(frontier);
    vec_sort(&frontier->branches, compare_branches);
    result = result ?: groups_find(frontier, graph);
    reach_graph_destroy(graph);
    return result ?: frontier_apply(frontier, verdicts);
}

int frontier_name_settings(struct frontier *frontier, size_t count)
{
    struct settings_index index = {0};
    int result = 0;
    for (size_t i = 0; i < MIN(count, frontier->settings.count) && result == 0; i++) {
        struct frontier_branch *branch =
            &frontier->branches.items[frontier->settings.items[i] - frontier->branches.items];
        struct frontier_guard guard;
        char name[SETTING_NAME_SIZE];
        frontier_find_guard(branch, &guard);
        result = settings_name(&index, branch->module, branch->block, guard.callee, name);
        if (result == 0 && *name && !(branch->setting = strdup(name)))
            result = fail_memory();
    }
    settings_finish(&index);
    return result;
}

void frontier_finish(struct frontier *frontier)
{
    vec_each (branch, &frontier->branches)
        free(branch->setting);
    vec_finish(&frontier->branches);
    vec_finish(&frontier->entries);
    vec_finish(&frontier->settings);
    vec_finish(&frontier->seeds);
}

/* The last instruction of the block that sets the flags, or 0. */
static uint64_t find_compare(const struct module_analysis *module, const struct block *block)
{
    uint64_t found = 0;
    struct insn insn;
    for (uint64_t offset = block->start;
         offset < block->last && code_decode(module->module, offset, &insn); offset += insn.size) {
        struct instruction op;
        analysis_decode(module, offset, &op, NULL);
        if (op.form.flags_written)
            found = offset;
    }
    return found;
}

static const struct block *block_before(const struct module_analysis *module,
                                        const struct block *block)
{
    bool leads_here =
        block > module->blocks.items && block[-1].end == block->start && block[-1].falls_into;
    return leads_here ? block - 1 : NULL;
}

/* The function whose result the compare tests, if nothing has replaced that result. */
static const char *find_callee(const struct module_analysis *module, const struct block *block,
                               uint64_t compare)
{
    const struct block *before = block_before(module, block);
    if (!before || before->class != INSN_CALL)
        return NULL;
    struct insn insn;
    struct instruction op;
    struct operands operands;
    for (uint64_t offset = block->start;
         offset < compare && code_decode(module->module, offset, &insn); offset += insn.size) {
        analysis_decode(module, offset, &op, &operands);
        if (operands.written >> REGISTER_RESULT & 1)
            return NULL;
    }
    analysis_decode(module, compare, &op, &operands);
    return operands.read >> REGISTER_RESULT & 1 ? analysis_callee_name(module, before->target)
                                                : NULL;
}

void frontier_find_guard(const struct frontier_branch *branch, struct frontier_guard *guard)
{
    const struct module_analysis *module = branch->module;
    const struct block *block = branch->block;
    struct instruction op;
    analysis_decode(module, block->last, &op, NULL);
    /* Several branches in a row may share one compare. */
    uint64_t compare = 0;
    while (op.form.flags_read && block && !(compare = find_compare(module, block)))
        block = block_before(module, block);
    guard->compare[0] = '\0';
    if (compare)
        analysis_insn_text(module, compare, guard->compare);
    analysis_insn_text(module, branch->block->last, guard->branch);
    guard->callee = compare ? find_callee(module, block, compare)
                            : find_callee(module, branch->block, branch->block->last);
}

const char *frontier_branch_input(const struct frontier *frontier,
                                  const struct frontier_branch *branch)
{
    return profile_input_path(frontier->analysis->profile, next_input(frontier, branch, 0));
}

/* Gives 1 if it was copied. The name has the rank, and a hash so that no other seed is replaced. */
static int copy_seed(const char *path, const char *folder, size_t rank, struct table *contents)
{
    char *bytes;
    size_t size;
    if (file_read(path, CORPUS_MAX_INPUT_SIZE, &bytes, &size) < 0) {
        log_warning_once("skipping a seed: %s", error_message());
        return 0;
    }
    uint64_t hash = XXH3_64bits(bytes, size);
    int result = 0;
    if (!table_find(contents, hash, size)) {
        const char *name = input_own_name(path);
        char *copy = text_format("%s/%04zu-%016" PRIx64 "%s%s", folder, rank, hash, name ? "-" : "",
                                 name ?: input_extension(path));
        result = copy ? table_set(contents, hash, size, true) : -ERROR_MEMORY;
        result = result ?: file_write(copy, bytes, size);
        result = result < 0 ? result : 1;
        free(copy);
    }
    free(bytes);
    return result;
}

static int add_attempts(const struct frontier *frontier, uint32_t input, struct attempts *attempts)
{
    int result = 0;
    vec_each (branch, &frontier->branches)
        if (next_input(frontier, branch, input) == input)
            result = result
                         ?: attempts_add(attempts, branch->module->counts->build_id,
                                         branch->block->last, 1);
    return result;
}

int frontier_export_seeds(const struct frontier *frontier, const char *folder, size_t count,
                          struct attempts *attempts)
{
    struct table contents = {0};
    int result = file_make_folder(folder);
    vec_each (seed, &frontier->seeds) {
        if (result < 0 || contents.count == count)
            break;
        const char *path = profile_input_path(frontier->analysis->profile, seed->input);
        result = copy_seed(path, folder, contents.count + 1, &contents);
        if (result > 0)
            result = add_attempts(frontier, seed->input, attempts);
    }
    result = result ?: (int)contents.count;
    table_finish(&contents);
    return result;
}
