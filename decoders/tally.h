/* Counts the edges of one address space between collections. The scope rule and the slot of an
 * edge are worked out once, when it is first seen. */
#pragma once

#include "decoders/edges.h"

/* Told of each counted edge, in order. */
typedef int (*edge_observer)(void *context, const struct edge *edge);

enum {
    TALLY_NO_EDGE = 0 /* the id of whatever is out of scope */
};

/* Fill in the first group and zero the rest. */
struct tally {
    const struct space *space;
    const struct numbering *numbering; /* or NULL */
    bool scoped;
    edge_observer observer; /* or NULL */
    void *observer_context;

    struct table ids;       /* by the two addresses */
    VEC(struct edge) edges; /* by id, with the counts that are not yet collected */
    VEC(uint32_t) slots;    /* by id */
    VEC(uint32_t) counted;  /* the ids whose count is not zero */
    bool met_missing_code;  /* so some answers may change if the space grows */
};

/* Counts one execution. A conditional branch to the next instruction is EDGE_NOT_TAKEN.
 * Gives the edge's id, or an error. */
int tally_count(struct tally *tally, uint64_t from, uint64_t to, enum edge_kind kind);

static inline void tally_add(struct tally *tally, uint32_t id, uint64_t count)
{
    if (!tally->edges.items[id].count)
        tally->counted.items[tally->counted.count++] = id;
    tally->edges.items[id].count += count;
}

/* Moves the counts to `map` and `edges`; each may be NULL. */
int tally_collect(struct tally *tally, uint8_t *map, struct edge_set *edges);
/* Forgets all edges and counts. */
void tally_clear(struct tally *tally);
void tally_finish(struct tally *tally);
