/* Takes back what a run does to mappings.
 *
 * The snapshot's memory is never given up. What a call would unmap, replace or empty is first moved
 * to the attic, and what mremap moves is followed; after the run, each piece is moved home. Its
 * pages are still the forkserver's or hot, so their content is put back as that of any other. Only
 * writable memory is searched for writes, so what a run makes writable is saved beforehand.
 *
 * What a run maps is unmapped, or kept as a spare. The faults that it takes there are counted, so
 * that they cause no search for written pages. */
#include "agent/snapshot/memory.h"

#include <sys/resource.h>

/* Mapping more of a file ahead of its use costs more than the search that it avoids. */
#define MOST_POPULATED (2 * MIB)

/* Newer than some C libraries. */
enum {
    ADVICE_DONTNEED_LOCKED = 24
};

static bool has_fork_advice;

/* Empty for arguments that the kernel refuses. */
static struct range pages_of(uint64_t address, uint64_t size)
{
    struct range pages = agent_pages(address, size);
    bool is_valid =
        address % agent.boot->page_size == 0 && pages.start < pages.end && pages.end >> 56 == 0;
    return is_valid ? pages : (struct range){0};
}

/* The kernel is about to unmap or replace it. */
static void vacate(struct range addresses)
{
    attic_make_way(addresses);
    if (range_overlaps(addresses, journal_heap(false)))
        journal_invalidate(RETIRE_MAPPING, 0);
    struct region_span span = regions_cover(addresses);
    regions_each (region, span)
        if (region->origin)
            attic_stash(region, false);
}

/* The pages of new memory there, each of which has come by a fault. */
static long count_new_pages(struct range addresses)
{
    struct region_span span = regions_cover(addresses);
    long pages = 0;
    regions_each (region, span)
        if (!region->origin && region->is_anonymous && !region->is_untouched &&
            journal_is_recording())
            pages += (long)presence_find(region->addresses);
    return pages;
}

static void add_new(struct mapped_region region)
{
    if (range_overlaps(region.addresses, entry_description.attic)) {
        journal_invalidate(RETIRE_MAPPING, 0);
        attic_close();
    }
    regions_add(region);
}

/* ---- mmap and munmap ---- */

static long own_faults(void)
{
    struct rusage usage = {0};
    sys(getrusage, RUSAGE_THREAD, &usage);
    return usage.ru_minflt + usage.ru_majflt;
}

/* A private page that is populated for writing stops following its file, which only the files of
 * the dynamic loader cannot show. */
static bool is_worth_populating(const struct syscall *call)
{
    uint64_t protection = call->arguments[2], flags = call->arguments[3];
    return journal_is_recording() && !(flags & MAP_ANONYMOUS) && (protection & PROT_READ) &&
           call->arguments[1] <= MOST_POPULATED &&
           (!(protection & PROT_WRITE) || (flags & MAP_DENYWRITE));
}

/* Takes the mapping's faults at once, where they can be counted. */
static long map_populated(struct syscall call)
{
    call.arguments[3] |= MAP_POPULATE;
    long before = own_faults(), result = machine_syscall_now(&call);
    snapshot_explain_faults(own_faults() - before);
    return result;
}

static long map(const struct syscall *call)
{
    const uint64_t plain = MAP_TYPE | MAP_ANONYMOUS | MAP_FIXED | MAP_FIXED_NOREPLACE |
                           MAP_NORESERVE | MAP_STACK | MAP_DENYWRITE;
    uint32_t protection = call->arguments[2], flags = call->arguments[3];
    uint64_t size = call->arguments[1];
    if (flags & MAP_GROWSDOWN)
        journal_invalidate(RETIRE_MAPPING, 0);
    if (call->arguments[0])
        attic_make_way(agent_pages(call->arguments[0], size));
    bool replaces = (flags & MAP_FIXED) && !(flags & MAP_FIXED_NOREPLACE);
    struct range replaced = pages_of(call->arguments[0], replaces ? size : 0);
    vacate(replaced);
    long dropped = count_new_pages(replaced);
    long result = is_worth_populating(call) ? map_populated(*call) : machine_syscall_now(call);
    if (sys_failed(result))
        return result;
    snapshot_explain_faults(dropped);
    if (flags & MAP_HUGETLB)
        journal_invalidate(RETIRE_MAPPING, 0);
    struct mapped_region region = {agent_pages(result, size), .protection = protection};
    region.is_anonymous = (flags & (MAP_TYPE | MAP_ANONYMOUS)) == (MAP_PRIVATE | MAP_ANONYMOUS);
    region.is_untouched = region.is_anonymous && !(protection & PROT_WRITE);
    region.is_marked = flags & ~(plain | MAP_POPULATE);
    if (region.is_anonymous && protection == PROT_DATA && !(flags & ~plain))
        region.is_reused = attic_use_spare(region.addresses);
    add_new(region);
    return result;
}

