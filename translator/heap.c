/* Which accesses are checked against the heap checker's shadow, and how strictly.
 *
 * In scope, each is exact to the byte. Other code, mostly the C library's, gets what guard pages
 * would give it: it must stay out of freed blocks, and near live ones. Its string routines read
 * more than they use, and are checked by name instead. */
#include <string.h>

#include "translator/internal.h"

enum {
    MARGIN_OUT_OF_SCOPE = 64, /* covers the slack, which the checker fills through the C library */
    LARGEST_SCALAR = 8,
};

static bool is_checker(const struct region *region)
{
    return region->module && strcmp(region->module->name, HEAP_LIBRARY) == 0;
}

void heap_check_accesses(struct translation *translation, const struct node *node)
{
    struct translator *translator = translation->translator;
    const struct unit *unit = &translation->unit;
    struct op_access accesses[OP_MAX_ACCESSES];
    if (!translator->config.heap || node->is_invalid || is_checker(unit->region))
        return;
    size_t count = codegen_accesses(&node->op, accesses);
    if (!count)
        return;
    struct code_area *area = translation->area;
    uint64_t *constant = &translator->shadow_constants[area - translator->config.cache->areas];
    *constant = *constant ?: codegen_shadow_constant(&area->cold, translator->config.heap);
    struct shadow_check check = {translator->config.heap, *constant,
                                 unit_needs_any_flag(unit, node->op.pc)};
    for (struct op_access *access = accesses; access < accesses + count; access++) {
        if (!unit->in_scope && (access->kind.size > LARGEST_SCALAR || access->kind.repeat))
            continue;
        if (!unit->in_scope)
            access->kind.margin = MARGIN_OUT_OF_SCOPE;
        codegen_check_access(&area->hot, &area->cold, &node->op, access, &check);
    }
}
