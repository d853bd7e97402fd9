#include "shadow/input.h"

#include "shadow/heap.h"

static struct {
    void *start;
    stack_id allocated_at;
} last;

/* The function may have freed it, and the address may belong to another block by now. */
static void free_last(uintptr_t caller)
{
    const struct block *block = heap_find((uintptr_t)last.start);
    if (block && block->state == BLOCK_LIVE && block->start == (uintptr_t)last.start &&
        block->allocated_at == last.allocated_at)
        heap_free(last.start, block->family, UNKNOWN_SIZE, caller);
}

void *input_copy(const void *bytes, size_t size)
{
    free_last(CALLER);
    /* Unaligned, so that on native code it ends at its guard, and one byte too many faults. Its
     * start is then as aligned as its size, which suits an array of any type. */
    last.start = heap_allocate(&(struct request){.size = size, .is_bytes = true, .caller = CALLER});
    if (!last.start)
        return NULL;
    last.allocated_at = heap_find((uintptr_t)last.start)->allocated_at;
    bytes_copy(last.start, bytes, size);
    return last.start;
}
