/* Where small blocks go once pages of their own would cost too much. They lie side by side in
 * chunks, with slack between them, and wait in quarantine when freed. All but packed_find() need
 * the lock. */
#pragma once

#include "shadow/block.h"

enum {
    PACKED_MAX_SIZE = 16 * KIB
};

/* Sets `start` and `size`. NULL if there is no room, or the block is too large. */
struct block *packed_allocate(size_t size, size_t alignment);
void packed_free(struct block *block);

/* The block whose cell holds `address`, or NULL. */
struct block *packed_find(const struct block *run, uintptr_t address);
/* The block, and the bytes round it that must keep SLACK_BYTE. */
struct range packed_extent(const struct block *block);
/* Reports a write to any block in quarantine. */
void packed_check_freed(void);
