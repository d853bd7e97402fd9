#include "solver/formula.h"

void formula_clear(struct formula *formula)
{
    formula->nodes.count = formula->demands.count = 0;
    formula->variables.count = formula->values.count = 0;
}

void formula_finish(struct formula *formula)
{
    vec_finish(&formula->nodes);
    vec_finish(&formula->demands);
    vec_finish(&formula->variables);
    vec_finish(&formula->values);
}

static struct label_trace as_trace(const struct formula *formula)
{
    return (struct label_trace){formula->nodes.items, formula->nodes.count,
                                .tables = formula->tables, .tables_size = formula->tables_size};
}

static int append(struct formula *formula, struct label_node node)
{
    return vec_push(&formula->nodes, node) ?: vec_push(&formula->values, node.value);
}

int formula_add(struct formula *formula, struct label_node node)
{
    int result = formula->nodes.count ? 0 : append(formula, (struct label_node){.width = 1});
    if (result < 0)
        return result;
    label_id label = formula->nodes.count;
    struct label_trace trace = as_trace(formula);
    if (label_operand_count(node.op))
        node.value = label_evaluate(&trace, &node, formula->values.items);
    if (label_is_variable(&node))
        result = vec_push(&formula->variables, label);
    result = result ?: append(formula, node);
    return result ?: (int)label;
}

void formula_reset(struct formula *formula)
{
    for (size_t i = 0; i < formula->nodes.count; i++)
        formula->values.items[i] = formula->nodes.items[i].value;
}

void formula_evaluate(struct formula *formula)
{
    struct label_trace trace = as_trace(formula);
    uint64_t *values = formula->values.items;
    for (size_t i = 1; i < trace.node_count; i++)
        if (label_operand_count(trace.nodes[i].op))
            values[i] = label_evaluate(&trace, &trace.nodes[i], values);
}

bool formula_meets(const struct formula *formula, const struct demand *demand)
{
    uint64_t value = formula->values.items[demand->label];
    return value >= demand->low && value <= demand->high;
}

bool formula_holds(struct formula *formula)
{
    formula_evaluate(formula);
    vec_each (demand, &formula->demands)
        if (!formula_meets(formula, demand))
            return false;
    return true;
}
