/* The uncovered code that lies behind a place, across calls and modules.
 *
 * It is a search in a graph of uncovered code. A function that has run has a node for each
 * uncovered block. One that never ran is a single node, which keeps large programs fast, and takes
 * in the cases of its jump tables. A node's code is scanned when a search first meets it. */
#pragma once

#include "coverage/frontier/risk.h"

struct reach {
    uint32_t blocks, functions; /* that never ran */
    uint32_t changed;           /* of those blocks, since an old version */
    uint32_t sites;             /* the sum of `risks` */
    uint32_t risks[RISK_KIND_COUNT];
};

struct risk_site {
    const struct module_analysis *module;
    uint32_t offset;
    enum risk_kind kind;
};

struct reach_graph;

/* The code that a search has found. */
typedef VEC(uint32_t) reach_set;

/* Destroy `graph` whatever the result. */
int reach_graph_create(const struct analysis *analysis, struct reach_graph **graph);
void reach_graph_destroy(struct reach_graph *graph);

/* Also fills `nearest` with as many sites as there are, up to `room`. */
int reach_measure(struct reach_graph *graph, const struct module_analysis *module, uint64_t offset,
                  struct reach *reach, struct risk_site *nearest, size_t room);
/* The same for the cases that never ran of the switch that ends `block`. If there are any, sets the
 * offset of the first. */
int reach_measure_cases(struct reach_graph *graph, const struct module_analysis *module,
                        const struct block *block, uint32_t *first_case, struct reach *reach,
                        struct risk_site *nearest, size_t room);

/* Both are about the last search. The second gives the blocks of `set` that it has found too. */
int reach_keep(const struct reach_graph *graph, reach_set *set);
uint32_t reach_common_blocks(const struct reach_graph *graph, const reach_set *set);
