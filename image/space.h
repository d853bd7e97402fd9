/* The code map of an address space: which bytes lie where, and which of them are in scope.
 * A space only grows, so whatever was decoded from it stays true. One thread may add while others
 * look up. */
#pragma once

#include "image/scope.h"

struct placement {
    struct range addresses;
    const uint8_t *bytes;        /* for all of `addresses`; borrowed, and must outlive the space */
    const struct module *module; /* NULL for a flat dump */
    uint64_t base;               /* where the module's ELF header lies; 0 for a flat dump */
    bool in_scope;
};

struct space;

int space_create(struct space **space);
void space_destroy(struct space *space);

/* Copies `placement`. Parts that overlap earlier placements are left out. */
int space_add(struct space *space, const struct placement *placement);
/* Adds the module's executable segments, cut at the ends of `in_scope` (NULL: all in scope). */
int space_add_module(struct space *space, const struct module *module, uint64_t base,
                     const range_list *in_scope);
/* Whether the module's code at `base` would overlap something other than itself. */
bool space_conflicts(const struct space *space, const struct module *module, uint64_t base);
/* A new space with the same content, less the modules that conflict with this one. */
int space_fork(const struct space *space, const struct module *module, uint64_t base,
               struct space **forked);

/* Placements are borrowed until the space is destroyed. NULL where there is no code. */
const struct placement *space_find(const struct space *space, uint64_t address);
/* In the order of addition. The count is also the space's generation. */
size_t space_count(const struct space *space);
const struct placement *space_at(const struct space *space, size_t index);
/* Copies up to `size` bytes, across adjacent placements, and says how many there were. */
size_t space_read(const struct space *space, uint64_t address, uint8_t *bytes, size_t size);
