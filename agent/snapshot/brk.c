/* The heap. The kernel's break only rises, so that the heap's pages stay present from run to run.
 * Those above the target's break are closed to it. If they lie above the snapshot's break too, they
 * are zero; the others keep their content until the target asks for them again. */
#include "agent/snapshot/memory.h"

/* Zeros that are written keep the pages, and so spare the faults. Up to the first size, asking
 * which pages exist costs more than it saves. Above the second, they would be too many hot pages.
 */
#define CLEARED_BLINDLY (128 * KIB)
#define CLEARED_BY_HAND (16 * MIB)

static struct {
    uint64_t initial, current;
    uint64_t lowest, accessible, mapped; /* in whole pages */
    bool was_empty, is_reprotected;
} heap;

static uint64_t page_up(uint64_t address)
{
    return ALIGN_UP(address, agent.boot->page_size);
}

void brk_prepare(void)
{
    heap.initial = heap.current = sys(brk, 0);
    heap.accessible = heap.mapped = page_up(heap.initial);
    heap.lowest = entry_description.heap_start ?: heap.initial;
    heap.was_empty = !regions_described((struct range){heap.initial - 1, heap.initial});
}

struct range journal_heap(bool accessible)
{
    return (struct range){page_up(heap.initial), accessible ? heap.accessible : heap.mapped};
}

void brk_note_protection(void)
{
    heap.is_reprotected = true;
}

/* In a 32-bit program, the heap can reach the attic. The kernel wants a free page behind it. */
static bool raise_break(uint64_t end)
{
    agent_lock();
    if (AGENT_I386)
        attic_make_way((struct range){heap.mapped, end + agent.boot->page_size});
    agent_unlock();
    return (uint64_t)sys(brk, end) == end;
}

static bool open_heap(uint64_t end)
{
    if (end > heap.mapped && !raise_break(end))
        return false;
    if (heap.accessible < heap.mapped)
        sys(mprotect, heap.accessible, MIN(end, heap.mapped) - heap.accessible, PROT_DATA);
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

static void clear_grown(struct range closing)
{
    uint64_t size = range_size(closing);
    if (heap.is_reprotected) {
        sys(mprotect, closing.start, size, PROT_DATA);
        sys(munlock, closing.start, size);
    }
    agent_lock();
    bool keeps_pages = journal_is_recording() && size <= CLEARED_BY_HAND;
    if (keeps_pages && size <= CLEARED_BLINDLY)
        memset((void *)closing.start, 0, size);
    else if (keeps_pages && presence_find(closing))
        presence_clear(closing.start);
    else
        sys(madvise, closing.start, size, MADV_DONTNEED);
    agent_unlock();
}

long journal_brk(uint64_t wanted)
{
    uint64_t end = page_up(wanted), before = heap.accessible, initial = page_up(heap.initial);
    if (wanted < heap.lowest || end < wanted || (end > before && !open_heap(end)))
        return (long)heap.current;
    /* By hand, so that the snapshot sees these pages change. */
    if (before < MIN(end, initial))
        memset((void *)before, 0, MIN(end, initial) - before);
    if (MAX(end, initial) < page_up(heap.current))
        clear_grown((struct range){MAX(end, initial), page_up(heap.current)});
    close_heap(end);
    heap.current = wanted;
    return (long)wanted;
}

void brk_reopen(void)
{
    struct range grown = journal_heap(true);
    if (heap.is_reprotected && grown.start < grown.end) {
        sys(mprotect, grown.start, range_size(grown), PROT_DATA);
        sys(munlock, grown.start, range_size(grown));
        code_forget(grown);
    }
    heap.is_reprotected = false;
    if (grown.end < grown.start)
        open_heap(grown.start);
}

void journal_heap_undo(void)
{
    heap.current = heap.initial;
    /* With no heap at the snapshot, no pointer leads there until the next brk sets it right. */
    if (!heap.was_empty)
        close_heap(page_up(heap.initial));
}
