#include "translator/label_check.h"

#include <string.h>

#include "arch/labelling.h"

enum {
    LARGEST_BASE = 36
};

/* Of a node in `renamed`, until it has its place. */
#define NEEDED UINT32_MAX

static bool is_real(unsigned width)
{
    return width == 32 || width == 64;
}

static bool leaf_is_sound(const struct label_node *node, uint64_t input_size)
{
    switch (node->op) {
    case LABEL_INPUT:
        return node->width == 8 && node->detail < input_size;
    case LABEL_INPUT_SIZE:
        return node->width == 64;
    case LABEL_NUMBER:
        return (node->width == 64 || (node->width == 32 && node->third)) &&
               (uint64_t)node->detail + node->second <= input_size && node->third != 1 &&
               node->third <= LARGEST_BASE;
    default:
        return true;
    }
}

static bool widths_fit(const struct checked_trace *checked, const struct label_node *node,
                       const unsigned widths[3])
{
    unsigned own = node->width, first = widths[0], second = widths[1];
    switch (node->op) {
    case LABEL_EQUAL:
    case LABEL_BELOW:
    case LABEL_LESS:
        return own == 1 && first == second;
    case LABEL_EXTRACT:
        return (uint64_t)node->detail + own <= first;
    case LABEL_ZERO_EXTEND:
    case LABEL_SIGN_EXTEND:
        return first < own;
    case LABEL_CONCAT:
        return first + second == own;
    case LABEL_SELECT:
        return first == 1 && second == own && widths[2] == own;
    case LABEL_LOOKUP:
        return first == 64 && own % 8 == 0 &&
               (uint64_t)node->detail + node->third <= checked->tables.count;
    case LABEL_FLOAT_ROOT:
        return is_real(own) && first == own;
    case LABEL_FLOAT_EQUAL:
    case LABEL_FLOAT_LESS:
    case LABEL_FLOAT_UNORDERED:
        return own == 1 && is_real(first) && first == second;
    case LABEL_FLOAT_CONVERT:
        return is_real(own) && is_real(first);
    case LABEL_FLOAT_FROM_SIGNED:
        return is_real(own);
    case LABEL_FLOAT_TO_SIGNED:
        return is_real(first);
    default:
        return first == own && second == own && (node->op < LABEL_FLOAT_ADD || is_real(own));
    }
}

/* Gives the node's operands their new names. False if it is not sound. */
static bool adopt(const struct checked_trace *checked, label_id label, struct label_node *node,
                  uint64_t input_size)
{
    if (node->op >= LABEL_OP_COUNT || node->width < 1 || node->width > 64 ||
        node->value > label_mask(node->width))
        return false;
    label_id *operands[] = {&node->first, &node->second, &node->third};
    unsigned widths[COUNT_OF(operands)] = {0}, count = label_operand_count(node->op), depth = 0;
    for (unsigned i = 0; i < MIN(count, COUNT_OF(operands)); i++) {
        if (*operands[i] >= label || !(*operands[i] = checked->renamed.items[*operands[i]]))
            return false;
        widths[i] = checked->nodes.items[*operands[i]].width;
        depth = MAX(depth, checked->nodes.items[*operands[i]].depth + 1U);
    }
    node->depth = depth;
    return count ? depth <= LABEL_MAX_DEPTH && widths_fit(checked, node, widths)
                 : leaf_is_sound(node, input_size);
}

/* Gives how many there are. */
static size_t mark_needed(const struct label_store *store, struct checked_trace *checked)
{
    label_id *marks = checked->renamed.items;
    size_t count = 0;
    memset(marks, 0, checked->renamed.count * sizeof *marks);
    vec_each (event, &checked->events)
        if (event->label < checked->renamed.count)
            marks[event->label] = NEEDED;
    for (size_t label = checked->renamed.count - 1; label; label--) {
        if (!marks[label])
            continue;
        struct label_node node = store->nodes[label];
        const label_id operands[] = {node.first, node.second, node.third};
        for (unsigned i = 0; i < MIN(label_operand_count(node.op), COUNT_OF(operands)); i++)
            if (operands[i] < label)
                marks[operands[i]] = NEEDED;
        count++;
    }
    marks[0] = 0;
    return count;
}

