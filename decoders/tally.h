/* Counts the edges of one address space between collections. The scope rule and the slot of an
 * edge are worked out once, when it is first seen. */
#pragma once

#include "decoders/edges.h"

enum {
    TALLY_NO_EDGE = 0 /* the id of whatever is out of scope */
};

/* Fill in the first group and zero the rest. */
struct tally {
    const struct space *space;
    const struct numbering *numbering; /* or NULL */
    bool scoped;

    struct table ids;       /* by the two addresses */
    VEC(struct edge) edges; /* by id; the count is one too high for those in `counted` */
    VEC(uint32_t) slots;    /* by id */
    VEC(uint32_t) counted;  /* the ids that were counted since the last collection */
    bool met_missing_code;  /* so some answers may change if the space grows */
};

/* The edge's id, or an error. A conditional branch to the next instruction is EDGE_NOT_TAKEN. */
int tally_find(struct tally *tally, uint64_t from, uint64_t to, enum edge_kind kind, enum isa isa);
void tally_add(struct tally *tally, uint32_t id, uint64_t count);
/* Undoes one count, unless it has been collected. */
void tally_take_back(struct tally *tally, uint32_t id);

/* Moves the counts to `map` and `edges`; each may be NULL. */
int tally_collect(struct tally *tally, uint8_t *map, struct edge_set *edges);
/* Forgets all edges and counts. */
void tally_clear(struct tally *tally);
void tally_finish(struct tally *tally);
