#include "coverage/versions/version_diff.h"

static const struct module_analysis *find_module(const struct analysis *analysis,
                                                 const struct shapes *shapes)
{
    vec_each (module, &analysis->modules)
        if (module->module->identity == shapes->module->module->identity)
            return module;
    return shapes->module;
}

static void count_changed(struct version_row *row, const struct profile *profile)
{
    const struct module_analysis *bare = row->diff->sides[VERSION_NEW].module;
    const struct module_analysis *module = row->modules[VERSION_NEW];
    uint32_t first_input = PROFILE_NONE;
    function_each_block (each, bare, row->function->versions[VERSION_NEW]) {
        if (!row->diff->is_changed[each - bare->blocks.items])
            continue;
        /* A run may have shown a way into the middle of it. */
        for (const struct block *block = analysis_block_at(module, each->start);
             block && block < module->blocks.items + module->blocks.count &&
             block->start < each->end;
             block++) {
            if (block->is_hidden)
                continue;
            ratio_count(&row->changed, block->count);
            first_input = MIN(first_input, block->first_input);
            if (!block->count && row->first_missed == PROFILE_NONE)
                row->first_missed = block->start;
        }
    }
    row->input = profile_input_path(profile, first_input);
}

static const struct block *skip_padding(const struct shapes *shapes,
                                        const struct function *function, const struct block *block)
{
    while (block && !shapes->blocks[block - shapes->module->blocks.items].exact)
        block = function_next_block(shapes->module, function, block);
    return block;
}

/* The blocks of equal functions go together one by one. Of a changed function, it can only be told
 * that it is no longer reached at all. */
static uint32_t count_lost(const struct version_row *row)
{
    const struct function *const *versions = row->function->versions;
    if (row->function->fate == FATE_CHANGED)
        return row->functions[VERSION_NEW]->ratios[METRIC_BLOCKS].covered
                   ? 0
                   : row->functions[VERSION_OLD]->ratios[METRIC_BLOCKS].covered;
    const struct shapes *sides = row->diff->sides;
    const struct block *blocks[2];
    for (enum version side = VERSION_OLD; side <= VERSION_NEW; side++)
        blocks[side] = &sides[side].module->blocks.items[versions[side]->blocks.start];
    for (uint32_t lost = 0;;) {
        bool ran[2];
        for (enum version side = VERSION_OLD; side <= VERSION_NEW; side++) {
            const struct block *block = skip_padding(&sides[side], versions[side], blocks[side]);
            if (!block)
                return lost;
            ran[side] = profile_count_at(row->modules[side]->counts, block->last);
            blocks[side] = function_next_block(sides[side].module, versions[side], block);
        }
        lost += ran[VERSION_OLD] && !ran[VERSION_NEW];
    }
}

static int add_row(struct version_diff *diff, struct version_row row, const struct profile *profile)
{
    for (enum version side = VERSION_OLD; side <= VERSION_NEW; side++) {
        const struct function *function = row.function->versions[side];
        if (function)
            row.functions[side] = analysis_function_at(row.modules[side], function->offsets.start);
    }
    enum function_fate fate = row.function->fate;
    if (!row.functions[fate == FATE_REMOVED ? VERSION_OLD : VERSION_NEW])
        return 0;
    if (fate == FATE_NEW || fate == FATE_CHANGED)
        count_changed(&row, profile);
    if (diff->has_runs[VERSION_OLD] && diff->has_runs[VERSION_NEW] && row.functions[VERSION_OLD] &&
        row.functions[VERSION_NEW])
        row.lost = count_lost(&row);
    diff->counts[fate]++;
    diff->changed.covered += row.changed.covered;
    diff->changed.total += row.changed.total;
    diff->lost += row.lost;
    return vec_push(&diff->rows, row);
}

static uint32_t count_lost_in_place(const struct module_analysis *old,
                                    const struct module_analysis *new,
                                    const struct function *function)
{
    uint32_t lost = 0;
    function_each_block (block, new, function)
        lost += !block->is_hidden && profile_count_at(old->counts, block->start) &&
                !profile_count_at(new->counts, block->start);
    return lost;
}

/* A module that was not rebuilt still loses coverage if its callers change. */
static int add_losses_in_place(struct version_diff *diff, const struct module_analysis *old,
                               const struct module_analysis *new)
{
    static const struct function_diff same = {FATE_SAME, .is_by_symbol = true};
    int result = 0;
    vec_each (function, &new->functions) {
        struct version_row row = {
            .function = &same,
            .modules = {old, new},
            .functions = {analysis_function_at(old, function->offsets.start), function},
            .lost = count_lost_in_place(old, new, function),
            .first_missed = PROFILE_NONE};
        diff->lost += row.lost;
        if (result == 0 && row.lost)
            result = vec_push(&diff->rows, row);
    }
    return result;
}

static int add_shared_modules(struct version_diff *diff, const struct analysis *new)
{
    int result = 0;
    vec_each (module, &new->modules)
        vec_each (old, &diff->versions->analysis.modules)
            if (result == 0 && old->module->identity == module->module->identity &&
                module_content_hash(old->module) == module_content_hash(module->module))
                result = add_losses_in_place(diff, old, module);
    return result;
}

static int compare_rows(const void *left, const void *right)
{
    const struct version_row *a = left, *b = right;
    int order =
        COMPARE(b->changed.total - b->changed.covered, a->changed.total - a->changed.covered);
    order = order ?: COMPARE(b->changed.total, a->changed.total);
    order = order ?: COMPARE(b->lost, a->lost);
    order = order ?: COMPARE(a->modules[VERSION_NEW], b->modules[VERSION_NEW]);
    order = order ?: COMPARE(a->function, b->function);
    return order ?: COMPARE(a->functions[VERSION_NEW], b->functions[VERSION_NEW]);
}

int version_diff_init(struct version_diff *diff, const struct versions *versions,
                      const struct analysis *new, bool is_filtered)
{
    *diff = (struct version_diff){versions,
                                  {versions->profile.origin != NULL, new->profile->origin != NULL}};
    int result = 0;
    vec_each (each, &versions->diffs) {
        const struct module_diff *modules = *each;
        struct version_row row = {modules, .first_missed = PROFILE_NONE};
        row.modules[VERSION_OLD] = find_module(&versions->analysis, &modules->sides[VERSION_OLD]);
        row.modules[VERSION_NEW] = find_module(new, &modules->sides[VERSION_NEW]);
        vec_each (function, &modules->functions) {
            row.function = function;
            if (result == 0 && !(is_filtered && function->fate == FATE_REMOVED))
                result = add_row(diff, row, new->profile);
        }
    }
    if (diff->has_runs[VERSION_OLD] && diff->has_runs[VERSION_NEW])
        result = result ?: add_shared_modules(diff, new);
    vec_sort(&diff->rows, compare_rows);
    return result;
}

void version_diff_finish(struct version_diff *diff)
{
    vec_finish(&diff->rows);
}
