/* Which counter counts an edge. Counters depend on module identities and offsets alone.
 *
 *     [reserved: 4] [two counters for each swept branch in scope] [hashed region]
 *
 * If they fit, the counters are the slots of the AFL map. If not, the numbering either folds, or is
 * packed: it keeps them all, and slots.h gives a slot to those that runs reach.
 *
 * A NULL module stands for a flat dump, whose offsets are addresses. */
#pragma once

#include "image/slots.h"
#include "image/space.h"

enum {
    NUMBERING_RESERVED = SLOTS_RESERVED,
    NUMBERING_MIN_SIZE = 64,
    NUMBERING_MAX_SIZE = 8 << 20,
    NUMBERING_DEFAULT_LIMIT = 256 << 10,
};

struct numbering_layout {
    uint32_t size;     /* of the map; a multiple of 64, and no more than the limit */
    uint32_t wanted;   /* the size at which nothing would fold */
    uint32_t counters; /* as `size`, unless the numbering is packed */
    uint32_t hashed_start, hashed_size; /* among the counters */
};

struct numbering;

/* Numbers the modules that are in scope in `space` now; it keeps no pointer to the space.
 * `limit` is the largest size, or 0 for the default. Logs a warning if branch slots fold. */
int numbering_create(const struct space *space, uint32_t limit, struct numbering **numbering);
/* The same, but packed if it does not fit. Its slots are its own until numbering_share(). */
int numbering_create_packed(const struct space *space, uint32_t limit,
                            struct numbering **numbering);
/* Agrees on slots with every process of this user that numbers the same code in the same size. */
void numbering_share(struct numbering *numbering);
void numbering_destroy(struct numbering *numbering);
const struct numbering_layout *numbering_layout(const struct numbering *numbering);
/* Copies of the placements in scope that it was made from. A space of these, with layout.size as
 * the limit, gives the same numbering. */
const struct placement *numbering_placements(const struct numbering *numbering, size_t *count);

/* NULL unless it is packed. */
struct slots *numbering_slots(const struct numbering *numbering);
/* Where to count a run whose map is `map`. numbering_settle() then completes the map. */
uint8_t *numbering_counters(const struct numbering *numbering, uint8_t *map);
int numbering_settle(const struct numbering *numbering, uint8_t *map);

/* The counter at `index` in the hashed region, wrapping round. */
uint32_t numbering_hashed(const struct numbering *numbering, uint32_t index);
/* `taken` means that it went anywhere but to the next instruction. */
uint32_t numbering_conditional(const struct numbering *numbering, const struct module *module,
                               uint64_t offset, bool taken);

/* An indirect edge has the index source + target there, so that translated code can add
 * two constants. Each part is below hashed_size / 2. */
uint32_t numbering_source(const struct numbering *numbering, const struct module *module,
                          uint64_t offset);
uint32_t numbering_target(const struct numbering *numbering, const struct module *module,
                          uint64_t offset);