static int take_nodes(const struct label_store *store, uint64_t input_size,
                      struct checked_trace *checked)
{
    size_t count = __atomic_load_n(&store->node_count, __ATOMIC_ACQUIRE);
    count = MAX(MIN(count, LABEL_NODE_CAPACITY), 1);
    int result = vec_reserve(&checked->renamed, count);
    if (result < 0)
        return result;
    checked->renamed.count = count;
    result = vec_reserve(&checked->nodes, mark_needed(store, checked) + 1);
    if (result < 0)
        return result;
    checked->nodes.items[0] = (struct label_node){0};
    checked->nodes.count = 1;
    for (label_id label = 1; label < count; label++) {
        label_id *name = &checked->renamed.items[label];
        if (!*name)
            continue;
        struct label_node node = store->nodes[label];
        *name = adopt(checked, label, &node, input_size) ? checked->nodes.count : 0;
        if (*name)
            checked->nodes.items[checked->nodes.count++] = node;
    }
    return 0;
}

static bool event_is_sound(const struct checked_trace *checked, const struct label_event *event)
{
    unsigned width = checked->nodes.items[event->label].width;
    if (!event->label || event->kind >= LABEL_EVENT_KIND_COUNT)
        return false;
    return event->kind == LABEL_EVENT_DIVISOR ||
           width == (event->kind == LABEL_EVENT_BRANCH ? 1 : 64);
}

/* Gives how many are dropped. */
static size_t rename_events(struct checked_trace *checked)
{
    size_t count = checked->events.count;
    checked->events.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct label_event event = checked->events.items[i];
        event.label =
            event.label < checked->renamed.count ? checked->renamed.items[event.label] : 0;
        if (event_is_sound(checked, &event))
            checked->events.items[checked->events.count++] = event;
    }
    return count - checked->events.count;
}

static int take_gaps(const struct label_store *store, struct checked_trace *checked)
{
    int result = 0;
    checked->gaps.count = 0;
    for (unsigned i = 0; result == 0 && i < LABEL_GAP_CAPACITY; i++)
        if (store->gaps[i] && labelling_mnemonic(i))
            result =
                vec_push(&checked->gaps, (struct label_gap){labelling_mnemonic(i), store->gaps[i]});
    return result;
}

int label_check(const struct label_store *store, uint64_t input_size, struct checked_trace *checked)
{
    /* A process that the run has left behind may still write, so each count is read once. */
    size_t event_count = __atomic_load_n(&store->event_count, __ATOMIC_ACQUIRE);
    size_t tables_size = __atomic_load_n(&store->tables_size, __ATOMIC_ACQUIRE);
    event_count = MIN(event_count, LABEL_EVENT_CAPACITY);
    tables_size = MIN(tables_size, LABEL_TABLES_CAPACITY);
    int result = vec_reserve(&checked->events, event_count + 1)
                     ?: vec_reserve(&checked->tables, tables_size + 1);
    if (result < 0)
        return result;
    memcpy(checked->events.items, store->events, event_count * sizeof *store->events);
    memcpy(checked->tables.items, store->tables, tables_size);
    checked->events.count = event_count;
    checked->tables.count = tables_size;
    result = take_nodes(store, input_size, checked) ?: take_gaps(store, checked);
    if (result < 0)
        return result;
    size_t dropped = rename_events(checked);
    checked->trace = (struct label_trace){
        .nodes = checked->nodes.items,
        .node_count = checked->nodes.count,
        .events = checked->events.items,
        .event_count = checked->events.count,
        .tables = checked->tables.items,
        .tables_size = tables_size,
        .gaps = checked->gaps.items,
        .gap_count = checked->gaps.count,
        .cut_events = store->cut_events + dropped,
        .cut_expressions = store->cut_expressions,
    };
    return 0;
}

void checked_trace_finish(struct checked_trace *checked)
{
    vec_finish(&checked->nodes);
    vec_finish(&checked->events);
    vec_finish(&checked->tables);
    vec_finish(&checked->gaps);
    vec_finish(&checked->renamed);
}
