/* A labelled run, indexed so that the part which bears on one value can be cut out as a formula.
 * A zeroed path is empty. */
#pragma once

#include "solver/formula.h"

enum {
    PATH_MAX_VARIABLES = 512, /* of a slice. Those further from its value keep what they hold */
    PATH_MAX_DEMANDS = 1024,  /* the same; the latest are kept */
};

enum slice_kind {
    SLICE_NEAR,  /* the value's own variables may change, and earlier branches on them hold */
    SLICE_WIDE,  /* the other variables of those branches may change too, and so on */
    SLICE_ALONE, /* no earlier branch has to hold */
};

typedef VEC(label_id) label_list;

struct path_node;

struct path {
    struct label_trace trace; /* borrowed, but for the nodes */
    VEC(struct label_node) nodes;
    VEC(struct path_node) facts;
    label_list users;
    /* For the slice that is being cut. */
    label_list variables, work;
    VEC(uint32_t) events;
    uint32_t stamp;
};

/* `trace` must last as long as it is in use. */
int path_load(struct path *path, const struct label_trace *trace);
void path_finish(struct path *path);

/* Sets `path->variables` to those that `label` depends on, the nearest first. */
int path_find_variables(struct path *path, label_id label);
/* Fills `formula` for the value `label`, as it is just before event number `event`. The goal
 * demands nothing yet. Gives 1, or 0 if the slice has more than FORMULA_MAX_NODES. */
int path_slice(struct path *path, size_t event, label_id label, enum slice_kind kind,
               struct formula *formula);
