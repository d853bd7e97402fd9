#include "decoders/flow_cache.h"

#include <string.h>

#include "base/error.h"

enum {
    MAX_IDLE_FLOWS = 16,
    DEFAULT_CACHE_LIMIT = 440000, /* with one more feed, still within 2^19 steps */
};

size_t flow_cache_limit(const struct pipeline_options *options)
{
    return options->cache_limit ?: DEFAULT_CACHE_LIMIT;
}

static bool same_format(const struct trace_format *a, const struct trace_format *b)
{
    if (a->protocol != b->protocol)
        return false;
    if (a->protocol == TRACE_PT)
        return true; /* its steps hold for any CPU and configuration */
    struct etm_format other = b->etm;
    other.trctraceidr = a->etm.trctraceidr; /* so that cores share a flow */
    return memcmp(&a->etm, &other, sizeof other) == 0;
}

static int evict(struct flow_cache *cache, size_t index)
{
    struct cached_flow *flow = cache->flows.items[index];
    int result = flow_collect(&flow->flow, NULL, &cache->spilled);
    flow_finish(&flow->flow);
    free(flow);
    cache->flows.items[index] = cache->flows.items[--cache->flows.count];
    return result;
}

static int make_room(struct flow_cache *cache)
{
    size_t idle = 0, oldest = 0;
    for (size_t i = 0; i < cache->flows.count; i++) {
        const struct cached_flow *flow = cache->flows.items[i];
        if (!flow->users && (!idle++ || flow->last_use < cache->flows.items[oldest]->last_use))
            oldest = i;
    }
    return idle < MAX_IDLE_FLOWS ? 0 : evict(cache, oldest);
}

static struct cached_flow *find(const struct flow_cache *cache, const struct trace_format *format,
                                const struct space *space)
{
    vec_each (flow, &cache->flows)
        if ((*flow)->flow.space == space && same_format(&(*flow)->format, format))
            return *flow;
    return NULL;
}

static struct cached_flow *add(struct flow_cache *cache, const struct trace_format *format,
                               const struct space *space, block_classifier classify)
{
    if (make_room(cache) < 0)
        return NULL;
    struct cached_flow *flow = calloc(1, sizeof *flow);
    if (!flow)
        return NULL;
    flow->format = *format;
    struct tally tally = {space, cache->options->numbering, cache->options->scoped};
    if (flow_init(&flow->flow, &tally, classify) == 0 && vec_push(&cache->flows, flow) == 0)
        return flow;
    flow_finish(&flow->flow);
    free(flow);
    return NULL;
}

int flow_cache_acquire(struct flow_cache *cache, const struct trace_format *format,
                       const struct space *space, block_classifier classify,
                       struct cached_flow **flow)
{
    struct cached_flow *found = find(cache, format, space) ?: add(cache, format, space, classify);
    if (!found)
        return fail_memory();
    found->users++;
    found->last_use = ++cache->clock;
    found->has_counts = true;
    *flow = found;
    return 0;
}

bool flow_cache_is_stale(const struct flow_cache *cache, struct cached_flow *flow)
{
    return flow_is_stale(&flow->flow, flow_cache_limit(cache->options));
}

int flow_cache_recycle(struct flow_cache *cache, struct cached_flow *flow)
{
    return flow_collect(&flow->flow, NULL, &cache->spilled) ?: flow_clear(&flow->flow);
}

int flow_cache_forget(struct flow_cache *cache, const struct space *space)
{
    int result = 0;
    for (size_t i = cache->flows.count; i-- > 0;) {
        if (cache->flows.items[i]->flow.space != space)
            continue;
        if (cache->flows.items[i]->users)
            return fail(ERROR_USAGE, "a space was forgotten while a stream is open in it");
        result = evict(cache, i) ?: result;
    }
    return result;
}

int flow_cache_collect(struct flow_cache *cache, uint8_t *map, struct edge_set *edges)
{
    int result = 0;
    vec_each (entry, &cache->flows) {
        struct cached_flow *flow = *entry;
        if (flow->has_counts)
            result = flow_collect(&flow->flow, map, edges) ?: result;
        flow->has_counts = flow->users > 0;
    }
    if (!cache->spilled.edges.count)
        return result;
    vec_each (edge, &cache->spilled.edges) {
        if (map)
            map[edge_slot(edge, cache->options->numbering)] += edge->count;
        if (edges && result == 0)
            result = edge_set_add(edges, edge);
    }
    edge_set_finish(&cache->spilled);
    return result;
}

void flow_cache_finish(struct flow_cache *cache)
{
    vec_each (flow, &cache->flows) {
        flow_finish(&(*flow)->flow);
        free(*flow);
    }
    vec_finish(&cache->flows);
    edge_set_finish(&cache->spilled);
}
