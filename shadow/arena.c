#include "shadow/arena.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "shadow/options.h"
#include "shadow/packed.h"

#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102
#define MADV_GUARD_REMOVE 103
#endif

enum {
    MIN_GRANULE = 64 * KIB,
    MIN_GRANULES = 16,
    INLINE_SLACK = 32,
    CACHE_LINE = 64,
    DEFAULT_MAPPING_LIMIT = 65530,
    /* The arena becomes writable, and guarded, in steps: fork() copies the guards, and strict
     * accounting charges for what is writable. */
    WRITABLE_STEP = 256 * MIB,
    GUARD_STEP = 2 * MIB,
    /* Without guards, freed pages go back to the system in batches. */
    RELEASE_BATCH = 16 * MIB,
};

/* How pages between blocks, and freed ones, are kept from the program. */
enum fence {
    FENCE_REGIONS,
    FENCE_MAPPINGS,
    FENCE_NONE,
};

static struct {
    enum fence fence;
    size_t page, granule, granules;
    struct block *records; /* one for each granule */
    struct range tables;
    size_t cursor; /* the granule after the newest run */
    bool wrapped, looping;
    unsigned laps_in_run;
    uintptr_t writable_end, guarded_end;
    size_t live_runs, max_runs, live_small;
    struct block_queue unreleased;
} arena;

static uintptr_t run_start(const struct block *block)
{
    return control.arena + (block - arena.records) * arena.granule;
}

static struct range whole_pages(struct range range)
{
    return (struct range){ALIGN_DOWN(range.start, arena.page), ALIGN_UP(range.end, arena.page)};
}

static bool advise(struct range range, int advice)
{
    return madvise((void *)range.start, range.end - range.start, advice) == 0;
}

static bool make_writable(struct range range)
{
    return mprotect((void *)range.start, range.end - range.start, PROT_READ | PROT_WRITE) == 0;
}

/* An emulator may accept advice that it does not know, so the guard is put to the test. */
static bool guard_regions_work(void)
{
    char *page = runtime_map(arena.page, PROT_READ | PROT_WRITE);
    bool works = page && madvise(page, arena.page, MADV_GUARD_INSTALL) == 0 &&
                 access(page, F_OK) < 0 && errno == EFAULT;
    if (page)
        munmap(page, arena.page);
    return works;
}

static void choose_fence(void)
{
    arena.max_runs = SIZE_MAX;
    if (options.guards == GUARDS_INLINE) {
        arena.fence = FENCE_NONE;
    } else if (options.guards == GUARDS_AUTO && guard_regions_work()) {
        arena.fence = FENCE_REGIONS;
    } else {
        char limit[32];
        runtime_read_file("/proc/sys/vm/max_map_count", limit, sizeof(limit));
        arena.fence = FENCE_MAPPINGS;
        /* A quarter of the mappings is left to the program. */
        arena.max_runs = (strtoul(limit, NULL, 10) ?: DEFAULT_MAPPING_LIMIT) / 8 * 3;
    }
}

/* What a limit on memory allows is the program's, so the arena takes only a small share. */
static size_t granules_within(int resource, size_t granules)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) ? granules
                                       : MIN(granules, limit.rlim_cur / 8 / arena.granule);
}

static bool reserve(size_t granules)
{
    size_t size = granules * arena.granule;
    size_t table_size = granules * (sizeof(struct block) + sizeof(struct heap_bounds));
    char *tables = runtime_map(table_size, PROT_READ | PROT_WRITE);
    char *span = tables ? runtime_map(size, PROT_NONE) : NULL;
    if (!span) {
        if (tables)
            munmap(tables, table_size);
        return false;
    }
    /* A huge page would make each block cost 64 KiB. But mappings with different advice do not
     * merge, and those that mprotect() leaves are too small for one anyway. */
    madvise(tables, table_size, MADV_NOHUGEPAGE);
    if (arena.fence != FENCE_MAPPINGS) {
        madvise(span, size, MADV_NOHUGEPAGE);
        madvise(span, size, MADV_DONTDUMP);
    }
    arena.granules = granules;
    arena.tables = (struct range){(uintptr_t)tables, (uintptr_t)tables + table_size};
    arena.records = (struct block *)tables;
    control.shadow = (struct heap_bounds *)(arena.records + granules);
    control.granule_shift = __builtin_ctzl(arena.granule);
    control.arena = arena.writable_end = arena.guarded_end = (uintptr_t)span;
    control.arena_size = size;
    return true;
}

