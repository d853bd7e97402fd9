/* Which comparisons get probes. */
#include "probes/comparisons.h"
#include "tests/support/support.h"

Test(comparisons, past_the_limit_the_rest_get_no_probes)
{
    struct module_store *store;
    struct region region = {0};
    assert_ok(module_store_create(&store));
    assert_ok(module_store_open(store, BUILD_ROOT "/tests/probes/puzzles", &region.module));
    assert_ok(vec_push(&region.scope, (struct range){0, region.module->extent}));
    struct probe_site sites[8];
    struct code_cache cache = {.view.probes = sites};
    while (code_cache_probe_capacity(&cache) < COUNT_OF(sites))
        cache.area_size++;
    struct probe_set set = {&cache};
    struct comparison_list list = {.logs = true};
    assert_ok(comparison_list_place(&list, &region, &set));
    cr_assert_eq(cache.probe_count, 7);
    assert_ok(probe_set_add(&set, region.module, 0, (struct probe_site){PROBE_EXIT}));
    comparison_list_finish(&list);
    probe_set_finish(&set);
    table_finish(&cache.probes_at);
    vec_finish(&region.scope);
    module_store_destroy(store);
}
