/* A conservative mark phase. The roots are the registers and all private, writable memory outside
 * the heap, which takes in globals, thread-local storage and the pools of other allocators. */
#include "shadow/leaks.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shadow/heap.h"

enum mark {
    UNREACHED,
    REACHED,
    INDIRECT,
};

enum {
    MAX_MAPS_SIZE = 64 * MIB,
    PAGES_AT_ONCE = 512,
    THREAD_POLLS = 50,
    THREAD_POLL_MICROSECONDS = 1000,
};

struct search {
    struct block **pending;
    size_t pending_count;
    enum mark mark;
    const struct block *origin; /* does not make itself an indirect leak */
    int pagemap;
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
    const size_t page = getpagesize();
    for (uintptr_t at = ALIGN_DOWN(range.start, page); at < range.end;) {
        size_t count = MIN(PAGES_AT_ONCE, (range.end - at) / page), size = count * sizeof(*entries);
        if (pread(search->pagemap, entries, size, at / page * sizeof(*entries)) != (ssize_t)size)
            for (size_t i = 0; i < count; i++)
                entries[i] = PAGEMAP_IN_USE;
        for (size_t i = 0; i < count; i++, at += page)
            if ((entries[i] & PAGEMAP_IN_USE) && !(entries[i] & PAGEMAP_GUARD) && !arena_owns(at))
                scan(search, (struct range){MAX(at, range.start), at + page});
    }
}

/* `maps` is the text of /proc/self/maps. What lies below `stack_top` on this stack is stale. */
static void scan_roots(struct search *search, char *maps, uintptr_t stack_top)
{
    search->pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    for (char *line = maps; *line; line = strchr(line, '\n') + 1) {
        struct range range = {.start = strtoul(line, &line, 16)};
        range.end = strtoul(line + 1, &line, 16);
        if (range_holds(range, stack_top))
            range.start = stack_top;
        bool ours = arena_owns(range.start) && arena_owns(range.end - 1);
        if (strncmp(line, " rw", 3) == 0 && line[4] == 'p' && !ours)
            scan_used_pages(search, range);
    }
    close(search->pagemap);
    scan_pending(search);
}

static bool read_maps(char *text)
{
    int fd = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    size_t size = 0;
    for (ssize_t more; (more = read(fd, text + size, MAX_MAPS_SIZE - 1 - size)) > 0;)
        size += more;
    close(fd);
    return size && text[size - 1] == '\n';
}

/* Another thread may hold the only pointer in a register. One that was just joined may take a
 * moment to vanish. */
static bool is_only_thread(void)
{
    static char status[4096];
    for (int i = 0; i < THREAD_POLLS; i++) {
        runtime_read_file("/proc/self/status", status, sizeof(status));
        if (strstr(status, "\nThreads:\t1\n"))
            return true;
        usleep(THREAD_POLL_MICROSECONDS);
    }
    return false;
}

static int by_stack(const void *left, const void *right)
{
    const struct leak *a = left, *b = right;
    return COMPARE(a->indirect, b->indirect) ?: COMPARE(a->stack, b->stack);
}

static int by_weight(const void *left, const void *right)
{
    const struct leak *a = left, *b = right;
    return COMPARE(a->indirect, b->indirect) ?: COMPARE(b->bytes, a->bytes);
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
    qsort(leaks, count, sizeof(*leaks), by_stack);
    for (size_t i = 1; i < count; i++) {
        if (by_stack(&leaks[groups], &leaks[i]) != 0) {
            leaks[++groups] = leaks[i];
            continue;
        }
        leaks[groups].bytes += leaks[i].bytes;
        leaks[groups].count++;
    }
    qsort(leaks, groups + 1, sizeof(*leaks), by_weight);
    report_leaks(leaks, groups + 1);
}

__attribute__((noinline)) static void search_from_caller(void)
{
    size_t live = 0;
    for (const struct block *block = heap_live_blocks(); block; block = block->next)
        live++;
    size_t size = MAX_MAPS_SIZE + live * (sizeof(struct block *) + sizeof(struct leak));
    char *memory = runtime_map(size, PROT_READ | PROT_WRITE);
    if (memory && read_maps(memory) && is_only_thread()) {
        struct search search = {.pending = (void *)(memory + MAX_MAPS_SIZE), .mark = REACHED};
        scan_roots(&search, memory, (uintptr_t)__builtin_dwarf_cfa());
        report_unreached(&search, (struct leak *)(search.pending + live));
    } else {
        NOTE_ONCE("leaks were not checked: other threads still run, or /proc cannot be read\n");
    }
    if (memory)
        runtime_unmap(memory, size);
}

void leaks_check(void)
{
    __builtin_unwind_init(); /* spills the registers that callers rely on */
    search_from_caller();
}
