/* The attic is a range of addresses far from all that the kernel gives out. mremap moves memory
 * there and back with its page tables, so nothing is copied and nothing faults again. Meanwhile its
 * old place is truly unmapped: an access faults, and the kernel places new mappings as it would.
 *
 *     | a slot for each spare | saved content | stashed regions ...
 *
 * A spare is anonymous memory that a run has finished with. It is cleared, and takes the place of a
 * later mapping of about its size. */
#include "agent/snapshot/memory.h"

/* A 32-bit program's attic has 512 MiB. */
#define LARGEST_SPARE (AGENT_I386 ? 16 * MIB : PRESENCE_LIMIT)
#define SAVED_BYTES (64 * MIB)

enum {
    SPARE_SLOTS = AGENT_I386 ? 16 : 64,
    STASH_CAPACITY = 1024,
    SAVED_CAPACITY = 256,
    /* Fewer faults cost less than two moves. */
    FEWEST_SPARE_PAGES = 6,
    /* A spare that is mostly unused lasts so many runs on average. A fault costs about as much as
     * looking at its page so often. */
    IDLE_SPARE_LIFE = 32,
};

struct spare {
    uint64_t size; /* 0 for an empty slot */
    uint64_t present;
    uint64_t age;
};

struct stored_region {
    struct mapped_region region;
    uint64_t place;
};

static struct spare spares[SPARE_SLOTS];
static uint64_t spare_pages, spares_kept;
static struct stored_region stashed[STASH_CAPACITY], saved[SAVED_CAPACITY];
static size_t stash_count, saved_count;
static uint64_t stashed_bytes, saved_bytes;
static bool has_saved_area, is_used, is_closed, shuns_spares;

static uint64_t slot_address(const struct spare *spare)
{
    return entry_description.attic.start + (spare - spares) * LARGEST_SPARE;
}

static uint64_t saved_area(void)
{
    return slot_address(spares + SPARE_SLOTS);
}

static bool has_room(uint64_t end)
{
    return !is_closed && journal_is_recording() && end <= entry_description.attic.end;
}

static bool move(uint64_t from, uint64_t size, uint64_t to, int flags)
{
    return !sys_failed(sys(mremap, from, size, size, MREMAP_MAYMOVE | MREMAP_FIXED | flags, to));
}

/* ---- Memory of the snapshot ---- */

void attic_stash(const struct mapped_region *region, bool leaves_empty)
{
    uint64_t start = region->addresses.start, size = range_size(region->addresses);
    uint64_t area = saved_area() + SAVED_BYTES, place = area + stashed_bytes;
    /* Huge pages move whole only between like addresses. */
    if (size >= HUGE_PAGE_SIZE)
        place += (start - place) % HUGE_PAGE_SIZE;
    if (stash_count == STASH_CAPACITY || !has_room(place + size)) {
        journal_invalidate(RETIRE_TOO_MUCH, 0);
    } else if (!move(start, size, place, leaves_empty ? MREMAP_DONTUNMAP : 0)) {
        journal_invalidate(RETIRE_MAPPING, 0);
    } else {
        is_used = true;
        stashed[stash_count++] = (struct stored_region){*region, place};
        stashed_bytes = place + size - area;
    }
}

size_t attic_stash_count(void)
{
    return stash_count;
}

void attic_unstash(size_t count)
{
    while (stash_count > count) {
        const struct stored_region *stored = &stashed[--stash_count];
        struct range addresses = stored->region.addresses;
        if (!move(stored->place, range_size(addresses), addresses.start, 0))
            journal_invalidate(RETIRE_MAPPING, 0);
        regions_add(stored->region);
    }
}

