#include "decoders/tally.h"

#include "base/error.h"

static bool is_counted_at(struct tally *tally, uint64_t address)
{
    const struct placement *placement = space_find(tally->space, address);
    if (!placement)
        tally->met_missing_code = true;
    return !tally->scoped || (placement && placement->in_scope);
}

static int add_edge(struct tally *tally, uint64_t from, uint64_t to, enum edge_kind kind,
                    enum isa isa)
{
    size_t id = MAX(tally->edges.count, TALLY_NO_EDGE + 1);
    if (vec_reserve(&tally->edges, id + 1) < 0 || vec_reserve(&tally->slots, id + 1) < 0 ||
        vec_reserve(&tally->counted, id + 1) < 0)
        return -ERROR_MEMORY;
    struct edge *edge = &tally->edges.items[id];
    *edge =
        (struct edge){edge_end_at(tally->space, from), edge_end_at(tally->space, to), 0, kind, isa};
    tally->slots.items[id] = tally->numbering ? edge_slot(edge, tally->numbering) : 0;
    tally->edges.count = tally->slots.count = id + 1;
    return (int)id;
}

int tally_find(struct tally *tally, uint64_t from, uint64_t to, enum edge_kind kind, enum isa isa)
{
    const uint64_t *known = table_find(&tally->ids, from, to);
    if (known)
        return (int)*known;
    int id = TALLY_NO_EDGE;
    if (is_counted_at(tally, from) && is_counted_at(tally, to))
        id = add_edge(tally, from, to, kind, isa);
    if (id < 0)
        return id;
    return table_set(&tally->ids, from, to, id) ?: id;
}

void tally_add(struct tally *tally, uint32_t id, uint64_t count)
{
    struct edge *edge = &tally->edges.items[id];
    if (!edge->count) {
        tally->counted.items[tally->counted.count++] = id;
        edge->count = 1;
    }
    edge->count += count;
}

void tally_take_back(struct tally *tally, uint32_t id)
{
    if (tally->edges.items[id].count > 1)
        tally->edges.items[id].count--;
}

int tally_collect(struct tally *tally, uint8_t *map, struct edge_set *edges)
{
    int result = 0;
    vec_each (id, &tally->counted) {
        struct edge *edge = &tally->edges.items[*id];
        edge->count--;
        if (map)
            map[tally->slots.items[*id]] += edge->count;
        if (edges && edge->count && result == 0)
            result = edge_set_add(edges, edge);
        edge->count = 0;
    }
    tally->counted.count = 0;
    return result;
}

void tally_clear(struct tally *tally)
{
    table_clear(&tally->ids);
    tally->edges.count = tally->slots.count = tally->counted.count = 0;
    tally->met_missing_code = false;
}

void tally_finish(struct tally *tally)
{
    table_finish(&tally->ids);
    vec_finish(&tally->edges);
    vec_finish(&tally->slots);
    vec_finish(&tally->counted);
}
