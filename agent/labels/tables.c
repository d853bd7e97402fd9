/* Loads by a labelled index. The table is the memory that the index can reach, as far as the form
 * of its expression tells. A switch bounds its index by a branch, so there it is a fixed window. */
#include "agent/labels/internal.h"

enum {
    LARGEST_TABLE = 4096,
    WINDOW = 2048,
    SMALLEST_PAGE = 4096,
    REACH_DEPTH = 6,
    KNOWN_TABLES = 1 << 10,
};

/* The values from `low` to `low + span`, modulo the width. */
struct reach {
    uint64_t low, span;
};

static struct known_table {
    uint32_t generation, offset, size;
} *known_tables;

void tables_init(struct thread *thread)
{
    known_tables = labels_reserve(thread, KNOWN_TABLES * sizeof *known_tables);
}

static struct reach reach_of(label_id label, unsigned depth);

/* Without wrapping, when `bias` is added. */
static struct reach plain_reach(label_id label, unsigned depth, uint64_t bias)
{
    uint64_t mask = label_mask(node_at(label)->width);
    struct reach reach = reach_of(label, depth);
    reach.low = (reach.low + bias) & mask;
    return reach.span > mask - reach.low ? (struct reach){0, mask} : reach;
}

static uint64_t highest(label_id label, unsigned depth)
{
    struct reach reach = plain_reach(label, depth, 0);
    return reach.low + reach.span;
}

static struct reach scale(struct reach reach, uint64_t factor)
{
    if (__builtin_mul_overflow(reach.span, factor, &reach.span))
        return (struct reach){0, UINT64_MAX};
    return (struct reach){reach.low * factor, reach.span};
}

static struct reach reach_of_pair(const struct label_node *node, unsigned depth)
{
    if (node->op == LABEL_ADD || node->op == LABEL_SUBTRACT) {
        struct reach a = reach_of(node->first, depth), b = reach_of(node->second, depth);
        uint64_t low = node->op == LABEL_ADD ? a.low + b.low : a.low - b.low - b.span;
        return (struct reach){low, a.span + MIN(b.span, UINT64_MAX - a.span)};
    }
    uint64_t a = highest(node->first, depth), b = highest(node->second, depth);
    if (node->op == LABEL_AND)
        return (struct reach){0, MIN(a, b)};
    return (struct reach){0, UINT64_MAX >> __builtin_clzll(a | b | 1)};
}

static struct reach reach_with_constant(const struct label_node *node, unsigned depth)
{
    const struct reach any = {0, UINT64_MAX};
    struct value constant = value_of(node->second);
    uint64_t top = UINT64_C(1) << (node->width - 1), count = constant.bits % 64;
    if (constant.label || !constant.bits)
        return any;
    switch (node->op) {
    case LABEL_MULTIPLY:
        return scale(reach_of(node->first, depth), constant.bits);
    case LABEL_SHIFT_LEFT:
        return scale(reach_of(node->first, depth), UINT64_C(1) << count);
    case LABEL_SHIFT_RIGHT:
        return (struct reach){0, highest(node->first, depth) >> count};
    case LABEL_SHIFT_RIGHT_SIGNED: {
        struct reach biased = plain_reach(node->first, depth, top);
        uint64_t low = biased.low >> count, high = (biased.low + biased.span) >> count;
        return (struct reach){low - (top >> count), high - low};
    }
    case LABEL_DIVIDE:
        return (struct reach){0, highest(node->first, depth) / constant.bits};
    case LABEL_REMAINDER:
        return (struct reach){0, constant.bits - 1};
    default:
        return any;
    }
}

static struct reach reach_unmasked(const struct label_node *node, unsigned depth)
{
    switch (node->op) {
    case LABEL_ZERO_EXTEND:
        return plain_reach(node->first, depth, 0);
    case LABEL_SIGN_EXTEND: {
        uint64_t top = UINT64_C(1) << (node_at(node->first)->width - 1);
        struct reach biased = plain_reach(node->first, depth, top);
        return (struct reach){biased.low - top, biased.span};
    }
    case LABEL_EXTRACT:
        return node->detail ? (struct reach){0, highest(node->first, depth) >> node->detail}
                            : reach_of(node->first, depth);
    case LABEL_SELECT: {
        uint64_t then = highest(node->second, depth), otherwise = highest(node->third, depth);
        return (struct reach){0, MAX(then, otherwise)};
    }
    case LABEL_ADD:
    case LABEL_SUBTRACT:
    case LABEL_AND:
    case LABEL_OR:
    case LABEL_XOR:
        return reach_of_pair(node, depth);
    default:
        if (node->op >= LABEL_MULTIPLY && node->op <= LABEL_SHIFT_RIGHT_SIGNED)
            return reach_with_constant(node, depth);
        return (struct reach){0, UINT64_MAX};
    }
}

