#include "coverage/profile/propagation.h"

#include "base/error.h"
#include "image/code.h"

#define NO_NODE UINT32_MAX

struct propagation_node {
    uint64_t count, stopped;
    uint64_t successor_offset;
    uint32_t offset, first_input;
    uint32_t successor; /* an index, once `is_linked` */
    uint32_t waiting;   /* active predecessors whose counts are not yet added */
    uint8_t size;
    bool is_linked, is_active;
};

void propagation_finish(struct propagation *propagation)
{
    vec_finish(&propagation->scope);
    table_finish(&propagation->index);
    vec_finish(&propagation->nodes);
    vec_finish(&propagation->active);
    vec_finish(&propagation->ready);
}

/* Gives NO_NODE for an offset that is out of scope, or holds no instruction. */
static int find_node(struct propagation *propagation, uint64_t offset, uint32_t *index)
{
    const uint64_t *known = table_find(&propagation->index, offset, 0);
    struct insn insn;
    *index = known ? *known : NO_NODE;
    if (known || !range_list_holds(&propagation->scope, offset) ||
        !code_decode(propagation->module, offset, &insn))
        return 0;
    bool jumps = insn.class == INSN_JUMP || insn.class == INSN_CALL;
    bool goes_on = insn.class == INSN_OTHER || insn.class == INSN_FAR;
    struct propagation_node node = {
        .successor_offset = jumps ? insn.target : offset + insn.size,
        .offset = offset,
        .first_input = PROFILE_NONE,
        .successor = NO_NODE,
        .size = insn.size,
        .is_linked = !jumps && !goes_on,
    };
    *index = propagation->nodes.count;
    return vec_push(&propagation->nodes, node) ?: table_set(&propagation->index, offset, 0, *index);
}

/* Activates a node, and all that it leads to. */
static int activate(struct propagation *propagation, uint32_t index)
{
    while (index != NO_NODE && !propagation->nodes.items[index].is_active) {
        uint32_t next = propagation->nodes.items[index].successor;
        int result = vec_push(&propagation->active, index);
        if (result == 0 && !propagation->nodes.items[index].is_linked)
            result =
                find_node(propagation, propagation->nodes.items[index].successor_offset, &next);
        if (result < 0)
            return result;
        struct propagation_node *node = &propagation->nodes.items[index];
        node->successor = next;
        node->is_linked = node->is_active = true;
        if (next != NO_NODE)
            propagation->nodes.items[next].waiting++;
        index = next;
    }
    return 0;
}

static int add_at(struct propagation *propagation, uint64_t offset, uint64_t entered,
                  uint64_t stopped)
{
    uint32_t index;
    int result = find_node(propagation, offset, &index) ?: activate(propagation, index);
    if (result == 0 && index != NO_NODE) {
        struct propagation_node *node = &propagation->nodes.items[index];
        node->count = count_add(node->count, entered);
        node->stopped = count_add(node->stopped, stopped);
    }
    return result;
}

int propagation_enter(struct propagation *propagation, uint64_t offset, uint64_t count)
{
    return add_at(propagation, offset, count, 0);
}

int propagation_stop(struct propagation *propagation, uint64_t offset, uint64_t count)
{
    return add_at(propagation, offset, 0, count);
}

/* A loop or recursion without a decision leaves no trace of its rounds. Each entry counts once. */
static void settle_cycle(struct propagation *propagation, struct propagation_node *first)
{
    uint64_t entries = 0;
    struct propagation_node *node = first;
    do {
        entries = count_add(entries, node->count);
        node = &propagation->nodes.items[node->successor];
    } while (node != first);
    do {
        node->count = entries;
        node->waiting = 0;
        node = &propagation->nodes.items[node->successor];
    } while (node != first);
}

/* Visits each node after all that lead to it. What is left over lies on cycles. */
static int propagate(struct propagation *propagation)
{
    if (vec_reserve(&propagation->ready, propagation->active.count) < 0)
        return -ERROR_MEMORY;
    vec_each (index, &propagation->active)
        if (!propagation->nodes.items[*index].waiting)
            propagation->ready.items[propagation->ready.count++] = *index;
    while (propagation->ready.count) {
        struct propagation_node *node =
            &propagation->nodes.items[propagation->ready.items[--propagation->ready.count]];
        node->count -= MIN(node->count, node->stopped);
        if (node->successor == NO_NODE)
            continue;
        struct propagation_node *next = &propagation->nodes.items[node->successor];
        next->count = count_add(next->count, node->count);
        if (--next->waiting == 0)
            propagation->ready.items[propagation->ready.count++] = node->successor;
    }
    vec_each (index, &propagation->active)
        if (propagation->nodes.items[*index].waiting)
            settle_cycle(propagation, &propagation->nodes.items[*index]);
    return 0;
}

static void deactivate(struct propagation *propagation)
{
    vec_each (index, &propagation->active) {
        struct propagation_node *node = &propagation->nodes.items[*index];
        node->count = node->stopped = 0;
        node->is_active = false;
    }
    propagation->active.count = 0;
}

int propagation_credit(struct propagation *propagation, uint32_t input)
{
    int result = propagate(propagation);
    vec_each (index, &propagation->active) {
        struct propagation_node *node = &propagation->nodes.items[*index];
        if (node->count)
            node->first_input = MIN(node->first_input, input);
    }
    deactivate(propagation);
    return result;
}

static int compare_spans(const void *left, const void *right)
{
    const struct profile_span *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

int propagation_to_spans(struct propagation *propagation, span_list *spans)
{
    span_list ran = {0};
    int result = propagate(propagation);
    vec_each (index, &propagation->active) {
        const struct propagation_node *node = &propagation->nodes.items[*index];
        struct profile_span span = {node->offset, node->offset + node->size, node->count,
                                    node->first_input};
        if (node->count)
            result = result ?: vec_push(&ran, span);
    }
    deactivate(propagation);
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
