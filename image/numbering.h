/* Which byte of the AFL map counts an edge. Slots depend on module identities and offsets alone.
 *
 *     [reserved: 4] [two slots for each swept branch in scope] [hashed region]
 *
 * A NULL module stands for a flat dump, whose offsets are addresses. */
#pragma once

#include "image/space.h"

enum {
    NUMBERING_RESERVED = 4,
    NUMBERING_MIN_SIZE = 64,
    NUMBERING_MAX_SIZE = 8 << 20,
    NUMBERING_DEFAULT_LIMIT = 256 << 10,
};

struct numbering_layout {
    uint32_t size;   /* of the map; a multiple of 64, and no more than the limit */
    uint32_t wanted; /* the size at which nothing would fold */
    uint32_t hashed_start, hashed_size;
};

struct numbering;

/* Numbers the modules that are in scope in `space` now; it keeps no pointer to the space.
 * `limit` is the largest size, or 0 for the default. Logs a warning if branch slots fold. */
int numbering_create(const struct space *space, uint32_t limit, struct numbering **numbering);
void numbering_destroy(struct numbering *numbering);
const struct numbering_layout *numbering_layout(const struct numbering *numbering);
/* Copies of the placements in scope that it was made from. A space of these, with layout.size as
 * the limit, gives the same numbering. */
const struct placement *numbering_placements(const struct numbering *numbering, size_t *count);

/* `taken` means that it went anywhere but to the next instruction. */
uint32_t numbering_conditional(const struct numbering *numbering, const struct module *module,
                               uint64_t offset, bool taken);

/* An indirect edge has the slot hashed_start + source + target, so that translated code can add
 * two constants. Each part is below hashed_size / 2. */
uint32_t numbering_source(const struct numbering *numbering, const struct module *module,
                          uint64_t offset);
uint32_t numbering_target(const struct numbering *numbering, const struct module *module,
                          uint64_t offset);
