/* On native code, a block ends as near to a guard page as its alignment allows. The rest of its
 * pages is filled with 0xfa and checked, and a freed block becomes a guard. Guards are guard
 * regions from Linux 6.15, and mprotect before, which serves blocks up to 3/8 of
 * vm.max_map_count. With guard regions and snapshots, up to 8,192 pages of small blocks are kept
 * from run to run, so that allocating one takes no system call. A block of over half the budget
 * comes from the program's own allocator, unchecked. */
#include "shadow/arena.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include "shadow/options.h"
#include "shadow/packed.h"
#include "shadow/system.h"

enum {
    MIN_GRANULE = (sizeof(void *) == 4 ? 16 : 64) * KIB,
    MIN_GRANULES = 16,
    INLINE_SLACK = 32,
    DEFAULT_MAPPING_LIMIT = 65530,
    /* The arena becomes writable, and guarded, in steps: fork() copies the guards, and strict
     * accounting charges for what is writable. */
    WRITABLE_STEP = 256 * MIB,
    GUARD_STEP = 2 * MIB,
    /* Without guards, freed pages go back to the system in batches. */
    RELEASE_BATCH = 64 * MIB,
    CLEARED_BY_HAND = 1 * MIB,
    KEPT_BLOCK_SIZE = 4 * KIB, /* no more of a new block is filled */
    FEW_BLOCKS = 256,
    SAMPLE_PERIOD = 61, /* a prime, to fall out of step with the program's loops */
};

static struct {
    size_t page, granule, granules;
    struct block *records; /* one for each granule */
    struct range tables;
    size_t cursor; /* the granule after the newest run */
    bool wrapped, looping;
    unsigned laps_in_run;
    uintptr_t writable_end, guarded_end;
    size_t live_runs, max_runs, live_small;
    struct block_queue unreleased;
    uint32_t asked[4096]; /* for pages while they were scarce, by a hash of the call stack */
} arena;

static uintptr_t run_start(const struct block *block)
{
    return control.arena + (block - arena.records) * arena.granule;
}

static struct range whole_pages(struct range range)
{
    return (struct range){ALIGN_DOWN(range.start, arena.page), ALIGN_UP(range.end, arena.page)};
}

static bool is_older_than_runs(uintptr_t address)
{
    return address < control.fresh_start;
}

/* mprotect(), madvise(), or mmap() of fresh memory. */
static bool change(long number, struct range range, int how)
{
    const int flags = MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    size_t size = range.end - range.start;
    if (control.system_call && !is_older_than_runs(range.start))
        return ((heap_system_call *)control.system_call)(number, range.start, size, how, flags,
                                                         SYSTEM_NO_FILE, 0) >= 0;
    return !system_failed(sys(number, range.start, size, how, flags, SYSTEM_NO_FILE));
}

static bool advise(struct range range, int advice)
{
    return change(SYS_madvise, range, advice);
}

static bool make_writable(struct range range)
{
    return change(SYS_mprotect, range, PROT_READ | PROT_WRITE);
}

/* Whoever searches memory must be able to tell a guard, which the page map allows from Linux 6.15.
 * That also exposes an emulator that accepts advice without knowing it. */
static bool guard_regions_work(void)
{
    char *page = system_map(arena.page, PROT_READ | PROT_WRITE);
    if (!page)
        return false;
    uint64_t entry = 0;
    long pagemap = system_open("/proc/self/pagemap");
    size_t offset = (uintptr_t)page / arena.page * sizeof(entry);
    bool works = sys(SYS_madvise, page, arena.page, MADV_GUARD_INSTALL) == 0 &&
                 sys(SYS_pread64, pagemap, &entry, sizeof(entry), offset) > 0 &&
                 (entry & PAGEMAP_GUARD);
    sys(SYS_close, pagemap);
    system_unmap(page, arena.page);
    return works;
}

