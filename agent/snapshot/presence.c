/* Which pages of anonymous memory exist. Clearing only those keeps them, and touches no other. */
#include <sys/sysinfo.h>

#include "agent/snapshot/memory.h"

/* Of the last range that was looked at: one byte a page, of which the lowest bit tells. */
static uint8_t present[PRESENCE_LIMIT / 4096];
static size_t page_count, present_count;

size_t presence_find(struct range addresses)
{
    uint64_t size = range_size(addresses);
    bool is_known = size <= PRESENCE_LIMIT && sys(mincore, addresses.start, size, present) == 0;
    page_count = is_known ? size / agent.boot->page_size : 0;
    present_count = 0;
    for (size_t i = 0; i < page_count; i++)
        present_count += present[i] & 1;
    return present_count;
}

static bool is_zero(const uint64_t *page)
{
    for (size_t i = 0; i < agent.boot->page_size / sizeof *page; i += 4)
        if (page[i] | page[i + 1] | page[i + 2] | page[i + 3])
            return false;
    return true;
}

/* A page that is swapped out is not present, and yet not zero. */
static void drop_swapped(uint64_t start)
{
    struct sysinfo system = {0};
    size_t page = agent.boot->page_size;
    if (present_count == page_count ||
        (sys(sysinfo, &system) == 0 && system.freeswap == system.totalswap))
        return;
    for (size_t first = 0, end; first < page_count; first = end + 1) {
        for (end = first; end < page_count && !(present[end] & 1);)
            end++;
        if (end > first)
            sys(madvise, start + first * page, (end - first) * page, MADV_DONTNEED);
    }
}

size_t presence_clear(uint64_t start)
{
    size_t page = agent.boot->page_size, written = 0;
    drop_swapped(start);
    for (size_t i = 0; i < page_count; i++) {
        if ((present[i] & 1) && !is_zero((const uint64_t *)(start + i * page))) {
            memset((void *)(start + i * page), 0, page);
            written++;
        }
    }
    return written;
}

void presence_drop_zeros(struct range addresses)
{
    size_t page = agent.boot->page_size;
    presence_find(addresses);
    for (size_t i = 0; i < page_count; i++)
        if ((present[i] & 1) && is_zero((const uint64_t *)(addresses.start + i * page)))
            sys(madvise, addresses.start + i * page, page, MADV_DONTNEED);
}
