#include "collector/perf/filters.h"

#include <inttypes.h>

int filters_add(struct filters *filters, const struct space *space)
{
    int result = 0;
    for (size_t i = 0, count = space_count(space); i < count && result == 0; i++) {
        const struct placement *placement = space_at(space, i);
        if (placement->in_scope)
            result = vec_push(&filters->ranges, placement->addresses);
    }
    return result;
}

/* Of the ranges after the first, the one with the widest gap before it that `cuts` lacks; or 0. */
static size_t widest_gap(const range_list *ranges, const size_t *cuts, size_t cut_count)
{
    size_t best = 0;
    uint64_t widest = 0;
    for (size_t i = 1; i < ranges->count; i++) {
        uint64_t gap = ranges->items[i].start - ranges->items[i - 1].end;
        for (size_t j = 0; j < cut_count; j++)
            gap = cuts[j] == i ? 0 : gap;
        if (gap > widest) {
            widest = gap;
            best = i;
        }
    }
    return best;
}

static int compare_indexes(const void *a, const void *b)
{
    return COMPARE(*(const size_t *)a, *(const size_t *)b);
}

void filters_cover(struct filters *filters, size_t limit)
{
    range_list *ranges = &filters->ranges;
    range_list_normalize(ranges);
    /* No filter at all would mean everything. Nothing runs in the first page. */
    snprintf(filters->text, sizeof filters->text, "filter 0x10/0x10");
    if (ranges->count == 0)
        return;

    /* Each filter ends before the range that its cut names. */
    size_t cuts[PMU_MAX_FILTERS] = {ranges->count}, count = 1;
    while (count < limit && (cuts[count] = widest_gap(ranges, cuts, count)))
        count++;
    qsort(cuts, count, sizeof *cuts, compare_indexes);
    for (size_t i = 0, used = 0; i < count; i++) {
        uint64_t start = ranges->items[i ? cuts[i - 1] : 0].start;
        used += snprintf(filters->text + used, sizeof filters->text - used,
                         "%sfilter 0x%" PRIx64 "/0x%" PRIx64, i ? "," : "", start,
                         ranges->items[cuts[i] - 1].end - start);
    }
}

void filters_clear(struct filters *filters)
{
    filters->ranges.count = 0;
}

void filters_finish(struct filters *filters)
{
    vec_finish(&filters->ranges);
}
