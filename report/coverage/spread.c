#include "report/coverage/spread.h"

#include "base/error.h"
#include "report/code.h"

#define NO_NODE UINT32_MAX

struct spread_node {
    uint64_t count, stopped;
    uint64_t successor_offset;
    uint32_t offset, first_input;
    uint32_t successor; /* an index, once `is_linked` */
    uint32_t waiting;   /* active predecessors whose counts are not yet added */
    uint8_t size;
    bool is_linked, is_active;
};

void spread_finish(struct spread *spread)
{
    vec_finish(&spread->scope);
    table_finish(&spread->index);
    vec_finish(&spread->nodes);
    vec_finish(&spread->active);
    vec_finish(&spread->ready);
}

/* Gives NO_NODE for an offset that is out of scope, or holds no instruction. */
static int find_node(struct spread *spread, uint64_t offset, uint32_t *index)
{
    const uint64_t *known = table_find(&spread->index, offset, 0);
    struct insn insn;
    *index = known ? *known : NO_NODE;
    if (known || !range_list_holds(&spread->scope, offset) ||
        !code_decode(spread->module, offset, &insn))
        return 0;
    bool jumps = insn.class == INSN_JUMP || insn.class == INSN_CALL;
    bool goes_on = insn.class == INSN_OTHER || insn.class == INSN_FAR;
    struct spread_node node = {
        .successor_offset = jumps ? insn.target : offset + insn.size,
        .offset = offset,
        .first_input = PROFILE_NONE,
        .successor = NO_NODE,
        .size = insn.size,
        .is_linked = !jumps && !goes_on,
    };
    *index = spread->nodes.count;
    return vec_push(&spread->nodes, node) ?: table_set(&spread->index, offset, 0, *index);
}

/* Activates a node, and all that it leads to. */
static int activate(struct spread *spread, uint32_t index)
{
    while (index != NO_NODE && !spread->nodes.items[index].is_active) {
        uint32_t next = spread->nodes.items[index].successor;
        int result = vec_push(&spread->active, index);
        if (result == 0 && !spread->nodes.items[index].is_linked)
            result = find_node(spread, spread->nodes.items[index].successor_offset, &next);
        if (result < 0)
            return result;
        struct spread_node *node = &spread->nodes.items[index];
        node->successor = next;
        node->is_linked = node->is_active = true;
        if (next != NO_NODE)
            spread->nodes.items[next].waiting++;
        index = next;
    }
    return 0;
}

static int add_at(struct spread *spread, uint64_t offset, uint64_t entered, uint64_t stopped)
{
    uint32_t index;
    int result = find_node(spread, offset, &index) ?: activate(spread, index);
    if (result == 0 && index != NO_NODE) {
        struct spread_node *node = &spread->nodes.items[index];
        node->count = count_add(node->count, entered);
        node->stopped = count_add(node->stopped, stopped);
    }
    return result;
}

int spread_enter(struct spread *spread, uint64_t offset, uint64_t count)
{
    return add_at(spread, offset, count, 0);
}

int spread_stop(struct spread *spread, uint64_t offset, uint64_t count)
{
    return add_at(spread, offset, 0, count);
}

/* A loop or recursion without a decision leaves no trace of its rounds. Each entry counts once. */
static void settle_cycle(struct spread *spread, struct spread_node *first)
{
    uint64_t entries = 0;
    struct spread_node *node = first;
    do {
        entries = count_add(entries, node->count);
        node = &spread->nodes.items[node->successor];
    } while (node != first);
    do {
        node->count = entries;
        node->waiting = 0;
        node = &spread->nodes.items[node->successor];
    } while (node != first);
}

/* Visits each node after all that lead to it. What is left over lies on cycles. */
static int propagate(struct spread *spread)
{
    if (vec_reserve(&spread->ready, spread->active.count) < 0)
        return -ERROR_MEMORY;
    vec_each (index, &spread->active)
        if (!spread->nodes.items[*index].waiting)
            spread->ready.items[spread->ready.count++] = *index;
    while (spread->ready.count) {
        struct spread_node *node = &spread->nodes.items[spread->ready.items[--spread->ready.count]];
        node->count -= MIN(node->count, node->stopped);
        if (node->successor == NO_NODE)
            continue;
        struct spread_node *next = &spread->nodes.items[node->successor];
        next->count = count_add(next->count, node->count);
        if (--next->waiting == 0)
            spread->ready.items[spread->ready.count++] = node->successor;
    }
    vec_each (index, &spread->active)
        if (spread->nodes.items[*index].waiting)
            settle_cycle(spread, &spread->nodes.items[*index]);
    return 0;
}

static void deactivate(struct spread *spread)
{
    vec_each (index, &spread->active) {
        struct spread_node *node = &spread->nodes.items[*index];
        node->count = node->stopped = 0;
        node->is_active = false;
    }
    spread->active.count = 0;
}

int spread_credit(struct spread *spread, uint32_t input)
{
    int result = propagate(spread);
    vec_each (index, &spread->active) {
        struct spread_node *node = &spread->nodes.items[*index];
        if (node->count)
            node->first_input = MIN(node->first_input, input);
    }
    deactivate(spread);
    return result;
}

static int compare_spans(const void *left, const void *right)
{
    const struct profile_span *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

int spread_to_spans(struct spread *spread, span_list *spans)
{
    span_list ran = {0};
    int result = propagate(spread);
    vec_each (index, &spread->active) {
        const struct spread_node *node = &spread->nodes.items[*index];
        struct profile_span span = {node->offset, node->offset + node->size, node->count,
                                    node->first_input};
        if (node->count)
            result = result ?: vec_push(&ran, span);
    }
    deactivate(spread);
    vec_sort(&ran, compare_spans);
    vec_each (span, &ran) {
        /* A jump may land inside an instruction, as when it skips a lock prefix. */
        if (span + 1 < ran.items + ran.count)
            span->end = MIN(span->end, span[1].start);
        result = result ?: span_list_append(spans, *span);
    }
    vec_finish(&ran);
    return result;
}
