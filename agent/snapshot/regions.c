/* A sorted table of the memory that differs from the snapshot, or may. A mapping of the snapshot
 * enters it whole when a call first names a part of it. */
#include "agent/snapshot/memory.h"
#include "base/search.h"

enum {
    REGION_CAPACITY = 8192,
    WORD_BITS = 64
};

static struct mapped_region regions[REGION_CAPACITY];
static size_t region_count;
static uint64_t adopted[DESCRIBED_MAPPINGS / WORD_BITS];

const struct described_mapping *regions_described(struct range addresses)
{
    const struct described_mapping *mappings = entry_description.mappings;
    size_t low = array_partition(mappings, entry_description.mapping_count, mapping,
                                 mapping->addresses.end <= addresses.start);
    bool overlaps = low < entry_description.mapping_count && addresses.start < addresses.end &&
                    mappings[low].addresses.start < addresses.end;
    return overlaps ? &mappings[low] : NULL;
}

/* The first that ends after `address`. */
static struct mapped_region *find(uint64_t address)
{
    return regions +
           array_partition(regions, region_count, region, region->addresses.end <= address);
}

static bool insert(struct mapped_region *place, struct mapped_region region)
{
    if (region_count == REGION_CAPACITY) {
        journal_invalidate(RETIRE_TOO_MUCH, 0);
        return false;
    }
    memmove(place + 1, place, (char *)(regions + region_count++) - (char *)place);
    *place = region;
    return true;
}

static void cut(uint64_t address)
{
    struct mapped_region *region = find(address);
    if (region == regions + region_count || region->addresses.start >= address)
        return;
    struct mapped_region upper = *region;
    upper.home += address - upper.addresses.start;
    upper.addresses.start = address;
    if (insert(region + 1, upper))
        region->addresses.end = address;
}

/* It holds nothing and cannot be written, so a new mapping is as good as it. */
static bool is_reservation(const struct described_mapping *mapping)
{
    return mapping->is_blank && !(mapping->protection & PROT_WRITE) && !mapping->is_left_out &&
           !mapping->is_wiped;
}

static void adopt(const struct described_mapping *mapping)
{
    size_t index = mapping - entry_description.mappings;
    if (adopted[index / WORD_BITS] >> index % WORD_BITS & 1)
        return;
    adopted[index / WORD_BITS] |= 1ULL << index % WORD_BITS;
    struct range addresses = mapping->addresses;
    bool is_new = is_reservation(mapping);
    /* Its present pages will count as this run's faults, and earlier runs may have read some. */
    if (is_new && mapping->protection)
        sys(madvise, addresses.start, range_size(addresses), MADV_DONTNEED);
    if (!is_new && (mapping->protection & PROT_EXEC))
        code_keep(addresses);
    insert(find(addresses.start),
           (struct mapped_region){addresses, is_new ? NULL : mapping, addresses.start,
                                  mapping->protection, mapping->is_anonymous, is_new});
}

struct region_span regions_cover(struct range addresses)
{
    if (addresses.start >= addresses.end)
        return (struct region_span){regions, regions};
    struct range rest = addresses;
    for (const struct described_mapping *mapping; (mapping = regions_described(rest));) {
        adopt(mapping);
        rest.start = mapping->addresses.end;
    }
    cut(addresses.start);
    cut(addresses.end);
    return (struct region_span){find(addresses.start), find(addresses.end)};
}

void regions_remove(struct range addresses)
{
    struct region_span span = regions_cover(addresses);
    if (span.first == span.end)
        return;
    memmove(span.first, span.end, (char *)(regions + region_count) - (char *)span.end);
    region_count -= span.end - span.first;
}

void regions_add(struct mapped_region region)
{
    if (region.addresses.start >= region.addresses.end)
        return;
    regions_remove(region.addresses);
    insert(find(region.addresses.start), region);
}

void regions_move(struct range addresses, uint64_t to)
{
    uint64_t distance = to - addresses.start;
    while (distance) {
        struct region_span span = regions_cover(addresses);
        if (span.first == span.end)
            return;
        struct mapped_region region = *span.first;
        addresses.start = region.addresses.end;
        regions_remove(region.addresses);
        region.addresses.start += distance;
        region.addresses.end += distance;
        regions_add(region);
    }
}

struct region_span regions_all(void)
{
    return (struct region_span){regions, regions + region_count};
}

void regions_restore_attributes(const struct mapped_region *region)
{
    uint64_t start = region->home, size = range_size(region->addresses);
    if (region->protection != region->origin->protection &&
        sys(mprotect, start, size, region->origin->protection) < 0)
        journal_invalidate(RETIRE_MAPPING, 0);
    if (region->is_marked) {
        sys(munlock, start, size);
        sys(madvise, start, size, region->origin->is_left_out ? MADV_DONTFORK : MADV_DOFORK);
        sys(madvise, start, size, region->origin->is_wiped ? MADV_WIPEONFORK : MADV_KEEPONFORK);
    }
}

static void reserve_again(const struct described_mapping *mapping)
{
    struct range addresses = mapping->addresses;
    if (is_reservation(mapping) &&
        sys_failed(sys(mmap, addresses.start, range_size(addresses), mapping->protection,
                       MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)))
        journal_invalidate(RETIRE_MAPPING, 0);
}

void regions_reset(void)
{
    region_count = 0;
    for (size_t word = 0; word * WORD_BITS < entry_description.mapping_count; word++)
        for (; adopted[word]; adopted[word] &= adopted[word] - 1)
            reserve_again(
                &entry_description.mappings[word * WORD_BITS + __builtin_ctzll(adopted[word])]);
}
