#include "report/triage/spin.h"

int spin_remember(const struct edge_set *edges, struct table *counts)
{
    int result = 0;
    vec_each (edge, &edges->edges)
        result = result ?: table_set(counts, edge->from.address, edge->to.address, edge->count);
    return result;
}

static bool was_at_work(const struct frame *frame, const struct table *counts,
                        const struct edge_set *edges)
{
    struct range function = frame_function(frame);
    vec_each (edge, &edges->edges) {
        if (edge->from.module != frame->module || !range_holds(function, edge->from.offset))
            continue;
        const uint64_t *count = table_find(counts, edge->from.address, edge->to.address);
        if (count && *count != edge->count)
            return true;
    }
    return false;
}

size_t spin_find(const frame_list *stack, const struct table *counts, const struct edge_set *edges)
{
    for (size_t at = stack->count; at-- > 1;) {
        const struct frame *frame = &stack->items[at];
        if (frame->in_scope && (was_at_work(frame, counts, edges) || frame_loops_blindly(frame)))
            return at;
    }
    return 0;
}
