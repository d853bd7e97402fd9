/* The record of one allocation. */
#pragma once

#include "shadow/bytes.h"
#include "shadow/stacks.h"

enum {
    MIN_ALIGNMENT = 16,
    CACHE_LINE = 64,
    /* Neither text nor valid UTF-8, and as a pointer or a size, far out of range. */
    SLACK_BYTE = 0xfa,
    FREED_BYTE = 0xfd,
    FRESH_BYTE = 0xbe,
};

enum block_state {
    BLOCK_UNUSED,
    BLOCK_LIVE,
    BLOCK_FREED,    /* its memory is still held */
    BLOCK_RELEASED, /* its memory has gone back to the system */
    BLOCK_CHUNK,    /* a run of granules that holds packed blocks */
    BLOCK_TAIL,     /* a later granule of a run; `next` is the first */
};

enum family {
    FAMILY_MALLOC,
    FAMILY_NEW,
    FAMILY_NEW_ARRAY,
    FAMILY_PRIVATE, /* goes with any other */
};

struct block {
    uintptr_t start;
    size_t size;
    stack_id allocated_at, freed_at;
    struct block *previous, *next; /* among the live, or in a queue of the freed */
    uint32_t allocated_by, freed_by;
    uint32_t granules; /* 0 for a packed block */
    uint8_t state;     /* enum block_state */
    uint8_t family;    /* enum family */
    uint8_t mark;      /* the leak check's */
};

_Static_assert(sizeof(struct block) <= CACHE_LINE, "a record fits one cache line");

struct block_queue {
    struct block *first, *last;
    size_t bytes;
};

static inline uintptr_t block_end(const struct block *block)
{
    return block->start + block->size;
}

static inline void block_enqueue(struct block_queue *queue, struct block *block, size_t bytes)
{
    block->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = block;
    queue->last = block;
    queue->bytes += bytes;
}
