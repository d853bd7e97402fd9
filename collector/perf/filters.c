/* PT misses code that is entered by falling through, so each range starts after the nearest
 * jump, call or return before it. With more ranges than filters, the narrowest gaps are traced
 * too. There are no filters on Broadwell, before Linux 5.18, and for code that is loaded after
 * the first thread has ended. */
#include "collector/perf/filters.h"

#include <inttypes.h>

#include "image/code.h"
#include "image/sweep.h"

static bool always_branches(const struct insn *insn, uint64_t next)
{
    if (insn->class == INSN_JUMP || insn->class == INSN_CALL)
        return insn->target != next;
    return insn->class == INSN_INDIRECT_JUMP || insn->class == INSN_INDIRECT_CALL ||
           insn->class == INSN_RETURN;
}

/* PT looks at its filters only at a taken branch or an event, so it misses code that is entered by
 * falling through. This moves `start` back to a place that nothing falls into. */
static int widen_start(const struct module *module, uint64_t *start)
{
    if (!module_is_code(module, *start - 1))
        return 0;
    const struct sweep *sweep;
    int result = sweep_get(module, &sweep);
    if (result < 0)
        return result;
    uint64_t at = *start;
    for (struct insn insn; module_is_code(module, at - 1);) {
        at--;
        if (sweep_is_instruction(sweep, at) && code_decode(module, at, &insn) &&
            at + insn.size <= *start && always_branches(&insn, at + insn.size)) {
            at += insn.size;
            break;
        }
    }
    *start = at;
    return 0;
}

static int add_placement(struct filters *filters, const struct placement *placement)
{
    if (!placement->in_scope)
        return 0;
    uint64_t start = placement->addresses.start - placement->base;
    int result = placement->module ? widen_start(placement->module, &start) : 0;
    struct range addresses = {placement->base + start, placement->addresses.end};
    return result ?: vec_push(&filters->ranges, addresses);
}

int filters_add(struct filters *filters, const struct space *space)
{
    size_t before = filters->ranges.count;
    if (space != filters->last_space) {
        filters->is_mixed = filters->last_space != NULL;
        filters->last_space = space;
        filters->placements_seen = 0;
    }
    for (size_t count = space_count(space); filters->placements_seen < count;
         filters->placements_seen++) {
        int result = add_placement(filters, space_at(space, filters->placements_seen));
        if (result < 0)
            return result;
    }
    return filters->ranges.count != before;
}

bool filters_are_for(const struct filters *filters, const struct space *space)
{
    return filters->last_space == space && !filters->is_mixed;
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
    filters->last_space = NULL;
    filters->is_mixed = false;
}

void filters_finish(struct filters *filters)
{
    vec_finish(&filters->ranges);
}
