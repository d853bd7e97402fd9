/* What each coverage mode adds to a branch. */
#include "base/error.h"
#include "translator/internal.h"

static enum coverage_mode coverage_of(const struct translation *translation)
{
    return translation->translator->config.coverage;
}

static const struct numbering *numbering_of(const struct translation *translation)
{
    return translation->translator->config.numbering;
}

static struct edge_end end_at(const struct translation *translation, uint64_t pc)
{
    const struct region *region = translation->unit.region;
    return (struct edge_end){pc, region->module, pc - region->base};
}

/* Gives its index. */
static int add_counter(struct translation *translation, struct edge edge)
{
    counter_list *counters = &translation->translator->counters;
    if (counters->count == COUNTER_CAPACITY)
        return fail(ERROR_LIMIT,
                    "more than %d edges are counted exactly; narrow the scope with --module",
                    COUNTER_CAPACITY);
    return vec_push(counters, edge) ?: (int)counters->count - 1;
}

static int count_exactly(struct translation *translation, struct edge edge)
{
    int index = add_counter(translation, edge);
    if (index < 0)
        return index;
    size_t offset = offsetof(struct lane, data) + sizeof(struct tallies) + index * sizeof(uint64_t);
    codegen_count(&translation->area->hot, offset, sizeof(uint64_t),
                  unit_needs_flags(&translation->unit, edge.to.address));
    return 0;
}

bool counting_covers(const struct translation *translation, uint64_t destination)
{
    const struct unit *unit = &translation->unit;
    return unit->in_scope && region_in_scope(unit->region, destination) &&
           (coverage_of(translation) != COVERAGE_PT || translation_is_traced(translation));
}

int counting_conditional(struct translation *translation, const struct op *op, bool taken)
{
    struct code_area *area = translation->area;
    uint64_t to = taken ? op->insn.target : op_next(op);
    struct edge edge = {end_at(translation, op->pc), end_at(translation, to), 0,
                        to == op_next(op) ? EDGE_NOT_TAKEN : EDGE_TAKEN};
    switch (coverage_of(translation)) {
    case COVERAGE_EXACT:
        return count_exactly(translation, edge);
    case COVERAGE_PT:
        codegen_outcome(&area->hot, &area->cold, taken, to);
        return 0;
    default:
        codegen_count(&area->hot,
                      offsetof(struct lane, data) + edge_slot(&edge, numbering_of(translation)), 1,
                      unit_needs_flags(&translation->unit, to));
        return 0;
    }
}

int counting_return(struct translation *translation, uint64_t pc)
{
    if (coverage_of(translation) != COVERAGE_EXACT ||
        !region_in_scope(translation->unit.region, pc))
        return 0;
    return count_exactly(translation, (struct edge){.to = end_at(translation, pc)});
}

uint32_t counting_landing_offset(const struct translation *translation, uint64_t pc)
{
    if (coverage_of(translation) != COVERAGE_MAP || !translation->unit.in_scope)
        return 0;
    struct edge_end to = end_at(translation, pc);
    const struct numbering *numbering = numbering_of(translation);
    return offsetof(struct lane, data) + numbering_layout(numbering)->hashed_start +
           numbering_target(numbering, to.module, to.offset);
}

/* A landing counts whatever arrives, so what is no edge is sent past the end of the map. */
static uint32_t site_of_no_edge(const struct translation *translation, uint32_t otherwise)
{
    const struct numbering_layout *layout = numbering_layout(numbering_of(translation));
    return coverage_of(translation) == COVERAGE_MAP ? layout->size - layout->hashed_start
                                                    : otherwise;
}

int counting_indirect_route(struct translation *translation, const struct op *op,
                            struct route *route)
{
    *route = (struct route){EXIT_INDIRECT, site_of_no_edge(translation, SITE_OUTSIDE),
                            !translation_is_traced(translation)};
    if (!translation->unit.in_scope)
        return 0;
    struct edge_end from = end_at(translation, op->pc);
    if (coverage_of(translation) == COVERAGE_MAP)
        route->site = numbering_source(numbering_of(translation), from.module, from.offset);
    if (coverage_of(translation) != COVERAGE_EXACT)
        return 0;
    int index = add_counter(translation, (struct edge){.from = from, .kind = EDGE_INDIRECT});
    route->site = index;
    return MIN(index, 0);
}

struct route counting_direct_route(const struct translation *translation, uint64_t destination,
                                   bool is_branch)
{
    const struct unit *unit = &translation->unit;
    bool traced = translation_is_traced(translation);
    bool leaves = traced && is_branch && !region_in_scope(unit->region, destination);
    return (struct route){leaves ? EXIT_LEAVE : EXIT_INDIRECT,
                          site_of_no_edge(translation, unit->in_scope ? SITE_DIRECT : SITE_OUTSIDE),
                          !traced};
}
