/* One reserved span of addresses, cut into granules. A block takes a run of granules to itself,
 * mostly empty, so the shadow entry of any address in or near it is found by one shift. Runs are
 * handed out in rising order, and none is used again until the arena's end is reached.
 * All but arena_holds() and arena_find() need the lock. */
#pragma once

#include "shadow/block.h"
#include "shadow/runtime.h"

bool arena_init(void);

static inline bool arena_holds(uintptr_t address)
{
    return address - control.arena < control.arena_size;
}

/* Whether `address` is in the arena or its tables. */
bool arena_owns(uintptr_t address);

/* Sets `start`, `size` and `granules`. NULL if there is no room, or the block should be packed.
 * Large blocks are zeroed. */
struct block *arena_allocate(size_t size, size_t alignment, stack_id stack);
/* Accessible, zeroed memory for packed blocks, or NULL. It has a struct heap_cells at that offset.
 */
void *arena_allocate_chunk(size_t size, size_t cells_offset);
/* Empties the shadow that may hold the bounds of a packed block in `range`. */
void arena_forget_bounds(struct range range);
void arena_free(struct block *block);

/* The block or chunk whose run holds `address`, or NULL. */
struct block *arena_find(uintptr_t address);
/* The block, and the accessible bytes round it that must keep SLACK_BYTE. */
struct range arena_extent(const struct block *block);

/* The budget of addresses starts afresh. */
void arena_end_run(void);