/* True if the region has gone to the attic. */
static bool keep_as_spare(const struct mapped_region *region)
{
    return journal_is_recording() && !region->origin && region->is_anonymous &&
           attic_keep_spare(region);
}

static long unmap(const struct syscall *call)
{
    struct range addresses = pages_of(call->arguments[0], call->arguments[1]);
    vacate(addresses);
    struct region_span span = regions_cover(addresses);
    uint64_t moved = 0;
    regions_each (region, span)
        if (keep_as_spare(region) || (region->origin && journal_is_recording()))
            moved += range_size(region->addresses);
    long result = moved && moved == range_size(addresses) ? 0 : machine_syscall_now(call);
    if (result == 0)
        regions_remove(addresses);
    return result;
}

/* ---- mremap ---- */

/* The kernel joins like neighbours into one mapping, but none that has been to the attic, and
 * mremap takes only one. This makes one of them by copying. */
static bool join_regions(struct range addresses)
{
    struct region_span span = regions_cover(addresses);
    uint64_t size = range_size(addresses), covered = 0;
    regions_each (region, span)
        if (region->is_anonymous && region->protection == PROT_DATA && !region->is_marked)
            covered += range_size(region->addresses);
    if (!size || covered != size)
        return false;
    long copy = sys(mmap, 0, size, PROT_DATA, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (sys_failed(copy))
        return false;
    memcpy((void *)copy, (void *)addresses.start, size);
    vacate(addresses);
    sys(mremap, copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, addresses.start);
    regions_add((struct mapped_region){addresses, .protection = PROT_DATA, .is_anonymous = true});
    return true;
}

static struct mapped_region new_like(struct mapped_region model, struct range addresses)
{
    model.addresses = addresses;
    /* The snapshot's mapping may be a stack, or have attributes that the journal has not seen. */
    model.is_marked |= model.origin != NULL;
    model.origin = NULL;
    return model;
}

static void note_remapped(struct range old, struct range moved, uint64_t flags)
{
    struct range kept = {old.start, old.start + MIN(range_size(old), range_size(moved))};
    /* With an old size of 0, the call maps shared memory a second time. */
    struct mapped_region model = {.protection = PROT_UNKNOWN};
    struct region_span span = regions_cover(kept);
    if (span.first < span.end)
        model = span.end[-1];
    regions_remove((struct range){kept.end, old.end});
    if (moved.start != old.start)
        regions_remove(moved);
    regions_move(kept, moved.start);
    add_new(new_like(model, (struct range){moved.start + range_size(kept), moved.end}));
    if (flags & MREMAP_DONTUNMAP)
        add_new(new_like(model, old));
}

static long remap(const struct syscall *call)
{
    const uint64_t *arguments = call->arguments;
    struct range old = pages_of(arguments[0], arguments[1]);
    uint64_t size = range_size(agent_pages(0, arguments[2])), flags = arguments[3];
    struct range target = pages_of(arguments[4], flags & MREMAP_FIXED ? size : 0);
    attic_make_way(old);
    if (range_overlaps(old, journal_heap(false)))
        journal_invalidate(RETIRE_MAPPING, 0);
    if (!size || range_overlaps(old, target))
        return machine_syscall_now(call);
    if (size < range_size(old))
        vacate((struct range){old.start + size, old.end});
    vacate(target);
    long result = machine_syscall_now(call);
    if (result == -EFAULT && size >= range_size(old) && !target.end && join_regions(old))
        result = machine_syscall_now(call);
    if (!sys_failed(result))
        note_remapped(old, agent_pages(result, size), flags);
    return result;
}

/* ---- mprotect, madvise and their like ---- */

static void prepare_for_writes(struct mapped_region *region)
{
    const struct described_mapping *origin = region->origin;
    if (!origin || origin->is_shared || (origin->protection & PROT_WRITE) || region->is_saved ||
        !journal_is_recording())
        return;
    attic_save(region);
    region->is_saved = true;
}

static long protect(const struct syscall *call)
{
    struct range addresses = pages_of(call->arguments[0], call->arguments[1]);
    uint32_t protection = call->arguments[2];
    attic_make_way(addresses);
    if (protection & (PROT_GROWSDOWN | PROT_GROWSUP))
        journal_invalidate(RETIRE_MAPPING, 0);
    if (range_overlaps(addresses, journal_heap(false)))
        brk_note_protection();
    struct region_span span = regions_cover(addresses);
    regions_each (region, span)
        if (protection & PROT_WRITE)
            prepare_for_writes(region);
    long result = machine_syscall_now(call);
    regions_each (region, span) {
        /* Such as a thread's stack, or an allocator's arena. */
        if (result == 0 && region->is_untouched && !region->is_marked && protection == PROT_DATA)
            region->is_reused = attic_use_spare(region->addresses);
        region->is_untouched &= !(protection & PROT_WRITE);
        if (region->protection != protection)
            region->protection = result == 0 ? protection : PROT_UNKNOWN;
    }
    return result;
}

/* The pages go to the attic, and the advice is given on the empty mapping that they leave. */
static void take_pages_away(struct region_span span)
{
    regions_each (region, span) {
        if (region->origin && !region->origin->is_shared) {
            attic_stash(region, true);
            *region = new_like(*region, region->addresses);
        }
    }
}

static void mark(struct region_span span)
{
    regions_each (region, span)
        region->is_marked = true;
}

static long advise(const struct syscall *call)
{
    struct range addresses = pages_of(call->arguments[0], call->arguments[1]);
    int advice = (int)call->arguments[2];
    bool empties = advice == MADV_DONTNEED || advice == MADV_FREE ||
                   advice == ADVICE_DONTNEED_LOCKED || advice == MADV_GUARD_INSTALL;
    bool marks =
        advice == MADV_DONTFORK || advice == MADV_WIPEONFORK || advice == MADV_GUARD_INSTALL;
    attic_make_way(addresses);
    struct region_span span = regions_cover(addresses);
    /* Merged pages would look unwritten. */
    if (advice == MADV_MERGEABLE || (marks && range_overlaps(addresses, journal_heap(false))))
        journal_invalidate(RETIRE_MAPPING, 0);
    regions_each (region, span)
        if (advice == MADV_GUARD_REMOVE && region->origin)
            journal_invalidate(RETIRE_MAPPING, 0);
    long dropped = advice == MADV_DONTNEED ? count_new_pages(addresses) : 0;
    if (empties)
        take_pages_away(span);
    if (marks)
        mark(span);
    long result = machine_syscall_now(call);
    snapshot_explain_faults(result == 0 ? dropped : 0);
    return result;
}

/* mlock takes any address. */
static struct range pages_around(const struct syscall *call)
{
    uint64_t offset = call->arguments[0] % agent.boot->page_size;
    return pages_of(call->arguments[0] - offset, call->arguments[1] + offset);
}

static long show_presence(const struct syscall *call)
{
    struct region_span span = regions_cover(pages_of(call->arguments[0], call->arguments[1]));
    regions_each (region, span) {
        if (region->is_reused && region->protection == PROT_DATA)
            attic_hide_spare(region->addresses);
        region->is_reused = false;
    }
    return machine_syscall_now(call);
}

static long lock_pages(const struct syscall *call)
{
    struct range addresses = pages_around(call);
    if (range_overlaps(addresses, journal_heap(false)))
        brk_note_protection();
    mark(regions_cover(addresses));
    return machine_syscall_now(call);
}

static long dispatch(const struct syscall *call)
{
    switch (call->number) {
    case SYS_mmap:
        return map(call);
    case SYS_munmap:
        return unmap(call);
    case SYS_mremap:
        return remap(call);
    case SYS_mprotect:
    case SYS_pkey_mprotect:
        return protect(call);
    case SYS_madvise:
        return advise(call);
    case SYS_mincore:
        return show_presence(call);
    case SYS_mlock:
    case SYS_mlock2:
    case SYS_munlock:
        return lock_pages(call);
    default:
        return machine_syscall_now(call);
    }
}

static long attempt(const struct syscall *call)
{
    size_t stashed = attic_stash_count();
    long result = dispatch(call);
    /* Advice takes effect even on a range with holes, for which it fails. */
    if (sys_failed(result) && !(call->number == SYS_madvise && result == -ENOMEM))
        attic_unstash(stashed);
    return result;
}

/* The attic counts against the limits on a process's memory, and takes from a small address space.
 */
static bool may_fit_without_attic(const struct syscall *call)
{
    struct rlimit space = {0}, data = {0};
    sys(prlimit64, 0, RLIMIT_AS, 0, &space);
    sys(prlimit64, 0, RLIMIT_DATA, 0, &data);
    return (call->number == SYS_mmap || call->number == SYS_mremap) && attic_is_used() &&
           (AGENT_I386 || MIN(space.rlim_cur, data.rlim_cur) != RLIM_INFINITY);
}

long journal_memory_perform(const struct syscall *call)
{
    agent_lock();
    long result = attempt(call);
    if (result == -ENOMEM && may_fit_without_attic(call)) {
        journal_invalidate(RETIRE_TOO_MUCH, 0);
        attic_abandon();
        result = attempt(call);
    }
    agent_unlock();
    return result;
}

/* ---- Starting and undoing ---- */

/* The program's advice is for its own forks, so it is in force only in workers. */
static void set_fork_advice(bool is_in_force)
{
    for (size_t i = 0; has_fork_advice && i < entry_description.mapping_count; i++) {
        const struct described_mapping *mapping = &entry_description.mappings[i];
        uint64_t start = mapping->addresses.start, size = range_size(mapping->addresses);
        if (mapping->is_left_out)
            sys(madvise, start, size, is_in_force ? MADV_DONTFORK : MADV_DOFORK);
        if (mapping->is_wiped)
            sys(madvise, start, size, is_in_force ? MADV_WIPEONFORK : MADV_KEEPONFORK);
    }
}

void journal_memory_start_worker(void)
{
    set_fork_advice(true);
}

void journal_memory_prepare(void)
{
    for (size_t i = 0; i < entry_description.mapping_count; i++)
        has_fork_advice |=
            entry_description.mappings[i].is_left_out || entry_description.mappings[i].is_wiped;
    set_fork_advice(false);
    brk_prepare();
}

static void flush_unmapped(struct range *pending)
{
    if (pending->start < pending->end)
        sys(munmap, pending->start, range_size(*pending));
    *pending = (struct range){0};
}

static bool is_unchanged(const struct mapped_region *region)
{
    return region->origin && region->addresses.start == region->home && !region->is_saved &&
           region->protection == region->origin->protection;
}

void journal_memory_undo(void)
{
    struct range pending = {0};
    struct region_span span = regions_all();
    regions_each (region, span) {
        if (!is_unchanged(region)) {
            patches_reveal(thread_of(machine_head()), region->addresses);
            code_forget(region->addresses);
        }
        if (region->origin && region->addresses.start == region->home) {
            regions_restore_attributes(region);
        } else if (region->origin) {
            attic_stash(region, false);
        } else if (!keep_as_spare(region)) {
            if (pending.end != region->addresses.start)
                flush_unmapped(&pending);
            pending.start = pending.end ? pending.start : region->addresses.start;
            pending.end = region->addresses.end;
        }
    }
    flush_unmapped(&pending);
    regions_reset();
    attic_restore();
    brk_reopen();
    code_restore();
}
