#include "decoders/edges.h"

#include "base/error.h"

struct edge_end edge_end_at(const struct space *space, uint64_t address)
{
    const struct placement *placement = space_find(space, address);
    if (!placement || !placement->module)
        return (struct edge_end){address, NULL, address};
    return (struct edge_end){address, placement->module, address - placement->base};
}

uint32_t edge_slot(const struct edge *edge, const struct numbering *numbering)
{
    if (edge->kind != EDGE_INDIRECT)
        return numbering_conditional(numbering, edge->from.module, edge->from.offset,
                                     edge->kind == EDGE_TAKEN);
    return numbering_hashed(numbering,
                            numbering_source(numbering, edge->from.module, edge->from.offset) +
                                numbering_target(numbering, edge->to.module, edge->to.offset));
}

static bool is_same_end(const struct edge_end *a, const struct edge_end *b)
{
    return a->address == b->address && a->module == b->module && a->offset == b->offset;
}

int edge_set_add(struct edge_set *set, const struct edge *edge)
{
    if (vec_reserve(&set->edges, set->edges.count + 1) < 0)
        return -ERROR_MEMORY;
    /* Where two modules have held one address, the later edge moves on to another key. */
    for (uint64_t key = edge->to.address;; key += 0x9e3779b97f4a7c15ULL) {
        uint64_t *position = table_insert(&set->index, edge->from.address, key);
        if (!position)
            return -ERROR_MEMORY;
        if (!*position) {
            set->edges.items[set->edges.count++] = *edge;
            *position = set->edges.count;
            return 0;
        }
        struct edge *known = &set->edges.items[*position - 1];
        if (is_same_end(&known->from, &edge->from) && is_same_end(&known->to, &edge->to)) {
            known->count += edge->count;
            return 0;
        }
    }
}

void edge_set_clear(struct edge_set *set)
{
    set->edges.count = 0;
    table_clear(&set->index);
}

void edge_set_finish(struct edge_set *set)
{
    vec_finish(&set->edges);
    table_finish(&set->index);
}
