#include "solver/path.h"

#include <string.h>

#include "base/error.h"
#include "base/table.h"

#define NO_EVENT UINT32_MAX

enum {
    MAX_WIDENINGS = 16
};

/* A mark is set if it equals a stamp of the present search, so that none has to be cleared. */
struct path_node {
    uint32_t first_user, user_count; /* in `users` */
    uint32_t first_event;            /* that pins its value */
    uint32_t searched;               /* its variables are listed */
    uint32_t varies;                 /* it depends on a listed variable */
    uint32_t needed;                 /* it is in the formula, as `copy` */
    label_id copy;
};

/* A byte that is read twice may have two nodes. The later becomes a use of the first. */
static int unify_variables(struct path *path)
{
    struct table first = {0};
    int result = 0;
    vec_each (node, &path->nodes) {
        if (!label_is_variable(node))
            continue;
        uint64_t *label = table_insert(&first, node->op << 8 | node->width, node->detail);
        if (!label) {
            result = -ERROR_MEMORY;
            break;
        }
        if (!*label)
            *label = node - path->nodes.items;
        else if (path->nodes.items[*label].value == node->value)
            *node = (struct label_node){node->value, *label, .op = LABEL_EXTRACT, node->width};
    }
    table_finish(&first);
    return result;
}

static int index_users(struct path *path)
{
    struct path_node *facts = path->facts.items;
    vec_each (node, &path->nodes)
        for (unsigned i = 0; i < label_operand_count(node->op); i++)
            facts[label_operand(node, i)].user_count++;
    size_t total = 0;
    vec_each (fact, &path->facts) {
        fact->first_user = total;
        total += fact->user_count;
        fact->user_count = 0;
    }
    int result = vec_reserve(&path->users, total);
    if (result < 0)
        return result;
    vec_each (node, &path->nodes)
        for (unsigned i = 0; i < label_operand_count(node->op); i++) {
            struct path_node *used = &facts[label_operand(node, i)];
            path->users.items[used->first_user + used->user_count++] = node - path->nodes.items;
        }
    return 0;
}

int path_load(struct path *path, const struct label_trace *trace)
{
    size_t count = trace->node_count;
    int result = vec_reserve(&path->nodes, count + 1) ?: vec_reserve(&path->facts, count + 1);
    if (result < 0)
        return result;
    for (size_t i = 0; i < count; i++) {
        path->nodes.items[i] = i ? trace->nodes[i] : (struct label_node){.width = 1};
        path->facts.items[i] = (struct path_node){.first_event = NO_EVENT};
    }
    path->nodes.count = path->facts.count = count;
    path->trace = *trace;
    path->trace.nodes = path->nodes.items;
    path->stamp = 0;
    for (size_t i = trace->event_count; i-- > 0;)
        if (trace->events[i].kind == LABEL_EVENT_BRANCH ||
            trace->events[i].kind == LABEL_EVENT_TARGET)
            path->facts.items[trace->events[i].label].first_event = i;
    return unify_variables(path) ?: index_users(path);
}

void path_finish(struct path *path)
{
    vec_finish(&path->nodes);
    vec_finish(&path->facts);
    vec_finish(&path->users);
    vec_finish(&path->variables);
    vec_finish(&path->work);
    vec_finish(&path->events);
}

static int visit(struct path *path, label_id label, uint32_t *mark, uint32_t stamp)
{
    if (*mark == stamp)
        return 0;
    *mark = stamp;
    return vec_push(&path->work, label);
}

/* Breadth first, so that a stored checksum comes before the bytes that it sums up. */
static int add_variables(struct path *path, label_id label, uint32_t stamp)
{
    struct path_node *facts = path->facts.items;
    path->work.count = 0;
    int result = visit(path, label, &facts[label].searched, stamp);
    for (size_t next = 0; next < MIN(path->work.count, (size_t)FORMULA_MAX_NODES / 2); next++) {
        if (result < 0 || path->variables.count == PATH_MAX_VARIABLES)
            break;
        const struct label_node *node = &path->nodes.items[path->work.items[next]];
        if (label_is_variable(node))
            result = vec_push(&path->variables, path->work.items[next]);
        for (unsigned i = 0; i < label_operand_count(node->op); i++) {
            label_id operand = label_operand(node, i);
            result = result ?: visit(path, operand, &facts[operand].searched, stamp);
        }
    }
    return result;
}

int path_find_variables(struct path *path, label_id label)
{
    path->variables.count = 0;
    return add_variables(path, label, ++path->stamp);
}

