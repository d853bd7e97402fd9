#include "base/ranges.h"

#include "base/search.h"

bool range_list_holds(const range_list *sorted, uint64_t offset)
{
    size_t index = vec_partition(sorted, range, range->end <= offset);
    return index < sorted->count && sorted->items[index].start <= offset;
}

static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

void range_list_normalize(range_list *ranges)
{
    vec_sort(ranges, compare_ranges);
    size_t kept = 0;
    vec_each (range, ranges) {
        if (range->start >= range->end)
            continue;
        if (kept && range->start <= ranges->items[kept - 1].end)
            ranges->items[kept - 1].end = MAX(ranges->items[kept - 1].end, range->end);
        else
            ranges->items[kept++] = *range;
    }
    ranges->count = kept;
}
