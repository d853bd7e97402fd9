#include "probes/comparisons.h"

#include "base/error.h"
#include "probes/sites.h"

/* The second key of `modules`. */
enum {
    FIRST_ID,
    END_ID
};

enum {
    STOP = 1 /* ends a walk */
};

struct search {
    struct comparison_list *list;
    size_t capacity;
    uint32_t next_slot;
};

void comparison_list_finish(struct comparison_list *list)
{
    vec_finish(&list->sites);
    table_finish(&list->modules);
}

/* The bytes that can match one by one, or 0 where that tells nothing: in a test of a flag or an
 * error code, or of the end of a loop. */
static unsigned count_slots(const struct site *site)
{
    const struct probe_site *probe = &site->probe;
    if (probe->kind != PROBE_NUMBERS && !site->is_likely)
        return 0;
    if (probe->kind != PROBE_NUMBERS)
        return probe->size ? probe->size : COMPARED_BYTES;
    bool is_equality = probe->relation <= RELATION_EQUAL;
    if (probe->operands[1].kind != OPERAND_CONSTANT)
        return is_equality ? probe->size : 0;
    int64_t constant = probe->operands[1].constant, least = is_equality ? 1 : UINT8_MAX;
    return constant > least || constant < -least ? probe->size : 0;
}

static int add_site(void *context, const struct site *site)
{
    struct search *search = context;
    struct comparison_list *list = search->list;
    unsigned slots = list->matches ? count_slots(site) : 0;
    if (!slots && !list->logs)
        return 0;
    if (list->sites.count >= search->capacity)
        return STOP;
    struct comparison_site added = {site->offset, site->probe};
    added.probe.id = list->sites.count;
    added.probe.slot = search->next_slot;
    search->next_slot += slots;
    list->slot_count += slots;
    return vec_push(&list->sites, added);
}

/* A module's slots start where its identity says, so they depend on no other module. */
static int search_module(struct comparison_list *list, const struct region *region, size_t capacity)
{
    uintptr_t key = (uintptr_t)region->module;
    struct search search = {list, capacity, (uint32_t)region->module->identity};
    if (table_find(&list->modules, key, END_ID))
        return 0;
    int result = table_set(&list->modules, key, FIRST_ID, list->sites.count);
    if (result == 0)
        result = sites_each(region->module, &region->scope, add_site, &search);
    if (result == STOP)
        log_warning_once(
            "only the first %zu comparisons get probes, so some of %s and of later modules "
            "have none; narrow the scope with --module",
            capacity, region->module->name);
    return result < 0 ? result : table_set(&list->modules, key, END_ID, list->sites.count);
}

int comparison_list_place(struct comparison_list *list, const struct region *region,
                          struct probe_set *set)
{
    uintptr_t key = (uintptr_t)region->module;
    if ((!list->logs && !list->matches) || table_find(&set->compared, key, 0))
        return 0;
    /* The rest is for the probes that the user has placed, and for traced branches. */
    size_t capacity = code_cache_probe_capacity(set->cache) / 8 * 7;
    int result = search_module(list, region, capacity);
    if (result == 0)
        result = table_set(&set->compared, key, 0, true);
    if (result < 0)
        return result;
    size_t end = *table_find(&list->modules, key, END_ID);
    for (size_t id = *table_find(&list->modules, key, FIRST_ID); result == 0 && id < end; id++)
        result = probe_set_add(set, region->module, list->sites.items[id].offset,
                               list->sites.items[id].probe);
    return result;
}
