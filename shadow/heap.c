#include "shadow/heap.h"

#include <sys/mman.h>

#include "shadow/lifetimes.h"
#include "shadow/options.h"
#include "shadow/packed.h"
#include "shadow/startup.h"
#include "shadow/system.h"

enum {
    FRESH_FILL = 4 * KIB, /* so much of a new block is filled, to expose missing terminators */
    HUGE_BLOCK = 1 * GIB,
};

static struct block *live_blocks;

static struct range extent_of(const struct block *block)
{
    return block->granules ? arena_extent(block) : packed_extent(block);
}

static void check_slack(const struct block *block)
{
    struct range extent = extent_of(block);
    uintptr_t changed =
        bytes_find_other((struct range){block_end(block), extent.end}, SLACK_BYTE)
            ?: bytes_find_other((struct range){extent.start, block->start}, SLACK_BYTE);
    if (changed)
        report_late_write(changed);
}

/* The arena is exempt from the kernel's refusal of absurd sizes; the program must not be. */
static bool system_would_grant(size_t size)
{
    long memory =
        sys(SYSTEM_MMAP, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    return !system_failed(memory) && sys(SYS_munmap, memory, size) == 0;
}

static struct block *place_block(size_t size, size_t alignment, stack_id stack)
{
    if (size >= HUGE_BLOCK && !system_would_grant(size))
        return NULL;
    struct block *block = arena_allocate(size, alignment, stack);
    if (block)
        return block;
    block = packed_allocate(size, alignment);
    if (block)
        NOTE_LIMIT("there are too many blocks for each to have its own pages, so some get weaker "
                   "checks; see live=N and budget=N in " HEAP_OPTIONS_VARIABLE
                   ", and vm.max_map_count\n");
    else if (size <= MAX_BLOCK_SIZE)
        NOTE_LIMIT("no room for a block of %zu bytes; such blocks go unchecked\n", size);
    return block;
}

/* Without the arena, a 32-bit program might have had room, so what follows is not its doing. */
static void note_crowding(size_t size)
{
    if (sizeof size > 4 || size > PTRDIFF_MAX || system_would_grant(size))
        return;
    if (control.news)
        ((struct heap_news *)control.news)->crowded_out = true;
    NOTE_ONCE("no addresses are left for a block of %zu bytes, which the program may get without "
              "the checker\n",
              size);
}

static void fill_block(const struct block *block, bool zeroed)
{
    struct range extent = extent_of(block);
    size_t filled = MIN(block->size, zeroed ? PACKED_MAX_SIZE : FRESH_FILL);
    bytes_fill((struct range){extent.start, block->start}, SLACK_BYTE);
    bytes_fill((struct range){block->start, block->start + filled}, zeroed ? 0 : FRESH_BYTE);
    bytes_fill((struct range){block_end(block), extent.end}, SLACK_BYTE);
}

EXPORTED void note_new_block(uintptr_t start, size_t size,
                             size_t is_written) __asm__(HEAP_NEW_BLOCK_SYMBOL);

__attribute__((noinline)) void note_new_block(uintptr_t start, size_t size, size_t is_written)
{
    /* The call must stay, with its arguments. */
    __asm__ volatile("" : : "r"(start), "r"(size), "r"(is_written) : "memory");
}

void *heap_allocate(const struct request *request)
{
    if (UNLIKELY(!control.arena_size) && !startup_early())
        return NULL;
    control.has_refused = false;
    stack_id stack = stack_record(request->caller);
    bool is_exact = options.exact || request->is_bytes;
    size_t natural = is_exact && options.guards != GUARDS_INLINE ? 1 : MIN_ALIGNMENT;
    runtime_lock();
    struct block *block = place_block(request->size, MAX(request->alignment, natural), stack);
    if (block) {
        block->state = BLOCK_LIVE;
        block->family = request->family;
        block->allocated_at = stack;
        block->allocated_by = runtime_thread();
        block->next = live_blocks;
        if (live_blocks)
            live_blocks->previous = block;
        live_blocks = block;
        fill_block(block, request->zeroed);
        note_new_block(block->start, block->size, request->zeroed);
    } else {
        note_crowding(request->size);
    }
    runtime_unlock();
    return block ? (void *)block->start : NULL;
}

struct block *heap_find(uintptr_t address)
{
    struct block *run = arena_holds(address) ? arena_find(address) : NULL;
    return run && run->state == BLOCK_CHUNK ? packed_find(run, address) : run;
}

struct block *heap_block_to_free(const void *pointer)
{
    uintptr_t address = pointer_address(pointer);
    struct block *block = heap_find(address);
    if (!block || block->start != address)
        report_bad_free(address);
    if (block->state != BLOCK_LIVE)
        report_double_free(block);
    return block;
}

void heap_free(const void *pointer, enum family family, size_t size, uintptr_t caller)
{
    stack_id stack = stack_record(caller);
    runtime_lock();
    struct block *block = heap_block_to_free(pointer);
    if (options.mismatch && block->family != family && MAX(block->family, family) != FAMILY_PRIVATE)
        report_mismatch(block, family);
    if (options.mismatch && size != UNKNOWN_SIZE && size != block->size)
        report_wrong_size(block, size);
    check_slack(block);
    *(block->previous ? &block->previous->next : &live_blocks) = block->next;
    if (block->next)
        block->next->previous = block->previous;
    block->state = BLOCK_FREED;
    block->freed_at = stack;
    block->freed_by = runtime_thread();
    stack_id allocated_at = block->allocated_at;
    if (block->granules)
        arena_free(block);
    else
        packed_free(block);
    runtime_unlock();
    if (control.counts_lifetimes)
        lifetime_count(stack_site(allocated_at), caller);
}

struct block *heap_live_blocks(void)
{
    return live_blocks;
}

void heap_check_all(void)
{
    for (const struct block *block = live_blocks; block; block = block->next)
        check_slack(block);
    packed_check_freed();
}

size_t heap_room(const void *pointer)
{
    uintptr_t address = pointer_address(pointer);
    if (!arena_holds(address))
        return UNBOUNDED;
    const struct block *block = heap_find(address);
    if (!block || block->state != BLOCK_LIVE || address - block->start >= block->size)
        return 0;
    return block_end(block) - address;
}