void attic_save(const struct mapped_region *region)
{
    uint64_t start = region->addresses.start, size = range_size(region->addresses);
    if (!has_saved_area && has_room(saved_area() + SAVED_BYTES)) {
        has_saved_area =
            !sys_failed(sys(mmap, saved_area(), SAVED_BYTES, PROT_DATA,
                            MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
        is_used |= has_saved_area;
    }
    if (!has_saved_area || saved_count == SAVED_CAPACITY || size > SAVED_BYTES - saved_bytes) {
        journal_invalidate(RETIRE_TOO_MUCH, 0);
        return;
    }
    uint64_t place = saved_area() + saved_bytes;
    bool is_closed_to_reads = !(region->protection & PROT_READ);
    if (is_closed_to_reads)
        sys(mprotect, start, size, region->protection | PROT_READ);
    if (!machine_copy((void *)place, (void *)start, size))
        journal_invalidate(RETIRE_MAPPING, 0);
    if (is_closed_to_reads)
        sys(mprotect, start, size, region->protection);
    saved[saved_count++] = (struct stored_region){*region, place};
    saved_bytes += size;
}

static void protect(const struct mapped_region *region, uint32_t protection)
{
    if (sys(mprotect, region->home, range_size(region->addresses), protection) < 0)
        journal_invalidate(RETIRE_MAPPING, 0);
}

void attic_restore(void)
{
    for (; stash_count && journal_is_recording(); stash_count--) {
        const struct stored_region *stored = &stashed[stash_count - 1];
        const struct mapped_region *region = &stored->region;
        if (!move(stored->place, range_size(region->addresses), region->home, 0))
            journal_invalidate(RETIRE_MAPPING, 0);
        regions_restore_attributes(region);
    }
    for (; saved_count && journal_is_recording(); saved_count--) {
        const struct stored_region *stored = &saved[saved_count - 1];
        const struct mapped_region *region = &stored->region;
        protect(region, PROT_DATA);
        if (!machine_copy((void *)region->home, (void *)stored->place,
                          range_size(region->addresses)))
            journal_invalidate(RETIRE_MAPPING, 0);
        else if (region->origin->protection & PROT_EXEC)
            announce_restored_code(region->home, range_size(region->addresses));
        protect(region, region->origin->protection);
    }
    stashed_bytes = saved_bytes = 0;
}

/* ---- Spares ---- */

static void drop_spare(struct spare *spare)
{
    if (spare->size)
        sys(munmap, slot_address(spare), spare->size);
    spare_pages -= spare->present;
    *spare = (struct spare){0};
}

/* Makes room for so many pages, at the cost of the spares that have waited longest. */
static struct spare *free_slot(uint64_t pages)
{
    uint64_t most = entry_description.hot_bytes / agent.boot->page_size;
    while (pages <= most) {
        struct spare *empty = NULL, *oldest = NULL;
        for (struct spare *spare = spares; spare < spares + SPARE_SLOTS; spare++) {
            if (!spare->size)
                empty = empty ? empty : spare;
            else if (!oldest || spare->age < oldest->age)
                oldest = spare;
        }
        if (empty && spare_pages + pages <= most)
            return empty;
        drop_spare(oldest);
    }
    return NULL;
}

/* Pages only ever become present, so without this the greediest run would slow all later ones. */
static bool has_idled_enough(size_t present, size_t written)
{
    static uint32_t chance;
    chance = chance * 1664525 + 1013904223;
    return present > 2 * written + IDLE_SPARE_LIFE && chance < UINT32_MAX / IDLE_SPARE_LIFE;
}

bool attic_keep_spare(const struct mapped_region *region)
{
    uint64_t start = region->addresses.start, size = range_size(region->addresses);
    size_t pages = region->is_untouched ? 0 : presence_find(region->addresses);
    /* Each has come by a fault, or with a spare. */
    snapshot_explain_faults((long)pages);
    if (pages < FEWEST_SPARE_PAGES || region->protection != PROT_DATA || region->is_marked ||
        size > LARGEST_SPARE || shuns_spares || !has_room(saved_area()))
        return false;
    struct spare *spare = free_slot(pages);
    if (!spare || !move(start, size, slot_address(spare), 0))
        return false;
    is_used = true;
    *spare = (struct spare){size, pages, spares_kept++};
    spare_pages += pages;
    if (has_idled_enough(pages, presence_clear(slot_address(spare))))
        drop_spare(spare);
    return true;
}

static uint64_t difference(uint64_t a, uint64_t b)
{
    return MAX(a, b) - MIN(a, b);
}

bool attic_use_spare(struct range addresses)
{
    uint64_t size = range_size(addresses);
    struct spare *best = NULL;
    for (struct spare *spare = spares; spare_pages && spare < spares + SPARE_SLOTS; spare++)
        if (spare->size >= size / 2 + 1 && spare->size <= size + size / 2 &&
            (!best || difference(spare->size, size) < difference(best->size, size)))
            best = spare;
    if (!best || shuns_spares)
        return false;
    if (sys_failed(sys(mremap, slot_address(best), best->size, size, MREMAP_MAYMOVE | MREMAP_FIXED,
                       addresses.start))) {
        /* The kernel may have unmapped the destination first. */
        sys(mmap, addresses.start, size, PROT_DATA, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        drop_spare(best);
        return false;
    }
    snapshot_explain_faults(-(long)best->present);
    spare_pages -= best->present;
    *best = (struct spare){0};
    return true;
}

void attic_hide_spare(struct range addresses)
{
    shuns_spares = true;
    presence_drop_zeros(addresses);
}

void attic_close(void)
{
    is_closed = true;
    is_used = has_saved_area = false;
    stash_count = saved_count = spare_pages = 0;
}

bool attic_is_used(void)
{
    return is_used;
}

void attic_abandon(void)
{
    if (is_used)
        sys(munmap, entry_description.attic.start, range_size(entry_description.attic));
    attic_close();
}

void attic_make_way(struct range addresses)
{
    if (range_overlaps(addresses, entry_description.attic)) {
        journal_invalidate(RETIRE_MAPPING, 0);
        attic_abandon();
    }
}
