/* Mappings and the heap. What a run maps is unmapped. Of what was there at the snapshot, a run may
 * change protections, and do anything to memory that held nothing. */
#include <sys/mman.h>

#include "agent/snapshot/snapshot.h"

enum {
    NEW_MAPPINGS = 1024,
    CHANGED_MAPPINGS = 64,
    CLEARED_BY_HAND = 1 << 20
};

struct change {
    const struct described_mapping *mapping;
    struct range addresses;
    bool needs_remap;
};

static struct range added[NEW_MAPPINGS];
static size_t added_count;
static struct change changes[CHANGED_MAPPINGS];
static size_t change_count;

/* The kernel's break only rises, so that the heap's pages stay present from run to run. Those above
 * the target's break are zero, and closed to it. */
static struct {
    uint64_t initial, current;
    uint64_t accessible, mapped; /* ends, in whole pages */
    bool was_empty;
} heap;

static uint64_t page_up(uint64_t address)
{
    return ALIGN_UP(address, agent.boot->page_size);
}

static const struct described_mapping *first_described(struct range addresses)
{
    for (size_t i = 0; i < entry_description.mapping_count; i++)
        if (range_overlaps(entry_description.mappings[i].addresses, addresses))
            return &entry_description.mappings[i];
    return NULL;
}

void journal_memory_prepare(void)
{
    heap.initial = heap.current = sys(brk, 0);
    heap.accessible = heap.mapped = page_up(heap.initial);
    heap.was_empty = !first_described((struct range){heap.initial - 1, heap.initial});
}

struct range journal_heap(bool accessible)
{
    return (struct range){page_up(heap.initial), accessible ? heap.accessible : heap.mapped};
}

static bool open_heap(uint64_t end)
{
    if (end > heap.mapped && (uint64_t)sys(brk, end) != end)
        return false;
    if (heap.accessible < heap.mapped)
        sys(mprotect, heap.accessible, MIN(end, heap.mapped) - heap.accessible,
            PROT_READ | PROT_WRITE);
    heap.mapped = MAX(heap.mapped, end);
    heap.accessible = end;
    return true;
}

static void close_heap(uint64_t end)
{
    if (end < heap.accessible)
        sys(mprotect, end, heap.accessible - end, PROT_NONE);
    heap.accessible = end;
}

static void clear_heap(uint64_t start, uint64_t end)
{
    /* Zeros written by hand keep the pages, and so spare the faults. */
    if (start < end && (end - start > CLEARED_BY_HAND || !journal_is_recording()))
        sys(madvise, start, end - start, MADV_DONTNEED);
    else if (start < end)
        memset((void *)start, 0, end - start);
}

long journal_brk(uint64_t wanted)
{
    uint64_t end = page_up(wanted);
    if (end < page_up(heap.initial)) {
        if (!wanted || heap.was_empty)
            return (long)heap.current;
        journal_spoil(RETIRE_MAPPING, SYS_brk);
        heap.current = sys(brk, wanted) == (long)wanted ? wanted : heap.current;
        if (heap.current == wanted)
            heap.accessible = heap.mapped = heap.initial = end;
        return (long)heap.current;
    }
    if (end > heap.accessible && !open_heap(end))
        return (long)heap.current;
    clear_heap(end, page_up(heap.current));
    close_heap(end);
    heap.current = wanted;
    return (long)wanted;
}

void journal_heap_undo(void)
{
    heap.current = heap.initial;
    /* With no heap at the snapshot, no pointer leads there until the next brk sets it right. */
    if (!heap.was_empty)
        close_heap(page_up(heap.initial));
}

static void note_change(const struct described_mapping *mapping, struct range addresses,
                        bool needs_remap)
{
    struct change *change = changes;
    while (change < changes + change_count && change->mapping != mapping)
        change++;
    if (change == changes + CHANGED_MAPPINGS || (needs_remap && !mapping->is_blank)) {
        journal_spoil(RETIRE_MAPPING, 0);
        return;
    }
    if (change == changes + change_count)
        changes[change_count++] = (struct change){mapping, addresses, false};
    change->addresses.start = MIN(change->addresses.start, addresses.start);
    change->addresses.end = MAX(change->addresses.end, addresses.end);
    change->needs_remap |= needs_remap;
}

