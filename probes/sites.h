/* Finds where a module compares: instructions, and calls that may. Only proven instructions are
 * looked at, so a breakpoint at a site harms no data. */
#pragma once

#include "arch/probing.h"
#include "base/ranges.h"
#include "image/module.h"

struct site_walk;

struct site {
    uint64_t offset;
    struct probe_site probe; /* with no `id` or `slot` yet */
    bool is_likely;          /* false for a call that nothing suggests is a comparison */
    struct site_walk *walk;
};

/* A result other than 0 ends the walk, and is passed on. */
typedef int (*site_visitor)(void *context, const struct site *site);

/* Visits the sites within `scope`, in order. */
int sites_each(const struct module *module, const range_list *scope, site_visitor visit,
               void *context);
/* Of all that such a walk depends on, as a key in the cache. */
uint64_t sites_hash(const struct module *module, const range_list *scope, uint64_t seed);
/* During a visit: the value of an operand that is constant, or a register that the instructions
 * just before load with one. An address is as the file gives it. */
bool site_find_constant(const struct site *site, const struct operand *operand, uint64_t *value);

/* The segment that holds `offset`, as if the module were at `base`; empty if there is none. */
struct code_window module_code_window(const struct module *module, uint64_t offset, uint64_t base);
