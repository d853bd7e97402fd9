#include "probes/probes.h"

#include "arch/host.h"
#include "base/error.h"
#include "base/process.h"

int probe_plan_add(struct probe_plan *plan, const char *option, const char *location,
                   struct probe_site site)
{
    if (!location)
        return 0;
    struct planned_probe probe = {.option = option, .site = site};
    int result = location_init(&probe.location, location) ?: vec_push(&plan->probes, probe);
    if (result == 0)
        return 0;
    location_finish(&probe.location);
    return fail(-result, "%s: %s", option, error_message());
}

int probe_plan_check_found(const struct probe_plan *plan)
{
    vec_each (probe, &plan->probes)
        if (!probe->found)
            return fail(ERROR_TARGET,
                        "%s %s is in none of the modules that the program has loaded; check the "
                        "name with `nm`, or give it as module+0xOFFSET",
                        probe->option, probe->location.text);
    return 0;
}

void probe_plan_finish(struct probe_plan *plan)
{
    vec_each (probe, &plan->probes)
        location_finish(&probe->location);
    vec_finish(&plan->probes);
}

void probe_set_finish(struct probe_set *set)
{
    table_finish(&set->at);
    table_finish(&set->modules);
}

int probe_set_add(struct probe_set *set, const struct module *module, uint64_t offset,
                  struct probe_site site)
{
    struct code_cache *cache = set->cache;
    if (cache->probe_count == PROBE_CAPACITY)
        return fail(ERROR_LIMIT, "there are more than %d probes; narrow the scope with --module",
                    PROBE_CAPACITY);
    uint64_t *first = table_insert(&set->at, (uintptr_t)module, offset);
    if (!first)
        return -ERROR_MEMORY;
    site.next = (uint32_t)*first;
    cache->view.probes[cache->probe_count++] = site;
    *first = cache->probe_count;
    return 0;
}

int probe_set_add_planned(struct probe_set *set, struct probe_plan *plan,
                          const struct module *module, bool is_executable)
{
    if (table_find(&set->modules, (uintptr_t)module, 0))
        return 0;
    vec_each (probe, &plan->probes) {
        /* As with the loader, a bare symbol means its first definition. */
        if (table_find(&set->modules, (uintptr_t)probe, 1))
            continue;
        uint64_t offset;
        int result = location_resolve(&probe->location, module, is_executable, &offset);
        if (result > 0) {
            probe->found = true;
            result = probe_set_add(set, module, offset, probe->site)
                         ?: table_set(&set->modules, (uintptr_t)probe, 1, true);
        }
        if (result < 0)
            return fail(-result, "%s: %s", probe->option, error_message());
    }
    return table_set(&set->modules, (uintptr_t)module, 0, true);
}

uint32_t probe_set_find(const struct probe_set *set, const struct region *region, uint64_t pc)
{
    const uint64_t *first = table_find(&set->at, (uintptr_t)region->module, pc - region->base);
    return first ? (uint32_t)*first : 0;
}

int probe_set_plant(struct probe_set *set, const struct region *region, struct range addresses,
                    pid_t pid)
{
    table_each (entry, &set->at) {
        uint64_t pc = region->base + entry->second;
        if (entry->first != (uintptr_t)region->module || !range_holds(addresses, pc))
            continue;
        struct block *block;
        int result = code_cache_block(set->cache, region->id, pc, &block);
        if (result < 0)
            return result;
        block->probe = (uint32_t)entry->value;
        result = process_patch(pid, pc, host_breakpoint(), CPU_BREAKPOINT_SIZE);
        if (result < 0)
            return result;
    }
    return 0;
}

int probe_set_unplant(const struct region *region, uint64_t pc, pid_t pid)
{
    size_t available = 0;
    const uint8_t *original =
        region->module ? module_bytes_at(region->module, pc - region->base, &available) : NULL;
    return available < CPU_BREAKPOINT_SIZE ? 0
                                           : process_patch(pid, pc, original, CPU_BREAKPOINT_SIZE);
}
