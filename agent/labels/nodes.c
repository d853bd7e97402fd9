/* The table of expressions. Equal ones mostly share a node, by a cache that may forget. */
#include "agent/labels/internal.h"

enum {
    CACHE_SIZE = 1 << 14,
    KNOWN_CONSTANTS = 1 << 9,
    WRITE_AHEAD = 8, /* nodes */
};

/* The tag spares most misses a look at a node, which is seldom in the CPU's cache. */
static struct cached {
    uint32_t tag;
    label_id label;
} *cache;

/* Threads would tear its entries. */
static struct known_constant {
    uint64_t bits;
    uint32_t key;
    label_id label;
} *constants;

void nodes_init(struct thread *thread)
{
    cache = labels_reserve(thread, CACHE_SIZE * sizeof *cache);
    constants = labels_reserve(thread, KNOWN_CONSTANTS * sizeof *constants);
}

void nodes_count_cut(void)
{
    label_store->cut_expressions++;
}

/* A label from an earlier run is as good as any, if this run has given it to the same node. */
static bool is_node(label_id label, const struct label_node *wanted)
{
    const struct label_node *node = node_at(label);
    return label && label < label_store->node_count && node->value == wanted->value &&
           node->first == wanted->first && node->second == wanted->second &&
           node->third == wanted->third && node->detail == wanted->detail &&
           node->op == wanted->op && node->width == wanted->width;
}

static label_id add(const struct label_node *wanted)
{
    if (label_store->node_count >= LABEL_NODE_CAPACITY)
        return 0;
    label_id label = labels_claim(&label_store->node_count, 1);
    if (label >= LABEL_NODE_CAPACITY)
        return 0;
    __builtin_prefetch(node_at(label + WRITE_AHEAD), 1);
    label_store->nodes[label] = *wanted;
    return label;
}

struct value nodes_intern_at(const struct label_node *wanted, label_id *known)
{
    label_id label = *known;
    if (!is_node(label, wanted))
        *known = label = add(wanted);
    if (!label)
        nodes_count_cut();
    return (struct value){wanted->value, label, wanted->width};
}

struct value nodes_intern(const struct label_node *wanted)
{
    uint64_t form = (uint64_t)wanted->first << 40 ^ (uint64_t)wanted->second << 16 ^
                    wanted->op << 8 ^ wanted->width;
    uint64_t hash = hash_mix(hash_mix(wanted->value, (uint64_t)wanted->detail << 32), form);
    struct cached *cached = &cache[(hash + wanted->third) % CACHE_SIZE];
    uint32_t tag = (uint32_t)(hash >> 32) + label_generation;
    if (cached->tag != tag)
        *cached = (struct cached){tag};
    return nodes_intern_at(wanted, &cached->label);
}

/* Half of all operands are constants, and mostly small ones. */
static label_id constant_label(struct value constant)
{
    struct known_constant *known =
        &constants[(constant.bits + (constant.bits >> 9) + 37 * (uint64_t)constant.width) %
                   KNOWN_CONSTANTS];
    uint32_t key = label_generation << 8 | constant.width;
    if (known->bits == constant.bits && known->key == key && !agent.threaded)
        return known->label;
    struct label_node node = {constant.bits, .op = LABEL_CONSTANT, .width = constant.width};
    label_id label = nodes_intern(&node).label;
    *known = (struct known_constant){constant.bits, key, label};
    return label;
}

/* False if there is no room for it. */
static bool link_operand(struct label_node *node, struct value operand, label_id *link)
{
    if (!operand.width)
        return true;
    if (operand.label)
        node->depth = MAX(node->depth, node_at(operand.label)->depth);
    else
        operand.label = constant_label(operand);
    *link = operand.label;
    return operand.label;
}

struct value nodes_make(struct label_node node, struct value first, struct value second,
                        struct value third)
{
    struct value concrete = value_constant(node.value, node.width);
    node.value = concrete.bits;
    if (!(first.label | second.label | third.label) || !link_operand(&node, first, &node.first) ||
        !link_operand(&node, second, &node.second) || !link_operand(&node, third, &node.third))
        return concrete;
    if (node.depth++ < LABEL_MAX_DEPTH)
        return nodes_intern(&node);
    nodes_count_cut();
    return concrete;
}
