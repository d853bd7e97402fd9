#include "decoders/flow.h"

#include "base/error.h"

int flow_count(struct flow *flow, uint64_t from, uint64_t to, enum edge_kind kind, enum isa isa)
{
    flow_observe(flow, from, to, kind);
    int id = tally_find(&flow->tally, from, to, kind, isa);
    if (id < 0 || id == TALLY_NO_EDGE)
        return id;
    tally_add(&flow->tally, id, 1);
    if (flow->step_edge_count < STEP_MAX_EDGES)
        flow->step_edges[flow->step_edge_count] = id;
    flow->step_edge_count++;
    return 0;
}

int flow_end_step(struct flow *flow, uint32_t state, uint64_t token, uint32_t next, uint32_t note)
{
    /* An observer must see every edge, which a remembered step would hide. */
    if (flow->step_edge_count > STEP_MAX_EDGES || flow->observer)
        return 0;
    struct step step = {.token = token, .state = state, .next = next, .note = note};
    if (!steps_add(&flow->steps, &step, steps_hash(state, token), flow->step_edges,
                   flow->step_edge_count, 0))
        return -ERROR_MEMORY;
    return 0;
}

int flow_init(struct flow *flow, const struct tally *tally, block_classifier classify)
{
    *flow = (struct flow){
        .space = tally->space,
        .blocks = {.space = tally->space, .classify = classify},
        .tally = {tally->space, tally->numbering, tally->scoped},
    };
    return flow_clear(flow);
}

void flow_finish(struct flow *flow)
{
    blocks_finish(&flow->blocks);
    steps_finish(&flow->steps);
    tally_finish(&flow->tally);
}

bool flow_is_stale(struct flow *flow, size_t limit)
{
    size_t generation = space_count(flow->space);
    if (generation != flow->generation &&
        (flow->blocks.met_missing_code || flow->tally.met_missing_code))
        return true;
    flow->generation = generation;
    return flow->steps.used > limit || flow->blocks.list.count > limit ||
           flow->tally.ids.count > limit;
}

int flow_collect(struct flow *flow, uint8_t *map, struct edge_set *edges)
{
    if (map && !edges)
        steps_flush_to_map(&flow->steps, &flow->tally, map);
    else
        steps_flush(&flow->steps, &flow->tally);
    return tally_collect(&flow->tally, map, edges);
}

int flow_clear(struct flow *flow)
{
    if (steps_clear(&flow->steps) < 0)
        return -ERROR_MEMORY;
    blocks_clear(&flow->blocks);
    tally_clear(&flow->tally);
    flow->generation = space_count(flow->space);
    return 0;
}
