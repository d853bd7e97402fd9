/* A conservative mark phase. The roots are the registers and all private, writable memory outside
 * the heap, which takes in globals, thread-local storage and the pools of other allocators.
 *
 * A stale pointer can hide a leak. The search is left out, with a note, while other threads run. */
#include "shadow/leaks.h"

#include <sys/mman.h>
#include <time.h>

#include "shadow/heap.h"
#include "shadow/modules.h"
#include "shadow/system.h"

enum mark {
    UNREACHED,
    REACHED,
    INDIRECT,
};

enum {
    MAX_MAPS_SIZE = 64 * MIB,
    PAGES_AT_ONCE = 512,
    THREAD_POLLS = 50,
    THREAD_POLL_NANOSECONDS = 1000 * 1000,
};

struct search {
    struct block **pending;
    size_t pending_count;
    enum mark mark;
    const struct block *origin; /* does not make itself an indirect leak */
    long pagemap;
};

static void scan(struct search *search, struct range range)
{
    const uintptr_t word = sizeof(void *);
    for (uintptr_t at = ALIGN_UP(range.start, word); at + word <= range.end; at += word) {
        uintptr_t address = pointer_address(*(void **)at);
        struct block *block = heap_find(address);
        if (block && block->state == BLOCK_LIVE && block->mark == UNREACHED &&
            block != search->origin && address - block->start <= block->size) {
            block->mark = search->mark;
            search->pending[search->pending_count++] = block;
        }
    }
}

static void scan_block(struct search *search, const struct block *block)
{
    scan(search, (struct range){block->start, block_end(block)});
}

static void scan_pending(struct search *search)
{
    while (search->pending_count)
        scan_block(search, search->pending[--search->pending_count]);
}

/* Pages that were never touched hold no pointers, and there may be gigabytes of them. */
static void scan_used_pages(struct search *search, struct range range)
{
    static uint64_t entries[PAGES_AT_ONCE];
    const size_t page = runtime_page_size;
    for (uintptr_t at = ALIGN_DOWN(range.start, page); at < range.end;) {
        size_t count = MIN(PAGES_AT_ONCE, (range.end - at) / page), size = count * sizeof(*entries);
        if (sys(SYS_pread64, search->pagemap, entries, size, at / page * sizeof(*entries)) !=
            (long)size)
            for (size_t i = 0; i < count; i++)
                entries[i] = PAGEMAP_IN_USE;
        for (size_t i = 0; i < count; i++, at += page)
            if ((entries[i] & PAGEMAP_IN_USE) && !(entries[i] & PAGEMAP_GUARD) && !arena_owns(at))
                scan(search, (struct range){MAX(at, range.start), at + page});
    }
}

/* `maps` is the text of /proc/self/maps. What lies below `stack_top` on this stack is stale. */
static void scan_roots(struct search *search, const char *maps, uintptr_t stack_top)
{
    search->pagemap = system_open("/proc/self/pagemap");
    for (const char *line = maps; *line; line += bytes_before(line, '\n', SIZE_MAX) + 1) {
        struct range range = {.start = bytes_number(&line, 16)};
        line++;
        range.end = bytes_number(&line, 16);
        if (range_holds(range, stack_top))
            range.start = stack_top;
        bool ours = arena_owns(range.start) && arena_owns(range.end - 1);
        /* A static glibc keeps pointers in data that it then makes read-only. */
        bool is_root =
            bytes_start_with(line, " rw") || (control.is_static && bytes_start_with(line, " r--") &&
                                              module_find(range.start, &(struct module){0}));
        if (is_root && line[4] == 'p' && !ours)
            scan_used_pages(search, range);
    }
    sys(SYS_close, search->pagemap);
    /* A private allocator may free its blocks all at once, unseen. */
    for (struct block *block = heap_live_blocks(); block; block = block->next) {
        if (block->family == FAMILY_PRIVATE && block->mark == UNREACHED) {
            block->mark = REACHED;
            scan_block(search, block);
        }
    }
    scan_pending(search);
}

static bool read_maps(char *text)
{
    size_t size = system_read_file("/proc/self/maps", text, MAX_MAPS_SIZE);
    return size && text[size - 1] == '\n';
}

/* Another thread may hold the only pointer in a register. One that was just joined may take a
 * moment to vanish. */
static bool is_only_thread(void)
{
    static char status[4096];
    for (int i = 0; i < THREAD_POLLS; i++) {
        system_read_file("/proc/self/status", status, sizeof(status));
        if (bytes_search(status, "\nThreads:\t1\n"))
            return true;
        sys(SYS_nanosleep, &(struct timespec){.tv_nsec = THREAD_POLL_NANOSECONDS});
    }
    return false;
}

static int by_stack(const struct leak *a, const struct leak *b)
{
    return COMPARE(a->indirect, b->indirect) ?: COMPARE(a->stack, b->stack);
}

static int by_weight(const struct leak *a, const struct leak *b)
{
    return COMPARE(a->indirect, b->indirect) ?: COMPARE(b->bytes, a->bytes);
}

/* Shell's method. */
static void sort(struct leak *leaks, size_t count,
                 int (*order)(const struct leak *, const struct leak *))
{
    size_t gap = 1;
    while (gap < count / 3)
        gap = 3 * gap + 1;
    for (; gap; gap /= 3) {
        for (size_t i = gap; i < count; i++) {
            struct leak leak = leaks[i];
            size_t at = i;
            for (; at >= gap && order(&leaks[at - gap], &leak) > 0; at -= gap)
                leaks[at] = leaks[at - gap];
            leaks[at] = leak;
        }
    }
}

static void report_unreached(struct search *search, struct leak *leaks)
{
    size_t count = 0, groups = 0;
    search->mark = INDIRECT;
    for (struct block *block = heap_live_blocks(); block; block = block->next) {
        if (block->mark != UNREACHED)
            continue;
        search->origin = block;
        scan_block(search, block);
        scan_pending(search);
    }
    for (struct block *block = heap_live_blocks(); block; block = block->next) {
        if (block->mark != REACHED)
            leaks[count++] =
                (struct leak){block->allocated_at, block->mark == INDIRECT, block->size, 1};
        block->mark = UNREACHED;
    }
    if (!count)
        return;
    sort(leaks, count, by_stack);
    for (size_t i = 1; i < count; i++) {
        if (by_stack(&leaks[groups], &leaks[i]) != 0) {
            leaks[++groups] = leaks[i];
            continue;
        }
        leaks[groups].bytes += leaks[i].bytes;
        leaks[groups].count++;
    }
    sort(leaks, groups + 1, by_weight);
    report_leaks(leaks, groups + 1);
}

__attribute__((noinline)) static void search_from_caller(void)
{
    size_t live = 0;
    for (const struct block *block = heap_live_blocks(); block; block = block->next)
        live++;
    size_t size = MAX_MAPS_SIZE + live * (sizeof(struct block *) + sizeof(struct leak));
    char *memory = system_map(size, PROT_READ | PROT_WRITE);
    if (memory && read_maps(memory) && is_only_thread()) {
        struct search search = {.pending = (void *)(memory + MAX_MAPS_SIZE), .mark = REACHED};
        scan_roots(&search, memory, (uintptr_t)__builtin_dwarf_cfa());
        report_unreached(&search, (struct leak *)(search.pending + live));
    } else {
        NOTE_ONCE("leaks were not checked: other threads still run, or /proc cannot be read\n");
    }
    if (memory)
        system_unmap(memory, size);
}

void leaks_check(void)
{
    __builtin_unwind_init(); /* spills the registers that callers rely on */
    search_from_caller();
}
