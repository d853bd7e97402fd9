#include "triage/spin.h"

#include "forkserver/stack/runtimes.h"

enum {
    MIN_BUSY_GROWTH = 10000, /* more than a thread that only wakes now and then */
    BUSY_TENTHS = 3,         /* of the busiest edge; seldom the ratio of two in one loop */
};

int spin_remember(const struct edge_set *edges, struct table *counts)
{
    int result = 0;
    vec_each (edge, &edges->edges)
        result = result ?: table_set(counts, edge->from.address, edge->to.address, edge->count);
    return result;
}

static uint64_t growth(const struct table *counts, const struct edge *edge)
{
    const uint64_t *count = table_find(counts, edge->from.address, edge->to.address);
    return count ? MAX(*count, edge->count) - MIN(*count, edge->count) : 0;
}

static bool was_at_work(const struct frame *frame, const struct table *counts,
                        const struct edge_set *edges)
{
    struct range function = frame_function(frame);
    vec_each (edge, &edges->edges)
        if (edge->from.module == frame->module && range_holds(function, edge->from.offset) &&
            growth(counts, edge))
            return true;
    return false;
}

/* A garbage collector is busy whichever loop keeps it so. */
static uint64_t own_growth(const struct table *counts, const struct edge *edge)
{
    uint64_t grown = growth(counts, edge);
    struct frame from = {edge->from.address, edge->from.module, edge->from.offset};
    const char *symbol = grown ? frame_symbol(&from) : NULL;
    return symbol && runtimes_part_of(symbol) == RUNTIME_CLOSED ? 0 : grown;
}

/* Which of several busy edges is ahead depends on the moment, so the lowest stands for them all. */
static struct frame find_busy_code(const struct table *counts, const struct edge_set *edges)
{
    uint64_t most = 0;
    vec_each (edge, &edges->edges)
        most = MAX(most, own_growth(counts, edge));
    struct frame found = {0};
    vec_each (edge, &edges->edges)
        if (most >= MIN_BUSY_GROWTH && own_growth(counts, edge) >= most / 10 * BUSY_TENTHS &&
            edge->from.module && (!found.module || edge->from.offset < found.offset))
            found = (struct frame){edge->from.address, edge->from.module, edge->from.offset, true};
    return found;
}

struct frame spin_find(const frame_list *stack, const struct table *counts,
                       const struct edge_set *edges)
{
    for (size_t at = stack->count; at--;) {
        const struct frame *frame = &stack->items[at];
        if (frame->in_scope &&
            (was_at_work(frame, counts, edges) || (at && frame_loops_blindly(frame))))
            return *frame;
    }
    return find_busy_code(counts, edges);
}
