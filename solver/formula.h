/* A question for the solving methods: expressions over some *variables* of the input, and the
 * values that are demanded of them. A zeroed formula is empty. */
#pragma once

#include "base/util.h"
#include "base/vec.h"
#include "translator/label_trace.h"

enum {
    FORMULA_MAX_NODES = 50000,
    FORMULA_MAX_INPUT_SIZE = 1 << 20, /* afl-fuzz takes no larger input */
};

/* The value must lie from `low` to `high`, unsigned. */
struct demand {
    uint64_t low, high;
    label_id label;
    uint32_t unused;
};

enum solvability {
    OUTCOME_SOLVED,
    OUTCOME_IMPOSSIBLE,
    OUTCOME_UNKNOWN, /* the method found nothing, and proves nothing */
    OUTCOME_TIMED_OUT,
    OUTCOME_TOO_LARGE,
};

struct formula {
    VEC(struct label_node) nodes; /* as in a trace, with the values of its run */
    VEC(struct demand) demands;   /* the goal, then those that keep the run on its path */
    VEC(label_id) variables;
    VEC(uint64_t) values;  /* of each node, under the assignment that is being tried */
    const uint8_t *tables; /* borrowed */
    size_t tables_size;
};

void formula_clear(struct formula *formula);
void formula_finish(struct formula *formula);

/* Appends a node, and works out its value unless it has no operands. Gives its label or an error.
 */
int formula_add(struct formula *formula, struct label_node node);

/* Gives every node the value that it had in the run. */
void formula_reset(struct formula *formula);
/* Brings the values up to date with those of the variables. */
void formula_evaluate(struct formula *formula);
bool formula_meets(const struct formula *formula, const struct demand *demand);
/* Evaluates, and says whether every demand is met. */
bool formula_holds(struct formula *formula);

static inline bool label_is_variable(const struct label_node *node)
{
    return node->op == LABEL_INPUT || node->op == LABEL_INPUT_SIZE || node->op == LABEL_NUMBER;
}

static inline label_id label_operand(const struct label_node *node, unsigned index)
{
    const label_id operands[] = {node->first, node->second, node->third};
    return operands[index];
}