static void choose_fence(void)
{
    arena.max_runs = SIZE_MAX;
    if (options.guards == GUARDS_INLINE) {
        control.fence = HEAP_FENCE_NONE;
    } else if (options.guards == GUARDS_AUTO && guard_regions_work()) {
        control.fence = HEAP_FENCE_REGIONS;
    } else {
        char limit[32];
        const char *digits = limit;
        system_read_file("/proc/sys/vm/max_map_count", limit, sizeof(limit));
        control.fence = HEAP_FENCE_MAPPINGS;
        /* A quarter of the mappings is left to the program. */
        arena.max_runs = (bytes_number(&digits, 10) ?: DEFAULT_MAPPING_LIMIT) / 8 * 3;
    }
}

/* What a limit on memory allows is the program's, so the arena takes only a small share. */
static size_t granules_within(int resource, size_t granules)
{
    struct rlimit64 limit;
    return sys(SYS_prlimit64, 0, resource, 0, &limit)
               ? granules
               : MIN(granules, limit.rlim_cur / 8 / arena.granule);
}

static bool reserve(size_t granules)
{
    size_t size = granules * arena.granule;
    size_t table_size =
        granules * (sizeof(struct block) + sizeof(struct heap_bounds) + sizeof(control.cells));
    char *tables = system_map(table_size, PROT_READ | PROT_WRITE);
    char *span = tables ? system_map(size + arena.granule, PROT_NONE) : NULL;
    if (!span) {
        if (tables)
            system_unmap(tables, table_size);
        return false;
    }
    /* An inline check takes what lies just below the arena for its own. */
    span = (char *)ALIGN_UP((uintptr_t)span + 1, arena.granule);
    /* A huge page would make each block cost 64 KiB. But mappings with different advice do not
     * merge, and those that mprotect() leaves are too small for one anyway. */
    sys(SYS_madvise, tables, table_size, MADV_NOHUGEPAGE);
    if (control.fence != HEAP_FENCE_MAPPINGS) {
        sys(SYS_madvise, span, size, MADV_NOHUGEPAGE);
        sys(SYS_madvise, span, size, MADV_DONTDUMP);
    }
    arena.granules = granules;
    arena.tables = (struct range){(uintptr_t)tables, (uintptr_t)tables + table_size};
    arena.records = (struct block *)tables;
    control.shadow = (uintptr_t)(arena.records + granules);
    control.cells = control.shadow + granules * sizeof(struct heap_bounds);
    control.granule_shift = __builtin_ctzl(arena.granule);
    control.arena = control.frontier = arena.writable_end = arena.guarded_end = (uintptr_t)span;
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
    if (control.fence == HEAP_FENCE_MAPPINGS)
        return true;
    if (end > arena.writable_end) {
        struct range more = {arena.writable_end, next_step(end + WRITABLE_STEP, GUARD_STEP)};
        if (!make_writable(more))
            return false;
        arena.writable_end = more.end;
    }
    arena.guarded_end = MAX(arena.guarded_end, control.used_end);
    if (control.fence == HEAP_FENCE_REGIONS && end > arena.guarded_end) {
        struct range more = {arena.guarded_end, next_step(end, GUARD_STEP)};
        if (!advise(more, MADV_GUARD_INSTALL))
            return false;
        arena.guarded_end = more.end;
    }
    return true;
}

bool arena_init(void)
{
    arena.page = runtime_page_size;
    arena.granule = MAX(MIN_GRANULE, 4 * arena.page);
    choose_fence();
    /* A 32-bit program can spare a quarter of its addresses, as a 32-bit kernel would take that. */
    size_t granules = MIN(options.budget, SIZE_MAX / 4 / arena.granule + 1);
    granules = granules_within(RLIMIT_AS, granules_within(RLIMIT_DATA, granules));
    for (; granules >= MIN_GRANULES; granules /= 4)
        if (reserve(granules))
            return extend(control.arena + 1);
    return false;
}

bool arena_owns(uintptr_t address)
{
    return arena_holds(address) || range_holds(arena.tables, address);
}

