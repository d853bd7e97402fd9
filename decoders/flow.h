/* All that is known about control flow in one address space, for one trace format. It belongs to
 * the pipeline, lasts from run to run, and is shared by streams. A tuned decoder does this:
 *
 *     struct step *step = steps_find(&flow->steps, state, token);
 *     if (step) {
 *         steps_take(&flow->steps, step);
 *         state = step->next;
 *     } else {
 *         flow_begin_step(flow);
 *         ... walk flow->blocks, and call flow_count() at each decision ...
 *         flow_end_step(flow, state, token, next, 0);    unless the walk met something rare
 *     }
 *
 * A reference decoder needs only flow_count().
 *
 * The caches are emptied between feeds when they are full or the space has grown, so between
 * feeds a stream remembers addresses, never block ids. Feeds are at most FLOW_MAX_FEED bytes. */
#pragma once

#include "decoders/blocks.h"
#include "decoders/steps.h"

enum {
    FLOW_MAX_FEED = 64 << 10
};

/* Told of each branch in order, whatever the scope. */
typedef void (*branch_observer)(void *context, uint64_t from, uint64_t to, enum edge_kind kind);

struct flow {
    const struct space *space;
    branch_observer observer; /* or NULL */
    void *observer_context;
    struct blocks blocks;
    struct steps steps;
    struct tally tally;
    size_t generation; /* of the space, when the caches were last known to be true */
    /* The edges since flow_begin_step(); the count goes on past the array. */
    uint32_t step_edges[STEP_MAX_EDGES];
    size_t step_edge_count;
};

/* Counts one decision, if the scope allows. A conditional branch to the next instruction is
 * EDGE_NOT_TAKEN either way. */
int flow_count(struct flow *flow, uint64_t from, uint64_t to, enum edge_kind kind, enum isa isa);

/* For a branch that is not given to flow_count(): a return, or one that ends tracing. */
static inline void flow_observe(struct flow *flow, uint64_t from, uint64_t to, enum edge_kind kind)
{
    if (flow->observer)
        flow->observer(flow->observer_context, from, to, kind);
}

static inline void flow_begin_step(struct flow *flow)
{
    flow->step_edge_count = 0;
}

/* Remembers the edges counted since flow_begin_step() as a step. It may choose not to. */
int flow_end_step(struct flow *flow, uint32_t state, uint64_t token, uint32_t next, uint32_t note);

/* The rest is for the pipeline. Of `tally`, the first group of fields is read. */
int flow_init(struct flow *flow, const struct tally *tally, block_classifier classify);
void flow_finish(struct flow *flow);
/* Whether the caches hold more than `limit` entries, or what the space's growth made untrue. */
bool flow_is_stale(struct flow *flow, size_t limit);
/* Moves the counts to `map` and `edges`; each may be NULL. */
int flow_collect(struct flow *flow, uint8_t *map, struct edge_set *edges);
/* Empties the caches, with any counts not collected. */
int flow_clear(struct flow *flow);
