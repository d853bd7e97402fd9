/* The functions that --allocator names. A block that the checker has not made stays the original
 * allocator's.
 *
 * A request for no bytes goes to the original too, and resizing to no bytes frees a block. These
 * blocks are never leaks, as a pool may be freed all at once; a use after that is not seen. */
#include "shadow/allocator.h"
#include "shadow/checks.h"

typedef uintptr_t (*any_call)(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

struct call {
    const struct heap_allocator *function;
    uintptr_t words[HEAP_ALLOCATOR_ARGUMENTS], caller;
};

static uintptr_t argument(const struct call *call, enum heap_argument kind, uintptr_t otherwise)
{
    unsigned position = call->function->signature.positions[kind];
    return position ? call->words[position - 1] : otherwise;
}

static uintptr_t pass_on(const struct call *call)
{
    const uintptr_t *words = call->words;
    return ((any_call)call->function->original)(words[0], words[1], words[2], words[3], words[4],
                                                words[5]);
}

/* The original may hand out parts of a block that it has from malloc(). */
static bool is_for_checker(const void *pointer)
{
    const struct block *block = heap_find(pointer_address(pointer));
    return block && (block->family == FAMILY_PRIVATE || block->start == pointer_address(pointer));
}

static size_t size_of(const struct call *call)
{
    return times(argument(call, HEAP_COUNT, 1), argument(call, HEAP_SIZE, 0));
}

static void *try_to_allocate(const struct call *call)
{
    size_t alignment = argument(call, HEAP_ALIGNMENT, 0);
    struct request request = {size_of(call), alignment, FAMILY_PRIVATE, .caller = call->caller};
    request.zeroed = call->function->signature.duty == HEAP_ALLOCATES_ZEROS;
    return alignment & (alignment - 1) ? NULL : heap_allocate(&request);
}

static uintptr_t release(const struct call *call, void *pointer)
{
    heap_free(pointer, FAMILY_PRIVATE, UNKNOWN_SIZE, call->caller);
    return 0;
}

static uintptr_t resize(const struct call *call, void *old)
{
    size_t size = size_of(call), old_size = heap_block_to_free(old)->size;
    if (!size)
        return release(call, old);
    struct call afresh = *call;
    afresh.words[call->function->signature.positions[HEAP_POINTER] - 1] = 0;
    void *moved = try_to_allocate(call) ?: (void *)pass_on(&afresh);
    if (moved) {
        bytes_copy(moved, old, MIN(size, old_size));
        release(call, old);
    }
    return (uintptr_t)moved;
}

static uintptr_t serve(const struct call *call)
{
    enum heap_duty duty = call->function->signature.duty;
    void *pointer = (void *)argument(call, HEAP_POINTER, 0);
    /* What a request for no bytes means is the allocator's to say. */
    if (!pointer && duty != HEAP_FREES && duty != HEAP_MEASURES && size_of(call))
        return (uintptr_t)try_to_allocate(call) ?: pass_on(call);
    if (!is_for_checker(pointer))
        return pass_on(call);
    if (duty == HEAP_RESIZES)
        return resize(call, pointer);
    return duty == HEAP_FREES ? release(call, pointer) : heap_room(pointer);
}

#define ALLOCATOR(number)                                                                      \
    REPLACE_AS(HEAP_ON_REQUEST, uintptr_t, hwcov_allocator_##number, uintptr_t a, uintptr_t b, \
               uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f)                             \
    {                                                                                          \
        return serve(&(struct call){&control.allocators[number], {a, b, c, d, e, f}, CALLER}); \
    }

#define FOUR(a, b, c, d) ALLOCATOR(a) ALLOCATOR(b) ALLOCATOR(c) ALLOCATOR(d)

FOUR(0, 1, 2, 3)
FOUR(4, 5, 6, 7)
FOUR(8, 9, 10, 11)
FOUR(12, 13, 14, 15)