static int compare_numbers(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* Marks the nodes up to `last` that depend on the variables, and lists their events before
 * `event`. */
static int spread(struct path *path, size_t event, label_id last)
{
    struct path_node *facts = path->facts.items;
    uint32_t stamp = ++path->stamp;
    int result = 0;
    path->work.count = path->events.count = 0;
    vec_each (variable, &path->variables)
        result = result ?: visit(path, *variable, &facts[*variable].varies, stamp);
    while (result == 0 && path->work.count) {
        const struct path_node *fact = &facts[path->work.items[--path->work.count]];
        if (fact->first_event < event)
            result = vec_push(&path->events, fact->first_event);
        for (uint32_t i = 0; i < fact->user_count; i++) {
            label_id user = path->users.items[fact->first_user + i];
            if (user > last)
                break;
            result = result ?: visit(path, user, &facts[user].varies, stamp);
        }
    }
    vec_sort(&path->events, compare_numbers);
    if (path->events.count > PATH_MAX_DEMANDS) {
        memmove(path->events.items, path->events.items + path->events.count - PATH_MAX_DEMANDS,
                PATH_MAX_DEMANDS * sizeof(uint32_t));
        path->events.count = PATH_MAX_DEMANDS;
    }
    return result;
}

/* Leaves the last stamp on the nodes that vary. */
static int choose_variables(struct path *path, size_t event, label_id label, enum slice_kind kind)
{
    label_id last = label;
    for (size_t i = 0; i < event && kind != SLICE_ALONE; i++)
        last = MAX(last, path->trace.events[i].label);
    int result = path_find_variables(path, label);
    uint32_t searched = path->stamp;
    result = result ?: spread(path, kind == SLICE_ALONE ? 0 : event, last);
    for (int round = 0; result == 0 && kind == SLICE_WIDE && round < MAX_WIDENINGS; round++) {
        size_t known = path->variables.count;
        for (size_t i = path->events.count; i-- > 0;)
            result = result
                         ?: add_variables(path, path->trace.events[path->events.items[i]].label,
                                          searched);
        if (path->variables.count == known)
            break;
        result = result ?: spread(path, event, last);
    }
    return result;
}

/* Lists in `work` what the formula needs, in the order of the trace. */
static int list_needed(struct path *path, label_id label)
{
    struct path_node *facts = path->facts.items;
    path->work.count = 0;
    int result = visit(path, label, &facts[label].needed, path->stamp);
    vec_each (event, &path->events) {
        label_id pinned = path->trace.events[*event].label;
        result = result ?: visit(path, pinned, &facts[pinned].needed, path->stamp);
    }
    for (size_t next = 0; result == 0 && next < path->work.count && next < FORMULA_MAX_NODES;
         next++) {
        const struct label_node *node = &path->nodes.items[path->work.items[next]];
        if (facts[path->work.items[next]].varies != path->stamp)
            continue;
        for (unsigned i = 0; i < label_operand_count(node->op); i++) {
            label_id operand = label_operand(node, i);
            result = result ?: visit(path, operand, &facts[operand].needed, path->stamp);
        }
    }
    vec_sort(&path->work, compare_numbers);
    return result;
}

static int copy_node(struct path *path, label_id label, struct formula *formula)
{
    struct path_node *facts = path->facts.items;
    struct label_node node = path->nodes.items[label];
    if (facts[label].varies != path->stamp)
        node = (struct label_node){node.value, .op = LABEL_CONSTANT, node.width};
    label_id *operands[] = {&node.first, &node.second, &node.third};
    for (unsigned i = 0; i < label_operand_count(node.op) && i < COUNT_OF(operands); i++)
        *operands[i] = facts[*operands[i]].copy;
    int copy = formula_add(formula, node);
    facts[label].copy = MAX(copy, 0);
    return MIN(copy, 0);
}

static int add_demands(struct path *path, label_id label, struct formula *formula)
{
    const struct path_node *facts = path->facts.items;
    int result = vec_push(&formula->demands, (struct demand){0, UINT64_MAX, facts[label].copy});
    vec_each (event, &path->events) {
        label_id pinned = facts[path->trace.events[*event].label].copy;
        uint64_t value = formula->values.items[pinned];
        result = result ?: vec_push(&formula->demands, (struct demand){value, value, pinned});
    }
    vec_each (variable, &formula->variables) {
        const struct label_node *node = &formula->nodes.items[*variable];
        struct demand size = {1, MAX(node->value, (uint64_t)FORMULA_MAX_INPUT_SIZE), *variable};
        if (node->op == LABEL_INPUT_SIZE)
            result = result ?: vec_push(&formula->demands, size);
    }
    return result;
}

int path_slice(struct path *path, size_t event, label_id label, enum slice_kind kind,
               struct formula *formula)
{
    formula_clear(formula);
    formula->tables = path->trace.tables;
    formula->tables_size = path->trace.tables_size;
    int result = choose_variables(path, event, label, kind) ?: list_needed(path, label);
    if (result < 0 || path->work.count >= FORMULA_MAX_NODES)
        return result;
    vec_each (needed, &path->work)
        result = result ?: copy_node(path, *needed, formula);
    result = result ?: add_demands(path, label, formula);
    return result ?: 1;
}