static bool open_pages(struct range usable)
{
    struct range pages = whole_pages(usable);
    if (pages.start == pages.end)
        return true;
    if (control.fence == HEAP_FENCE_NONE) {
        /* Pages are kept from run to run, to spare the faults. */
        if (usable.start < control.used_end && usable.end - usable.start <= CLEARED_BY_HAND)
            bytes_fill(usable, 0);
        else if (usable.start < control.used_end)
            return advise(pages, MADV_DONTNEED);
        return true;
    }
    if (is_older_than_runs(pages.start)) /* close_pages() has kept the content */
        change(SYSTEM_MMAP, pages, PROT_READ | PROT_WRITE);
    return control.fence == HEAP_FENCE_REGIONS ? advise(pages, MADV_GUARD_REMOVE)
                                               : make_writable(pages);
}

/* Discards the content, unless a snapshot may need it back. */
static void close_pages(struct range pages)
{
    if (pages.start == pages.end)
        return;
    if (control.fence != HEAP_FENCE_NONE && is_older_than_runs(pages.start) &&
        change(SYS_mprotect, pages, PROT_NONE))
        return;
    if (control.fence == HEAP_FENCE_MAPPINGS) {
        change(SYSTEM_MMAP, pages, PROT_NONE);
        return;
    }
    int advice = control.fence == HEAP_FENCE_NONE ? MADV_DONTNEED : MADV_GUARD_INSTALL;
    /* Advice fails on pages that the program has locked. */
    if (!advise(pages, advice) && change(SYS_munlock, pages, 0))
        advise(pages, advice);
}

/* An enum heap_page, or NULL if the granule's page cannot be kept. */
static uint8_t *page_state(uintptr_t granule)
{
    size_t index = (granule - control.fresh_start) >> control.granule_shift;
    return control.pages && index < HEAP_KEPT_PAGES ? (uint8_t *)control.pages + index : NULL;
}

static bool is_page_kept(uintptr_t granule)
{
    const uint8_t *state = page_state(granule);
    return state && *state == HEAP_PAGE_KEPT;
}

static void drop_kept_pages(struct range granules)
{
    bool any = false;
    for (uintptr_t at = granules.start; at < granules.end; at += arena.granule) {
        any |= is_page_kept(at);
        if (page_state(at))
            *page_state(at) = HEAP_PAGE_GUARDED;
    }
    if (any && make_writable(granules))
        close_pages(granules);
}

static bool open_run(struct range granules, struct range usable)
{
    struct range pages = whole_pages(usable);
    uint8_t *state = page_state(granules.start);
    bool suits = state && !arena.wrapped && usable.end - usable.start <= KEPT_BLOCK_SIZE &&
                 granules.end - granules.start == arena.granule &&
                 pages.start == granules.start + arena.granule / 4 &&
                 pages.end == pages.start + arena.page;
    if (suits && *state == HEAP_PAGE_KEPT)
        return true;
    if (control.pages)
        drop_kept_pages(granules);
    if (suits)
        *state = HEAP_PAGE_WANTED;
    return open_pages(usable);
}