static uintptr_t next_step(uintptr_t address, size_t step)
{
    return MIN(ALIGN_UP(address, step), control.arena + control.arena_size);
}

/* Readies the arena below `end` for open_pages(). */
static bool extend(uintptr_t end)
{
    if (arena.fence == FENCE_MAPPINGS)
        return true;
    if (end > arena.writable_end) {
        struct range more = {arena.writable_end, next_step(end + WRITABLE_STEP, GUARD_STEP)};
        if (!make_writable(more))
            return false;
        arena.writable_end = more.end;
    }
    if (arena.fence == FENCE_REGIONS && end > arena.guarded_end) {
        struct range more = {arena.guarded_end, next_step(end, GUARD_STEP)};
        if (!advise(more, MADV_GUARD_INSTALL))
            return false;
        arena.guarded_end = more.end;
    }
    return true;
}

bool arena_init(void)
{
    arena.page = sysconf(_SC_PAGESIZE);
    arena.granule = MAX(MIN_GRANULE, 4 * arena.page);
    choose_fence();
    size_t granules = granules_within(RLIMIT_AS, granules_within(RLIMIT_DATA, options.budget));
    for (; granules >= MIN_GRANULES; granules /= 4)
        if (reserve(granules))
            return true;
    return false;
}

bool arena_owns(uintptr_t address)
{
    return arena_holds(address) || range_holds(arena.tables, address);
}

static bool open_pages(struct range pages)
{
    if (arena.fence == FENCE_NONE || pages.start == pages.end)
        return true;
    return arena.fence == FENCE_REGIONS ? advise(pages, MADV_GUARD_REMOVE) : make_writable(pages);
}

