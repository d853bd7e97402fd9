/* afl-fuzz's rule for a crash that is worth keeping. */
#pragma once

#include "base/util.h"

/* Whether the map hits a slot that no crash has hit, or misses one that all have. `seen` has the
 * map's size, and starts zeroed. */
static inline bool crash_slots_add(uint8_t *seen, const uint8_t *map, size_t size)
{
    const uint8_t hit = 1, missed = 2;
    bool is_new = false;
    for (size_t i = 0; i < size; i++) {
        uint8_t state = map[i] ? hit : missed;
        is_new |= !(seen[i] & state);
        seen[i] |= state;
    }
    return is_new;
}
