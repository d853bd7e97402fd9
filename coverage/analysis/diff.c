#include "coverage/analysis/diff.h"

#include <string.h>

#include "base/error.h"

/* One module in the old and the new profile. */
struct pair {
    const struct profile *profiles;
    const struct profile_module *counts[2];
};

static struct pair pair_up(const struct profile profiles[2], const char *build_id)
{
    static const struct profile_module absent;
    return (struct pair){profiles,
                         {profile_find_module(&profiles[0], build_id) ?: &absent,
                          profile_find_module(&profiles[1], build_id) ?: &absent}};
}

/* `offset` is of an instruction that ran on the side that has the change. */
static void note_change(struct function_change *change, const struct pair *pair, enum metric metric,
                        const bool has[2], uint32_t offset)
{
    if (has[0] == has[1])
        return;
    enum diff_side side = has[DIFF_GAINED];
    change->counts[side][metric]++;
    const struct profile_span *span = profile_span_from(pair->counts[side], offset);
    if (change->offsets[side] == PROFILE_NONE && span) {
        change->offsets[side] = offset;
        change->inputs[side] = profile_input_path(&pair->profiles[side], span->first_input);
    }
}

static void compare_function(struct function_change *change, const struct pair *pair)
{
    bool called[2] = {false, false}, has[2];
    function_each_block (block, change->module, change->function) {
        for (int side = 0; side < 2; side++)
            called[side] |= has[side] = profile_count_at(pair->counts[side], block->start);
        if (!block->is_hidden)
            note_change(change, pair, METRIC_BLOCKS, has, block->start);
    }
    note_change(change, pair, METRIC_FUNCTIONS, called, change->function->offsets.start);
    function_each_block (block, change->module, change->function) {
        uint64_t counts[2];
        if (!analysis_branch_counts(change->module, block, counts))
            continue;
        for (enum edge_kind kind = EDGE_NOT_TAKEN; kind <= EDGE_TAKEN; kind++) {
            for (int side = 0; side < 2; side++)
                has[side] = profile_find_side(pair->counts[side], block->last, kind);
            note_change(change, pair, METRIC_BRANCHES, has, block->last);
        }
    }
}

static bool has_edge(const struct diff *diff, const struct pair *pair, int side,
                     const struct profile_edge *wanted)
{
    const struct profile_module *module = pair->counts[side];
    const char *target = diff->both.modules.items[wanted->to_module].build_id;
    for (size_t i = profile_edges_from(module, wanted->from);
         i < module->edges.count && module->edges.items[i].from == wanted->from; i++) {
        const struct profile_edge *edge = &module->edges.items[i];
        if (edge->to == wanted->to &&
            strcmp(pair->profiles[side].modules.items[edge->to_module].build_id, target) == 0)
            return true;
    }
    return false;
}

static uint32_t change_size(const struct function_change *change)
{
    uint32_t size = 0;
    for (enum metric metric = 0; metric < METRIC_LINES; metric++)
        size += change->counts[DIFF_LOST][metric] + change->counts[DIFF_GAINED][metric];
    return size;
}

static int compare_module(struct diff *diff, const struct profile profiles[2],
                          const struct module_analysis *module)
{
    struct pair pair = pair_up(profiles, module->counts->build_id);
    vec_each (edge, &module->counts->edges)
        for (int side = 0; side < 2 && !analysis_hides(module, edge->from); side++)
            diff->edges[side] += !has_edge(diff, &pair, !side, edge);
    int result = 0;
    vec_each (function, &module->functions) {
        struct function_change change = {module, function, .offsets = {PROFILE_NONE, PROFILE_NONE}};
        if (function->ratios[METRIC_FUNCTIONS].covered)
            compare_function(&change, &pair);
        for (int side = 0; side < 2; side++)
            for (enum metric metric = 0; metric < METRIC_LINES; metric++)
                diff->counts[side][metric] += change.counts[side][metric];
        if (change_size(&change))
            result = result ?: vec_push(&diff->changes, change);
    }
    return result;
}

static int compare_changes(const void *left, const void *right)
{
    const struct function_change *a = left, *b = right;
    return COMPARE(change_size(b), change_size(a))
               ?: COMPARE(a->module, b->module) ?: COMPARE(a->function, b->function);
}

int diff_init(struct diff *diff, const struct profile profiles[2],
              const struct analysis_options *options)
{
    *diff = (struct diff){0};
    int shared = profile_check_builds(&profiles[0], &profiles[1]);
    if (shared <= 0)
        return shared
                   ?: fail(ERROR_INPUT,
                           "%s and %s have no module in common; compare profiles of one build",
                           profiles[0].origin, profiles[1].origin);
    int result = profile_merge(&diff->both, profiles, 2);
    diff->both.origin = profiles[1].origin ? strdup(profiles[1].origin) : NULL;
    result = result ?: analysis_init(&diff->analysis, &diff->both, options);
    vec_each (module, &diff->analysis.modules)
        result = result ?: compare_module(diff, profiles, module);
    vec_sort(&diff->changes, compare_changes);
    return result;
}

void diff_finish(struct diff *diff)
{
    vec_finish(&diff->changes);
    analysis_finish(&diff->analysis);
    profile_finish(&diff->both);
}
