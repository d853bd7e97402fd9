#include "probes/comparisons.h"

#include <string.h>

#include "base/cache.h"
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

/* Until the site is numbered, its `slot` is the number of slots that it wants. */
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
    added.probe.slot = slots;
    return vec_push(&list->sites, added);
}

static int add_cached(const struct search *search, const struct cache_entry *entry)
{
    struct comparison_list *list = search->list;
    size_t found = entry->size / sizeof *list->sites.items;
    size_t count = MIN(found, search->capacity - MIN(search->capacity, list->sites.count));
    int result = vec_reserve(&list->sites, list->sites.count + count + 1);
    if (result < 0)
        return result;
    memcpy(list->sites.items + list->sites.count, entry->bytes, count * sizeof *list->sites.items);
    list->sites.count += count;
    return count < found ? STOP : 0;
}

/* Decoding every instruction of a large program takes seconds, for which the client waits. */
static int add_sites(struct search *search, const struct region *region)
{
    struct comparison_list *list = search->list;
    if (!region->scope.count)
        return 0;
    struct cache_key key = {
        region->module->build_id, "comparisons",
        sites_hash(region->module, &region->scope, list->logs * 2 + list->matches)};
    struct cache_entry entry;
    size_t first = list->sites.count;
    if (cache_read(key, &entry)) {
        int result = add_cached(search, &entry);
        file_view_finish(&entry.view);
        return result;
    }
    int result = sites_each(region->module, &region->scope, add_site, search);
    size_t size = (list->sites.count - first) * sizeof *list->sites.items;
    if (result == 0 && size)
        cache_write(key, &(struct iovec){list->sites.items + first, size}, 1);
    return result;
}

/* A module's slots start where its identity says, so they depend on no other module. */
static int search_module(struct comparison_list *list, const struct region *region, size_t capacity)
{
    uintptr_t key = (uintptr_t)region->module;
    struct search search = {list, capacity};
    size_t first = list->sites.count;
    if (table_find(&list->modules, key, END_ID))
        return 0;
    int result = table_set(&list->modules, key, FIRST_ID, first);
    if (result == 0)
        result = add_sites(&search, region);
    for (uint32_t id = first, next = region->module->identity; id < list->sites.count; id++) {
        struct probe_site *probe = &list->sites.items[id].probe;
        uint32_t wanted = probe->slot;
        probe->id = id;
        probe->slot = next;
        next += wanted;
        list->slot_count += wanted;
    }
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