static void close_run(uintptr_t start, struct range pages)
{
    struct range granule = {start, start + arena.granule};
    if (!is_page_kept(start))
        close_pages(pages);
    else if (!change(SYS_mprotect, granule, PROT_NONE))
        drop_kept_pages(granule);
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

static void set_bounds(const struct block *run, struct range range)
{
    struct heap_bounds *bounds = (struct heap_bounds *)control.shadow + (run - arena.records);
    for (size_t i = 0; i < run->granules; i++)
        bounds[i] = (struct heap_bounds){range.start, range.end};
}

/* A loop that ends its runs may pass the arena's end once in a run without harm. */
static bool is_budget_spent(void)
{
    return arena.laps_in_run > arena.looping;
}

/* Makes `usable` accessible, and records that the run is taken. */
static bool take_run(struct block *run, size_t count, struct range usable)
{
    *run =
        (struct block){.start = usable.start, .size = usable.end - usable.start, .granules = count};
    for (size_t i = 1; i < count; i++)
        run[i] = (struct block){.state = BLOCK_TAIL, .next = run};
    set_bounds(run, usable);
    struct range granules = {run_start(run), run_start(run) + count * arena.granule};
    control.frontier = MAX(control.frontier, granules.end);
    if (!open_run(granules, usable)) {
        set_bounds(run, (struct range){0, 0});
        *run = (struct block){0};
        return false;
    }
    arena.cursor = run - arena.records + count;
    arena.live_runs++;
    if (is_budget_spent())
        NOTE_LIMIT("the budget of %zu addresses is used up, so freed ones are used again and a "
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
    if (control.fence != HEAP_FENCE_NONE)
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

/* Once pages are scarce, or have taken seconds, they go to those who have asked for few. The
 * others still get one now and then, so that a fault which recurs is found. */
static bool is_granted_pages(stack_id stack)
{
    /* A quarter of the arena, and some mappings, are kept for chunks and large blocks. */
    size_t limit = MIN(MIN(options.live, arena.granules / 2), arena.max_runs / 8 * 5);
    if (arena.live_small < limit && !is_budget_spent())
        return true;
    uint32_t *asked = &arena.asked[stack_hash(stack) % COUNT_OF(arena.asked)];
    if (++*asked <= MIN(FEW_BLOCKS, limit / 16))
        return arena.live_small < limit / 5 * 7;
    return arena.live_small < limit && *asked % SAMPLE_PERIOD == 0;
}

struct block *arena_allocate(size_t size, size_t alignment, stack_id stack)
{
    if (size > control.arena_size / 2 || alignment > control.arena_size / 2)
        return NULL;
    bool small = size <= PACKED_MAX_SIZE;
    if ((small && !is_granted_pages(stack)) || arena.live_runs >= arena.max_runs)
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

void *arena_allocate_chunk(size_t size, size_t cells_offset)
{
    size_t count = granules_for(size, 1);
    struct block *run = arena.live_runs < arena.max_runs ? next_run(count) : NULL;
    if (!run)
        return NULL;
    uintptr_t start = run_start(run) + arena.granule / 4;
    if (!take_run(run, count, (struct range){start, start + size}))
        return NULL;
    run->state = BLOCK_CHUNK;
    if (control.fence == HEAP_FENCE_NONE)
        set_bounds(run, (struct range){0, 0});
    for (size_t i = 0; i < count; i++)
        ((uint64_t *)control.cells)[run - arena.records + i] = start + cells_offset;
    return (void *)start;
}

void arena_free(struct block *block)
{
    set_bounds(block, (struct range){0, 0});
    arena.live_runs--;
    arena.live_small -= block->size <= PACKED_MAX_SIZE;
    struct range pages = whole_pages(arena_extent(block));
    if (control.fence != HEAP_FENCE_NONE) {
        close_run(run_start(block), pages);
        block->state = BLOCK_RELEASED;
        return;
    }
    block_enqueue(&arena.unreleased, block, pages.end - pages.start);
    if (arena.unreleased.bytes >= RELEASE_BATCH)
        release_freed();
}

void arena_forget_bounds(struct range range)
{
    struct heap_bounds *shadow = (struct heap_bounds *)control.shadow;
    size_t last = (range.end - control.arena) >> control.granule_shift;
    for (size_t i = (range.start - control.arena) >> control.granule_shift;
         i <= last && control.fence == HEAP_FENCE_NONE; i++)
        shadow[i] = (struct heap_bounds){0, 0};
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
    if (control.fence == HEAP_FENCE_NONE)
        return (struct range){block->start - INLINE_SLACK, block_end(block) + INLINE_SLACK};
    return whole_pages((struct range){block->start, block_end(block)});
}

void arena_end_run(void)
{
    if (is_budget_spent())
        bytes_fill((struct range){(uintptr_t)arena.asked, (uintptr_t)(&arena.asked + 1)}, 0);
    arena.laps_in_run = 0;
    arena.looping = true;
}
