/* A pipeline's flows, one for each space and format, and the counts of those that are gone. */
#pragma once

#include "decoders/decoder.h"

struct cached_flow {
    struct flow flow;
    struct trace_format format;
    size_t users; /* open streams; a flow in use is never evicted */
    uint64_t last_use;
    bool has_counts;
};

/* Set `options`, and zero the rest. */
struct flow_cache {
    const struct pipeline_options *options;
    VEC(struct cached_flow *) flows;
    struct edge_set spilled;
    uint64_t clock;
};

size_t flow_cache_limit(const struct pipeline_options *options);
/* Finds or makes the flow, and adds a user. */
int flow_cache_acquire(struct flow_cache *cache, const struct trace_format *format,
                       const struct space *space, block_classifier classify,
                       struct cached_flow **flow);
bool flow_cache_is_stale(const struct flow_cache *cache, struct cached_flow *flow);
/* Empties the flow, and keeps its counts. */
int flow_cache_recycle(struct flow_cache *cache, struct cached_flow *flow);
int flow_cache_forget(struct flow_cache *cache, const struct space *space);
int flow_cache_collect(struct flow_cache *cache, uint8_t *map, struct edge_set *edges);
void flow_cache_finish(struct flow_cache *cache);
