#include "solver/parts.h"

enum {
    MAX_DEPTH = 4 * PARTS_MAX,
    MAX_FLAG_DEPTH = 8,
};

struct splitter {
    const struct label_node *nodes;
    struct parts *parts;
    bool has_equality;
    unsigned depth;
};

static void split(struct splitter *splitter, label_id label, uint64_t value);

static bool split_both(struct splitter *splitter, label_id high, uint64_t high_value, label_id low,
                       uint64_t low_value)
{
    split(splitter, low, low_value);
    split(splitter, high, high_value);
    return true;
}

/* A digit that is added below the shifted number so far. */
static bool split_digit(struct splitter *splitter, label_id shifted, label_id digit, uint64_t value)
{
    const struct label_node *nodes = splitter->nodes, *shift = &nodes[shifted];
    if (shift->op != LABEL_SHIFT_LEFT || nodes[shift->second].op != LABEL_CONSTANT)
        return false;
    uint64_t count = nodes[shift->second].value;
    return count < 64 && nodes[digit].value >> count == 0 &&
           split_both(splitter, shift->first, value >> count, digit, value & label_mask(count));
}

/* Whether it can only be 0 or 1. */
static bool is_flag(const struct label_node *nodes, label_id label, unsigned depth)
{
    const struct label_node *node = &nodes[label];
    if (node->width == 1 || node->op == LABEL_CONSTANT)
        return node->value <= 1;
    if (depth == MAX_FLAG_DEPTH)
        return false;
    if (node->op == LABEL_AND)
        return is_flag(nodes, node->first, depth + 1) || is_flag(nodes, node->second, depth + 1);
    return (node->op == LABEL_ZERO_EXTEND || (node->op == LABEL_EXTRACT && !node->detail)) &&
           is_flag(nodes, node->first, depth + 1);
}

/* A flag may have been put into the low byte of a register that holds something else. */
static label_id lowest_part(const struct label_node *nodes, label_id label)
{
    while (nodes[label].op == LABEL_CONCAT)
        label = nodes[label].second;
    return label;
}

/* `a == b && c == d` without a branch. */
static bool split_flags(struct splitter *splitter, const struct label_node *node, uint64_t value)
{
    const struct label_node *nodes = splitter->nodes, *second = &nodes[node->second];
    bool flags[] = {is_flag(nodes, node->first, 0), is_flag(nodes, node->second, 0)};
    if (node->op == LABEL_EQUAL && second->op == LABEL_CONSTANT && flags[0] && flags[1]) {
        split(splitter, node->first, value == second->value);
        return true;
    }
    label_id first = lowest_part(nodes, node->first), other = lowest_part(nodes, node->second);
    return node->op == LABEL_AND && value == 1 && (flags[0] || flags[1]) &&
           is_flag(nodes, first, 0) && is_flag(nodes, other, 0) &&
           split_both(splitter, other, value, first, value);
}

static bool split_pair(struct splitter *splitter, const struct label_node *node, uint64_t value)
{
    const struct label_node *first = &splitter->nodes[node->first];
    const struct label_node *second = &splitter->nodes[node->second];
    if (split_flags(splitter, node, value))
        return true;
    if (node->op == LABEL_OR && !value)
        return split_both(splitter, node->second, value, node->first, value);
    if (node->op == LABEL_EQUAL && value) {
        splitter->has_equality = true;
        bool is_swapped = first->op == LABEL_CONSTANT;
        split(splitter, is_swapped ? node->second : node->first,
              (is_swapped ? first : second)->value);
        return true;
    }
    if (node->op == LABEL_XOR && second->op == LABEL_CONSTANT) {
        split(splitter, node->first, value ^ second->value);
        return true;
    }
    if (node->op == LABEL_CONCAT)
        return split_both(splitter, node->first, value >> second->width, node->second,
                          value & label_mask(second->width));
    return (node->op == LABEL_OR || node->op == LABEL_ADD) &&
           (split_digit(splitter, node->first, node->second, value) ||
            split_digit(splitter, node->second, node->first, value));
}

static bool split_node(struct splitter *splitter, const struct label_node *node, uint64_t value)
{
    const struct label_node *nodes = splitter->nodes;
    bool fits = value <= label_mask(nodes[node->first].width);
    switch (node->op) {
    case LABEL_ZERO_EXTEND:
    case LABEL_SIGN_EXTEND:
    case LABEL_EXTRACT:
        if (!fits || node->detail ||
            (node->op == LABEL_EXTRACT && nodes[node->first].value != node->value))
            return false;
        split(splitter, node->first, value);
        return true;
    case LABEL_SELECT:
        if (nodes[node->second].op != LABEL_CONSTANT || nodes[node->second].value != value)
            return false;
        split(splitter, node->first, 1);
        return true;
    default:
        return label_operand_count(node->op) == 2 && split_pair(splitter, node, value);
    }
}

static void split(struct splitter *splitter, label_id label, uint64_t value)
{
    const struct label_node *node = &splitter->nodes[label];
    struct parts *parts = splitter->parts;
    if (node->op == LABEL_CONSTANT || parts->count == PARTS_MAX)
        return;
    splitter->depth++;
    if (splitter->depth > MAX_DEPTH || !split_node(splitter, node, value))
        parts->items[parts->count++] = (struct demand){value, value, label};
    splitter->depth--;
}

bool parts_split(const struct formula *formula, struct parts *parts)
{
    struct splitter splitter = {formula->nodes.items, parts};
    parts->count = 0;
    split(&splitter, formula->demands.items[0].label, formula->demands.items[0].low);
    return splitter.has_equality && parts->count;
}
