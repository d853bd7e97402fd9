#include "coverage/versions/module_diff.h"

#include "base/error.h"

const char *const function_fate_names[FATE_COUNT] = {"changed", "new", "removed", "same"};

/* The same for a function and its partner. Without symbols, copies of the same code cannot be told
 * apart, so they all have one. */
static uint64_t identity_of(const struct module_diff *diff, enum version side, uint32_t function)
{
    struct partner partner = diff->matching.partners[side][function];
    if (partner.function == PROFILE_NONE)
        return diff->sides[side].functions[function].code;
    uint32_t new = side == VERSION_NEW ? function : partner.function;
    return partner.is_by_symbol ? new : diff->sides[VERSION_NEW].functions[new].code;
}

static uint64_t hash_with_callees(const struct module_diff *diff, enum version side,
                                  uint32_t function)
{
    const struct shapes *shapes = &diff->sides[side];
    const struct shape *shape = &shapes->functions[function];
    uint64_t hash = shape->code;
    for (size_t i = shape->links.start; i < shape->links.end; i++)
        hash = shape_mix(hash, identity_of(diff, side, shapes->links.items[i].function));
    return hash;
}

/* Counts the old function's blocks, or takes the new one's off those counts. Gives the number of
 * new blocks that had no equal, which it marks. */
static int tally_blocks(struct module_diff *diff, enum version side, uint32_t function,
                        bool is_exact, struct table *counts)
{
    const struct shapes *shapes = &diff->sides[side];
    const struct module_analysis *module = shapes->module;
    struct range links = shapes->functions[function].links;
    int marked = 0;
    function_each_block (block, module, &module->functions.items[function]) {
        size_t index = block - module->blocks.items;
        uint64_t hash = is_exact ? shapes->blocks[index].exact : shapes->blocks[index].loose;
        for (; links.start < links.end && shapes->links.items[links.start].block == index;
             links.start++)
            hash =
                shape_mix(hash, identity_of(diff, side, shapes->links.items[links.start].function));
        uint64_t *count = table_insert(counts, hash, 0);
        if (!count)
            return -ERROR_MEMORY;
        if (side == VERSION_OLD)
            ++*count;
        else if (*count)
            --*count;
        else if (hash)
            marked += diff->is_changed[index] = true;
    }
    return marked;
}

static void mark_whole(struct module_diff *diff, const struct function *function)
{
    const struct module_analysis *module = diff->sides[VERSION_NEW].module;
    function_each_block (block, module, function)
        diff->is_changed[block - module->blocks.items] = true;
}

/* Those that differ in more than registers; failing that, those that differ at all. If the blocks
 * are the same and only lead elsewhere, it is all of them. */
static int mark_changed_blocks(struct module_diff *diff, uint32_t old, uint32_t new)
{
    int marked = 0;
    for (int is_exact = false; is_exact <= true && marked == 0; is_exact++) {
        struct table counts = {0};
        marked = tally_blocks(diff, VERSION_OLD, old, is_exact, &counts)
                     ?: tally_blocks(diff, VERSION_NEW, new, is_exact, &counts);
        table_finish(&counts);
    }
    if (marked == 0)
        mark_whole(diff, &diff->sides[VERSION_NEW].module->functions.items[new]);
    return MIN(marked, 0);
}

static int judge_function(struct module_diff *diff, uint32_t new)
{
    struct partner old = diff->matching.partners[VERSION_NEW][new];
    struct function_diff verdict = {
        FATE_NEW, {NULL, &diff->sides[VERSION_NEW].module->functions.items[new]}, old.is_by_symbol};
    if (old.function == PROFILE_NONE) {
        mark_whole(diff, verdict.versions[VERSION_NEW]);
        return vec_push(&diff->functions, verdict);
    }
    verdict.versions[VERSION_OLD] = &diff->sides[VERSION_OLD].module->functions.items[old.function];
    bool is_same = hash_with_callees(diff, VERSION_OLD, old.function) ==
                   hash_with_callees(diff, VERSION_NEW, new);
    verdict.fate = is_same ? FATE_SAME : FATE_CHANGED;
    int result = is_same ? 0 : mark_changed_blocks(diff, old.function, new);
    return result ?: vec_push(&diff->functions, verdict);
}

static int judge_functions(struct module_diff *diff)
{
    const struct module_analysis *old = diff->sides[VERSION_OLD].module;
    const struct module_analysis *new = diff->sides[VERSION_NEW].module;
    diff->is_changed = calloc(new->blocks.count + 1, sizeof *diff->is_changed);
    int result = diff->is_changed ? 0 : fail_memory();
    for (uint32_t i = 0; i < new->functions.count &&result == 0; i++)
        result = judge_function(diff, i);
    for (uint32_t i = 0; i < old->functions.count && result == 0; i++)
        if (diff->matching.partners[VERSION_OLD][i].function == PROFILE_NONE)
            result = vec_push(&diff->functions,
                              (struct function_diff){FATE_REMOVED, {&old->functions.items[i]}});
    return result;
}

int module_diff_create(const struct module *old, const struct module *new,
                       struct module_diff **created)
{
    struct module_diff *diff = *created = calloc(1, sizeof *diff);
    if (!diff)
        return fail_memory();
    if (old->isa != new->isa)
        return fail(ERROR_INPUT, "%s and %s are for different machines; compare builds for one",
                    old->path, new->path);
    int result =
        shapes_init(&diff->sides[VERSION_OLD], old) ?: shapes_init(&diff->sides[VERSION_NEW], new);
    result = result ?: matching_init(&diff->matching, diff->sides);
    return result ?: judge_functions(diff);
}

void module_diff_destroy(struct module_diff *diff)
{
    if (!diff)
        return;
    free(diff->is_changed);
    vec_finish(&diff->functions);
    matching_finish(&diff->matching);
    shapes_finish(&diff->sides[VERSION_OLD]);
    shapes_finish(&diff->sides[VERSION_NEW]);
    free(diff);
}