/* Each way also discards the content. */
static void close_pages(struct range pages)
{
    if (pages.start == pages.end)
        return;
    if (arena.fence == FENCE_NONE && advise(pages, MADV_DONTNEED))
        return;
    if (arena.fence == FENCE_REGIONS && advise(pages, MADV_GUARD_INSTALL))
        return;
    /* Advice fails on pages that the program has locked. */
    int protection = arena.fence == FENCE_MAPPINGS ? PROT_NONE : PROT_READ | PROT_WRITE;
    (void)mmap((void *)pages.start, pages.end - pages.start, protection,
               MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

/* Releases the queue, with one call for each series of neighbours. */
static void release_freed(void)
{
    struct range series = {0, 0};
    for (struct block *block = arena.unreleased.first; block; block = block->next) {
        uintptr_t start = run_start(block), end = start + block->granules * arena.granule;
        if (start != series.end && end != series.start) {
            close_pages(series);
            series = (struct range){start, end};
        }
        series = (struct range){MIN(start, series.start), MAX(end, series.end)};
        block->state = BLOCK_RELEASED;
    }
    close_pages(series);
    arena.unreleased = (struct block_queue){0};
}

static bool is_taken(const struct block *record)
{
    return record->state == BLOCK_LIVE || record->state == BLOCK_FREED ||
           record->state == BLOCK_CHUNK;
}

/* The first `count` free granules in a row from `index` on, which must not be within a taken
 * run. */
static struct block *find_run(size_t index, size_t count)
{
    for (size_t free = 0; index < arena.granules;) {
        const struct block *record = &arena.records[index];
        free = is_taken(record) ? 0 : free + 1;
        index += is_taken(record) ? record->granules : 1;
        if (free == count)
            return &arena.records[index - count];
    }
    return NULL;
}

static struct block *next_run(size_t count)
{
    /* Records that were never used are not read: that would cost a second page fault. */
    bool first_lap = !arena.wrapped && arena.cursor + count <= arena.granules;
    struct block *run = first_lap ? &arena.records[arena.cursor] : find_run(arena.cursor, count);
    if (!run) {
        release_freed();
        run = find_run(0, count);
        if (!run)
            return NULL;
        arena.wrapped = true;
        arena.laps_in_run++;
    }
    return extend(run_start(run) + count * arena.granule) ? run : NULL;
}

/* Makes `usable` accessible, and records that the run is taken. */
static bool take_run(struct block *run, size_t count, struct range usable)
{
    if (!open_pages(whole_pages(usable)))
        return false;
    *run =
        (struct block){.start = usable.start, .size = usable.end - usable.start, .granules = count};
    for (size_t i = 1; i < count; i++)
        run[i] = (struct block){.state = BLOCK_TAIL, .next = run};
    struct heap_bounds *bounds = arena_bounds(run_start(run));
    for (size_t i = 0; i < count; i++)
        bounds[i] = (struct heap_bounds){usable.start, usable.end};
    arena.cursor = run - arena.records + count;
    arena.live_runs++;
    /* A loop that ends its runs may pass the arena's end once in a run without harm. */
    if (arena.laps_in_run > arena.looping)
        NOTE_ONCE("the budget of %zu addresses is used up, so freed ones are used again and a "
                  "very late use after free may be missed; raise it with " HEAP_OPTIONS_VARIABLE
                  "=budget=N\n",
                  arena.granules);
    return true;
}

/* With guards, a block ends as near to one as its alignment allows. Without, blocks start on
 * different cache lines, or they would all compete for one set of the cache. */
static uintptr_t place(const struct block *run, size_t size, size_t alignment)
{
    uintptr_t first = run_start(run) + arena.granule / 4;
    if (arena.fence != FENCE_NONE)
        return ALIGN_DOWN(ALIGN_UP(first, alignment) + ALIGN_UP(size, arena.page) - size,
                          alignment);
    size_t colours = size < arena.page / 4 ? arena.page / 2 / CACHE_LINE : 1;
    return ALIGN_UP(first + CACHE_LINE * (1 + ((run - arena.records) & (colours - 1))), alignment);
}

/* A quarter of a granule lies empty before a block's pages, and at least half of one after. */
static size_t granules_for(size_t size, size_t alignment)
{
    size_t padding = alignment > CACHE_LINE ? alignment : 0;
    size_t span = ALIGN_UP(size + padding, arena.page) + arena.granule / 4 * 3;
    return ALIGN_UP(span, arena.granule) >> control.granule_shift;
}

struct block *arena_allocate(size_t size, size_t alignment)
{
    if (size > control.arena_size / 2 || alignment > control.arena_size / 2)
        return NULL;
    /* A quarter of the arena, and some mappings, are kept for chunks and large blocks. */
    bool small = size <= PACKED_MAX_SIZE;
    if (small && arena.live_small >= MIN(options.live, arena.granules / 4 * 3))
        return NULL;
    if (arena.live_runs >= (small ? arena.max_runs / 8 * 7 : arena.max_runs))
        return NULL;
    size_t count = granules_for(size, alignment);
    struct block *run = next_run(count);
    if (!run)
        return NULL;
    uintptr_t start = place(run, size, alignment);
    if (!take_run(run, count, (struct range){start, start + size}))
        return NULL;
    arena.live_small += small;
    return run;
}

void *arena_allocate_chunk(size_t size)
{
    size_t count = granules_for(size, 1);
    struct block *run = arena.live_runs < arena.max_runs ? next_run(count) : NULL;
    if (!run)
        return NULL;
    uintptr_t start = run_start(run) + arena.granule / 4;
    if (!take_run(run, count, (struct range){start, start + size}))
        return NULL;
    run->state = BLOCK_CHUNK;
    return (void *)start;
}

void arena_free(struct block *block)
{
    struct heap_bounds *bounds = arena_bounds(run_start(block));
    for (size_t i = 0; i < block->granules; i++)
        bounds[i] = (struct heap_bounds){0, 0};
    arena.live_runs--;
    arena.live_small -= block->size <= PACKED_MAX_SIZE;
    struct range pages = whole_pages(arena_extent(block));
    if (arena.fence != FENCE_NONE) {
        close_pages(pages);
        block->state = BLOCK_RELEASED;
        return;
    }
    block_enqueue(&arena.unreleased, block, pages.end - pages.start);
    if (arena.unreleased.bytes >= RELEASE_BATCH)
        release_freed();
}

struct block *arena_find(uintptr_t address)
{
    struct block *record = &arena.records[(address - control.arena) >> control.granule_shift];
    struct block *run = record->state == BLOCK_TAIL ? record->next : record;
    /* A tail may outlast its run, whose first granules have been handed out again. */
    return record < run + run->granules ? run : NULL;
}

struct range arena_extent(const struct block *block)
{
    if (arena.fence == FENCE_NONE)
        return (struct range){block->start - INLINE_SLACK, block_end(block) + INLINE_SLACK};
    return whole_pages((struct range){block->start, block_end(block)});
}

void arena_end_run(void)
{
    arena.laps_in_run = 0;
    arena.looping = true;
}
