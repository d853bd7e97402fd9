/* Puts a worker back as it was forked.
 *
 * A fork leaves every private page shared with the forkserver, so the first write to one is a
 * fault. The supervisor finds such pages in the page map and sends what they held. From then on
 * they are "hot": copied back after every run, with no fault. If the kernel has counted no fault
 * in a run but those in its new mappings, that run wrote only hot pages, and nothing has to be
 * searched.
 *
 * A run is followed by a fork if it has written 64 MiB (or 1/32 of an address-space limit), has
 * 8,192 new or changed mappings, has unmapped 1,024 old pieces or 55 GiB, made 64 MiB of
 * read-only memory writable, changed 63 settings or its stack limit, made 32 timers or opened a
 * descriptor above 1023. A membarrier registration outlasts a snapshot. */
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "agent/snapshot/memory.h"

/* Hot pages never cool, so a fresh fork is due once the copies that earlier runs have added cost
 * more than it would. */
enum {
    FREE_PAGES = 64,
    WASTE_LIMIT = 50000,
    WASTE_A_PAGE = 32
};

#define ADVICE_COLLAPSE 25 /* MADV_COLLAPSE, from Linux 6.1 */
#define SMALLEST_COLLAPSED (16 * MIB)
/* Collapsing copies, and the client waits only so long for a start. */
#define MOST_COLLAPSED (2 * GIB)

struct process_description entry_description;

static struct hot_pages *hot;
static long faults_seen, faults_explained;
static uint64_t first_run_pages, waste;
static bool has_writable_code;

bool snapshot_has_begun(void)
{
    return hot != NULL;
}

static bool is_all_present(uint64_t huge_page)
{
    uint8_t present[HUGE_PAGE_SIZE / 4096] = {0};
    bool all = sys(mincore, huge_page, HUGE_PAGE_SIZE, present) == 0;
    for (size_t i = 0; all && i < HUGE_PAGE_SIZE / agent.boot->page_size; i++)
        all = present[i] & 1;
    return all;
}

/* Both a fork and a search for written pages take a step for each page, be it small or huge. */
static void collapse_large_mappings(void)
{
    uint64_t seen = 0;
    for (size_t i = 0; i < entry_description.mapping_count; i++) {
        const struct described_mapping *mapping = &entry_description.mappings[i];
        struct range range = mapping->addresses;
        if (mapping->is_blank || !(mapping->protection & PROT_WRITE) ||
            range.end - range.start < SMALLEST_COLLAPSED)
            continue;
        for (uint64_t at = ALIGN_UP(range.start, HUGE_PAGE_SIZE);
             at + HUGE_PAGE_SIZE <= range.end && seen < MOST_COLLAPSED;
             at += HUGE_PAGE_SIZE, seen += HUGE_PAGE_SIZE)
            if (is_all_present(at) && sys(madvise, at, HUGE_PAGE_SIZE, ADVICE_COLLAPSE) < 0)
                break;
    }
}

static bool meets_writable_code(struct range addresses)
{
    for (size_t i = 0; i < entry_description.mapping_count; i++) {
        const struct described_mapping *mapping = &entry_description.mappings[i];
        if ((mapping->protection & PROT_WRITE) && (mapping->protection & PROT_EXEC) &&
            range_overlaps(mapping->addresses, addresses))
            return true;
    }
    return false;
}

void snapshot_prepare(struct thread *thread)
{
    has_writable_code = meets_writable_code((struct range){0, UINT64_MAX});
    collapse_large_mappings();
    journal_memory_prepare();
    descriptor_journal_prepare(thread, &entry_description);
    objects_prepare(thread);
    shared_memory_prepare(thread);
    journal_process_prepare(thread);
}

void snapshot_begin(void)
{
    size_t list_size = ALIGN_UP(sizeof *hot, CHANNEL_UNIT);
    hot = entry_description.complete ? agent_map(list_size + entry_description.hot_bytes) : NULL;
    journal_begin();
    if (!hot) {
        journal_invalidate(RETIRE_TOO_MUCH, 0);
        return;
    }
    hot->contents = (uint64_t)hot + list_size;
    faults_seen = -1;
    /* Collapsing pages into a huge one makes them writable with no fault. */
    sys(prctl, PR_SET_THP_DISABLE, 1);
}

void snapshot_explain_faults(long count)
{
    faults_explained += count;
}

static long count_faults(void)
{
    struct rusage usage = {0};
    /* The sum costs more. It also holds the threads that have ended. */
    bool had_threads = agent.threads->next != NULL;
    sys(getrusage, had_threads ? RUSAGE_SELF : RUSAGE_THREAD, &usage);
    return usage.ru_minflt + usage.ru_majflt;
}

static void find_new_pages(struct thread *thread)
{
    struct range heap = journal_heap(false);
    if (!ASK(thread, REQUEST_SCAN, .scan = {(uint64_t)hot, heap}).answer.scan.is_done)
        journal_invalidate(RETIRE_TOO_MUCH, 0);
}

static bool continues(const struct hot_page *page, const struct hot_page *first, uint64_t distance)
{
    return page->address == first->address + distance &&
           page->content == (first->content ? first->content + distance : 0);
}

/* Neighbours go in one copy, which takes a while to reach its full speed. */
static void copy_pages_back(void)
{
    struct range closed = {journal_heap(true).end, journal_heap(false).end};
    const struct hot_page *end = hot->pages + hot->count;
    for (const struct hot_page *page = hot->pages; page < end;) {
        const struct hot_page *first = page;
        uint64_t size = 0;
        for (; page < end && continues(page, first, size) && !range_holds(closed, page->address);
             page++)
            size += agent.boot->page_size;
        if (!size)
            page++;
        else if (first->content)
            memcpy((void *)first->address, (void *)first->content, size);
        else
            memset((void *)first->address, 0, size);
        if (has_writable_code &&
            meets_writable_code((struct range){first->address, first->address + size}))
            announce_restored_code(first->address, size);
    }
}

static void weigh_hot_pages(void)
{
    first_run_pages = first_run_pages ?: hot->count;
    waste += hot->count - MIN(hot->count, first_run_pages + FREE_PAGES);
    if (waste > WASTE_LIMIT + WASTE_A_PAGE * hot->count)
        journal_invalidate(RETIRE_ROUTINE, 0);
}

bool snapshot_restore(struct thread *thread)
{
    if (!journal_is_recording())
        return false;
    journal_undo_calls();
    journal_process_undo(thread);
    descriptor_journal_undo();
    journal_memory_undo();
    uint64_t used_arena = heap_undo();
    long faults = count_faults();
    bool has_faulted = faults_seen < 0 || faults != faults_seen + faults_explained;
    if (journal_is_recording() && has_faulted)
        find_new_pages(thread);
    weigh_hot_pages();
    if (!journal_is_recording())
        return false;
    copy_pages_back();
    heap_restored(used_arena);
    journal_heap_undo();
    faults_seen = has_faulted ? count_faults() : faults;
    faults_explained = 0;
    return journal_is_recording();
}