static bool is_harmless_advice(int advice)
{
    return advice <= MADV_WILLNEED || advice == MADV_HUGEPAGE || advice == MADV_NOHUGEPAGE ||
           advice == MADV_DONTDUMP || advice == MADV_DODUMP;
}

static void note_call_on(const struct syscall *call, const struct described_mapping *mapping,
                         struct range addresses)
{
    uint32_t protection = call->arguments[2];
    if (call->number != SYS_mprotect) {
        note_change(mapping, addresses, true);
    } else if (protection != mapping->protection) {
        /* Only what was writable at the snapshot is searched for writes. */
        note_change(mapping, addresses, protection & ~mapping->protection & PROT_WRITE);
    }
}

static void note_replacement(const struct syscall *call, struct range addresses)
{
    if (range_overlaps(addresses, journal_heap(false)) &&
        !(call->number == SYS_madvise && call->arguments[2] == MADV_DONTNEED))
        journal_spoil(RETIRE_MAPPING, call->number);
    for (const struct described_mapping *mapping; (mapping = first_described(addresses));) {
        note_call_on(call, mapping,
                     (struct range){MAX(addresses.start, mapping->addresses.start),
                                    MIN(addresses.end, mapping->addresses.end)});
        if (mapping->addresses.end >= addresses.end)
            break;
        addresses.start = mapping->addresses.end;
    }
}

void journal_memory_before(const struct syscall *call)
{
    const uint64_t *arguments = call->arguments;
    if ((call->number == SYS_mmap && !(arguments[3] & MAP_FIXED)) ||
        (call->number == SYS_madvise && is_harmless_advice((int)arguments[2])))
        return;
    note_replacement(call, agent_pages(arguments[0], arguments[1]));
    if (call->number == SYS_mremap && (arguments[3] & MREMAP_FIXED))
        note_replacement(call, agent_pages(arguments[4], arguments[2]));
}

static void note_added(struct range addresses)
{
    for (size_t i = 0; i < added_count; i++)
        if (added[i].start <= addresses.start && addresses.end <= added[i].end)
            return;
    if (added_count == NEW_MAPPINGS)
        journal_spoil(RETIRE_TOO_MUCH, 0);
    else
        added[added_count++] = addresses;
}

static void note_removed(struct range addresses)
{
    for (size_t i = added_count; i-- > 0;)
        if (addresses.start <= added[i].start && added[i].end <= addresses.end)
            added[i] = added[--added_count];
}

void journal_memory_after(const struct syscall *call, long result)
{
    const uint64_t *arguments = call->arguments;
    if (call->number == SYS_munmap ||
        (call->number == SYS_mremap && !(arguments[3] & MREMAP_DONTUNMAP)))
        note_removed(agent_pages(arguments[0], arguments[1]));
    if (call->number == SYS_mmap || call->number == SYS_mremap)
        note_added(agent_pages(result, arguments[call->number == SYS_mmap ? 1 : 2]));
}

void journal_memory_undo(void)
{
    for (; added_count; added_count--) {
        struct range addresses = added[added_count - 1];
        sys(munmap, addresses.start, addresses.end - addresses.start);
        code_forget(addresses);
    }
    for (; change_count; change_count--) {
        const struct change *change = &changes[change_count - 1];
        uint64_t start = change->addresses.start, size = change->addresses.end - start;
        long result = change->needs_remap
                          ? sys(mmap, start, size, change->mapping->protection,
                                MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
                          : sys(mprotect, start, size, change->mapping->protection);
        if (sys_failed(result))
            journal_spoil(RETIRE_MAPPING, 0);
        code_forget(change->addresses);
    }
}
