/* Exact edge counts. */
#pragma once

#include <stdio.h>

#include "base/table.h"
#include "image/numbering.h"

enum edge_kind {
    EDGE_NOT_TAKEN, /* a conditional branch that went to the next instruction */
    EDGE_TAKEN,
    EDGE_INDIRECT,
    EDGE_RETURN, /* no edge: only pipeline_last_edges() gives these */
};

struct edge_end {
    uint64_t address;            /* at run time */
    const struct module *module; /* borrowed; NULL in a flat dump, or where there is no code */
    uint64_t offset;             /* in the module; without one, the address */
};

struct edge {
    struct edge_end from, to;
    uint64_t count;
    enum edge_kind kind;
    enum isa isa; /* of the branch; only decoders set it, as a flat dump does not tell */
};

/* A zeroed set is empty. Edges differ by their addresses and modules. */
struct edge_set {
    VEC(struct edge) edges;
    struct table index;
};

struct edge_end edge_end_at(const struct space *space, uint64_t address);
uint32_t edge_slot(const struct edge *edge, const struct numbering *numbering);

/* Adds the edge's count to that of its equal. */
int edge_set_add(struct edge_set *set, const struct edge *edge);
void edge_set_clear(struct edge_set *set);
void edge_set_finish(struct edge_set *set);