static struct reach reach_of(label_id label, unsigned depth)
{
    const struct label_node *node = node_at(label);
    struct reach any = {0, label_mask(node->width)};
    if (node->op == LABEL_CONSTANT)
        return (struct reach){node->value, 0};
    struct reach reach = depth ? reach_unmasked(node, depth - 1) : any;
    return reach.span < any.span ? (struct reach){reach.low & any.span, reach.span} : any;
}

static bool is_same_bytes(const uint8_t *a, const uint8_t *b, size_t size)
{
    size_t at = 0;
    for (; at + sizeof(uint64_t) <= size; at += sizeof(uint64_t))
        if (*(const uint64_t *)(a + at) != *(const uint64_t *)(b + at))
            return false;
    for (; at < size; at++)
        if (a[at] != b[at])
            return false;
    return true;
}

/* Gives the offset of a copy among the trace's tables, or -1. `key` tells where to look for it. */
static int64_t keep(const uint8_t *table, uint32_t size, uint64_t key)
{
    struct known_table *slot = &known_tables[hash_mix(key, size) % KNOWN_TABLES], known = *slot;
    if (known.generation == label_generation && known.size == size &&
        is_same_bytes(label_store->tables + known.offset, table, size))
        return known.offset;
    const uint32_t limit = LABEL_TABLES_CAPACITY - LARGEST_TABLE;
    if (label_store->tables_size > limit)
        return -1;
    uint32_t offset = labels_claim(&label_store->tables_size, ALIGN_UP(size, sizeof(uint64_t)));
    if (offset > limit)
        return -1;
    memcpy(label_store->tables + offset, table, size);
    *slot = (struct known_table){label_generation, offset, size};
    return offset;
}

static struct value index_table(const uint8_t *table, size_t table_size, uint64_t key,
                                struct value offset, unsigned size)
{
    struct label_node node = {.third = table_size, .op = LABEL_LOOKUP, .width = 8 * size};
    for (unsigned i = 0; offset.bits <= table_size - size && i < size; i++)
        node.value |= (uint64_t)table[offset.bits + i] << 8 * i;
    int64_t kept = offset.label ? keep(table, table_size, key) : 0;
    if (kept < 0) {
        nodes_count_cut();
        return value_constant(node.value, node.width);
    }
    node.detail = kept;
    return nodes_make(node, offset, (struct value){0}, (struct value){0});
}

struct value tables_index(const uint8_t *table, size_t table_size, struct value offset,
                          unsigned size)
{
    return index_table(table, table_size, table[0] | table[table_size - 1] << 8, offset, size);
}

/* Empty if there is no telling. */
static struct range find_table(struct value address, unsigned size)
{
    struct reach reach = reach_of(address.label, REACH_DEPTH);
    if (reach.span <= LARGEST_TABLE - size)
        return (struct range){reach.low, reach.low + reach.span + size};
    const struct label_node *sum = node_at(address.label);
    if (sum->op == LABEL_ZERO_EXTEND)
        sum = node_at(sum->first);
    struct value start = sum->op == LABEL_ADD ? value_of(sum->second) : address;
    if (start.label || address.bits - start.bits > LARGEST_TABLE - size)
        return (struct range){0};
    bool is_near = address.bits - start.bits <= WINDOW - size;
    return (struct range){start.bits, start.bits + (is_near ? WINDOW : LARGEST_TABLE)};
}

struct value tables_look_up(struct value address, unsigned size)
{
    _Alignas(uint64_t) uint8_t bytes[LARGEST_TABLE];
    struct range table = find_table(address, size);
    if (!range_holds(table, address.bits))
        return value_constant(0, 8 * size);
    if (!machine_copy(bytes, (void *)table.start, table.end - table.start)) {
        table.start = MAX(table.start, ALIGN_DOWN(address.bits, SMALLEST_PAGE));
        table.end = MIN(table.end, ALIGN_UP(address.bits + size, SMALLEST_PAGE));
        if (!machine_copy(bytes, (void *)table.start, table.end - table.start))
            return value_constant(0, 8 * size);
    }
    return index_table(bytes, table.end - table.start, table.start,
                       value_with(LABEL_SUBTRACT, address, table.start), size);
}
