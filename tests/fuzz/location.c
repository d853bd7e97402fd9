/* Any bytes as a location, and as the value of each scope option, in the harness's own file. */
#include "image/location.h"

#include <string.h>

#include "image/scope.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static const struct module *own_module(void)
{
    static struct module_store *store;
    static const struct module *module;
    if (!store && (module_store_create(&store) < 0 ||
                   module_store_open(store, "/proc/self/exe", &module) < 0))
        abort();
    return module;
}

static void try_location(const char *text)
{
    struct location location;
    uint64_t offset;
    if (location_init(&location, text) < 0)
        return;
    location_resolve(&location, own_module(), true, &offset);
    location_finish(&location);
}

static void try_scope(struct scope_options options)
{
    struct scope *scope;
    range_list offsets = {0};
    if (scope_create(&options, &scope) < 0)
        return;
    if (scope_select(scope, own_module(), true, &offsets) == 0)
        scope_check_matched(scope);
    vec_finish(&offsets);
    scope_destroy(scope);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const char *text = strndup(size ? (const char *)bytes : "", size);
    if (!text)
        return 0;
    text_list list = {&text, 1};
    try_location(text);
    try_scope((struct scope_options){.modules = list});
    try_scope((struct scope_options){.ranges = list});
    try_scope((struct scope_options){.excludes = list});
    free((void *)text);
    return 0;
}
