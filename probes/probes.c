#include "probes/probes.h"

#include <string.h>

#include "base/error.h"

static void finish_planned(struct planned_probe *probe)
{
    location_finish(&probe->location);
    location_finish(&probe->data);
    free(probe->option);
}

int probe_plan_take(struct probe_plan *plan, struct planned_probe *probe, int result)
{
    if (result == 0)
        result = vec_push(&plan->probes, *probe);
    if (result < 0) {
        error_set("%s: %s", probe->option, error_message());
        finish_planned(probe);
    }
    return result;
}

int probe_plan_add(struct probe_plan *plan, const char *option, const char *location,
                   struct probe_site site)
{
    if (!location)
        return 0;
    struct planned_probe probe = {.option = strdup(option), .site = site};
    return probe.option ? probe_plan_take(plan, &probe, location_init(&probe.location, location))
                        : fail_memory();
}

int probe_plan_check_found(const struct probe_plan *plan)
{
    vec_each (probe, &plan->probes)
        if (!probe->found && !probe->is_optional)
            return fail(ERROR_TARGET,
                        "%s %s is in none of the modules that the program has loaded; check the "
                        "name with `nm`, or give it as module+0xOFFSET",
                        probe->option, probe->location.text);
    return 0;
}

void probe_plan_finish(struct probe_plan *plan)
{
    vec_each (probe, &plan->probes)
        finish_planned(probe);
    vec_finish(&plan->probes);
}

void probe_set_finish(struct probe_set *set)
{
    table_finish(&set->modules);
    table_finish(&set->placed);
    table_finish(&set->compared);
    vec_finish(&set->places);
    vec_finish(&set->lifted);
    vec_finish(&set->redirects);
}

int probe_set_add(struct probe_set *set, const struct module *module, uint64_t offset,
                  struct probe_site site)
{
    struct code_cache *cache = set->cache;
    if (cache->probe_count == code_cache_probe_capacity(cache))
        return fail(ERROR_LIMIT,
                    "there are more than %u probes; narrow the scope with --module, or raise the "
                    "memory limit",
                    cache->probe_count);
    uint64_t *first = table_insert(&cache->probes_at, (uintptr_t)module, offset);
    if (!first || (!*first && vec_push(&set->places, (struct probe_place){module, offset}) < 0))
        return -ERROR_MEMORY;
    site.next = 0;
    cache->view.probes[cache->probe_count++] = site;
    if (!*first) {
        *first = cache->probe_count;
        return 0;
    }
    /* Probes at one address act in the order of their addition. */
    struct probe_site *last = &cache->view.probes[*first - 1];
    while (last->next)
        last = &cache->view.probes[last->next - 1];
    __atomic_store_n(&last->next, cache->probe_count, __ATOMIC_RELEASE);
    return 0;
}

static int add_planned(struct probe_set *set, const struct planned_probe *probe,
                       const struct module *module, bool is_executable, uint64_t offset)
{
    struct probe_site site = probe->site;
    if (probe->data.text) {
        uint64_t data = 0;
        int result = location_find(&probe->data, module, is_executable, &data);
        if (result < 0)
            return result;
        if (result == 0 || data >= module->extent)
            return fail(ERROR_INPUT, "%s is neither a register nor a place in %s, where %s lies",
                        probe->data.text, module->name, probe->location.text);
        site.operands[0] = operand_memory(OPERAND_PC, (int64_t)(data - offset));
    }
    return probe_set_add(set, module, offset, site);
}

int probe_set_add_planned(struct probe_set *set, struct probe_plan *plan,
                          const struct module *module, bool is_executable)
{
    if (table_find(&set->modules, (uintptr_t)module, 0))
        return 0;
    vec_each (probe, &plan->probes) {
        /* As with the loader, a bare symbol means its first definition. */
        if (table_find(&set->placed, (uintptr_t)probe, 0))
            continue;
        uint64_t offset;
        int result = location_resolve(&probe->location, module, is_executable, &offset);
        if (result > 0) {
            probe->found = true;
            result = add_planned(set, probe, module, is_executable, offset);
            if (result == 0)
                result = table_set(&set->placed, (uintptr_t)probe, 0, true);
        }
        if (result < 0)
            return fail(-result, "%s: %s", probe->option, error_message());
    }
    return table_set(&set->modules, (uintptr_t)module, 0, true);
}
