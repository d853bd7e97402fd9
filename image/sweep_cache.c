/* An entry is two counts, the functions, the branches and the bitmap of instruction starts. */
#include "base/cache.h"
#include "image/discovery.h"
#include "image/elf.h"

/* Less is swept in a millisecond. */
#define LEAST_CODE (64 * KIB)

struct counts {
    uint64_t functions, branches;
};

static bool is_worth_keeping(const struct sweep *sweep)
{
    return sweep->code.end - sweep->code.start >= LEAST_CODE;
}

static struct cache_key key_of(const struct module *module)
{
    return (struct cache_key){module->build_id, "sweep", module_content_hash(module)};
}

static void list_parts(struct sweep *sweep, struct counts *counts, struct iovec parts[4])
{
    parts[0] = (struct iovec){counts, sizeof *counts};
    parts[1] = (struct iovec){sweep->functions.items, counts->functions * sizeof(struct range)};
    parts[2] = (struct iovec){sweep->branches.items, counts->branches * sizeof(uint32_t)};
    parts[3] = (struct iovec){sweep->starts, discovery_bitmap_size(sweep)};
}

static bool unpack(const struct cache_entry *entry, struct sweep *sweep)
{
    struct counts counts;
    struct iovec parts[4];
    if (entry->size < sizeof counts)
        return false;
    memcpy(&counts, entry->bytes, sizeof counts);
    if (counts.functions > entry->size || counts.branches > entry->size ||
        vec_reserve(&sweep->functions, counts.functions) < 0 ||
        vec_reserve(&sweep->branches, counts.branches) < 0)
        return false;
    list_parts(sweep, &counts, parts);
    if (sizeof counts + parts[1].iov_len + parts[2].iov_len + parts[3].iov_len != entry->size)
        return false;
    for (size_t i = 0, at = 0; i < COUNT_OF(parts); at += parts[i++].iov_len)
        if (parts[i].iov_len)
            memcpy(parts[i].iov_base, entry->bytes + at, parts[i].iov_len);
    sweep->functions.count = counts.functions;
    sweep->branches.count = counts.branches;
    return true;
}

bool sweep_cache_read(const struct module *module, struct sweep *sweep)
{
    struct cache_entry entry;
    if (!is_worth_keeping(sweep) || !cache_read(key_of(module), &entry))
        return false;
    bool is_read = unpack(&entry, sweep);
    file_view_finish(&entry.view);
    return is_read;
}

void sweep_cache_write(const struct module *module, struct sweep *sweep)
{
    struct counts counts = {sweep->functions.count, sweep->branches.count};
    struct iovec parts[4];
    list_parts(sweep, &counts, parts);
    if (is_worth_keeping(sweep))
        cache_write(key_of(module), parts, COUNT_OF(parts));
}
