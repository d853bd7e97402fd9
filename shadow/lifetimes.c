#include "shadow/lifetimes.h"

#include "shadow/modules.h"
#include "shadow/runtime.h"

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

/* A site is its module's file name and its offset, which no address-space layout changes. All
 * generated code is one site. */
static uint64_t site_identity(uintptr_t site)
{
    struct module module;
    if (!module_find(site, &module))
        return 0;
    uint64_t hash = 0;
    for (const char *name = module.path; *name; name++)
        hash = *name == '/' ? 0 : mix(hash, *name);
    return mix(hash, site - module.bias);
}

void lifetime_count(uintptr_t allocated_at, uintptr_t freed_at)
{
    uint64_t pair = mix(mix(1, site_identity(allocated_at)), site_identity(freed_at));
    ((struct heap_news *)control.news)->lifetimes[pair % HEAP_LIFETIME_SLOTS]++;
}
