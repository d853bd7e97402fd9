/* A branch's condition, in the terms of a verdict. */
#include <inttypes.h>
#include <string.h>

#include "solver/state.h"

enum {
    MAX_SHOWN_BYTES = 24
};

static int compare_starts(const void *left, const void *right)
{
    return COMPARE(((const struct range *)left)->start, ((const struct range *)right)->start);
}

static void add_range(struct verdict *verdict, struct range bytes)
{
    struct range *last = verdict->range_count ? &verdict->bytes[verdict->range_count - 1] : NULL;
    if (last && bytes.start <= last->end)
        last->end = MAX(last->end, bytes.end);
    else if (verdict->range_count < VERDICT_MAX_RANGES)
        verdict->bytes[verdict->range_count++] = bytes;
    else
        verdict->has_more_bytes = true;
}

static int describe_bytes(struct path *path, label_id label, struct verdict *verdict)
{
    int result = path_find_variables(path, label);
    struct range ranges[PATH_MAX_VARIABLES];
    size_t count = 0;
    vec_each (variable, &path->variables) {
        const struct label_node *node = &path->nodes.items[*variable];
        uint64_t size = node->op == LABEL_NUMBER ? MAX(node->second, 1U) : 1;
        if (node->op == LABEL_INPUT_SIZE)
            verdict->has_size = true;
        else
            ranges[count++] = (struct range){node->detail, node->detail + size};
    }
    qsort(ranges, count, sizeof *ranges, compare_starts);
    for (size_t i = 0; i < count; i++)
        add_range(verdict, ranges[i]);
    verdict->has_more_bytes |= path->variables.count == PATH_MAX_VARIABLES;
    return result;
}

static void write_value(char *text, const char *relation, enum label_op op,
                        const struct label_node *operand)
{
    if (op >= LABEL_FLOAT_EQUAL)
        snprintf(text, VERDICT_TEXT_SIZE, "%s%.17g", relation,
                 label_to_real(operand->value, operand->width));
    else if (op == LABEL_LESS)
        snprintf(text, VERDICT_TEXT_SIZE, "%s%" PRId64, relation,
                 label_signed(operand->value, operand->width));
    else
        snprintf(text, VERDICT_TEXT_SIZE, "%s0x%" PRIx64, relation, operand->value);
}

/* False unless the condition compares two values, and neither is a routine's verdict on a string.
 */
static bool describe_comparison(const struct label_node *nodes, label_id label,
                                struct verdict *verdict)
{
    const struct label_node *node = &nodes[label];
    while (node->op == LABEL_XOR && nodes[node->second].op == LABEL_CONSTANT)
        node = &nodes[node->first];
    bool is_equality = node->op == LABEL_EQUAL || node->op == LABEL_FLOAT_EQUAL;
    if (!is_equality && node->op != LABEL_BELOW && node->op != LABEL_LESS &&
        node->op != LABEL_FLOAT_LESS)
        return false;
    bool is_swapped = nodes[node->first].op == LABEL_CONSTANT;
    const struct label_node *seen = &nodes[is_swapped ? node->second : node->first];
    /* By whether the operands are swapped, and whether the comparison holds now. */
    static const char *const orders[2][2] = {{"below ", "at least "}, {"above ", "at most "}};
    const char *equality = node->value ? "not " : "";
    write_value(verdict->seen, "", node->op, seen);
    write_value(verdict->wanted, is_equality ? equality : orders[is_swapped][node->value], node->op,
                &nodes[is_swapped ? node->first : node->second]);
    return seen->op != LABEL_SELECT;
}

static void write_string(char *text, const byte_list *bytes, struct range shown)
{
    size_t end = MIN(MIN(shown.end, shown.start + MAX_SHOWN_BYTES), bytes->count);
    *text++ = '"';
    for (size_t i = shown.start; i < end; i++) {
        uint8_t byte = bytes->items[i];
        bool is_plain = byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
        text += snprintf(text, sizeof "\\xff", is_plain ? "%c" : "\\x%02x", byte);
    }
    snprintf(text, sizeof "\"...", shown.end > end ? "\"..." : "\"");
}

int describe_branch(struct solver *solver, size_t event, bool is_solved, struct verdict *verdict)
{
    struct edge_end site = input_site(solver, event);
    label_id label = event_at(solver, event)->label;
    *verdict = (struct verdict){site.module->identity, site.offset, VERDICT_UNTRIED};
    int result = describe_bytes(&solver->path, label, verdict);
    if (!describe_comparison(solver->path.nodes.items, label, verdict) && verdict->range_count) {
        write_string(verdict->seen, &solver->input, verdict->bytes[0]);
        *verdict->wanted = '\0';
        if (event_at(solver, event)->kind == LABEL_EVENT_TARGET)
            strcpy(verdict->wanted, "another case");
        else if (is_solved)
            write_string(verdict->wanted, &solver->answer, verdict->bytes[0]);
    }
    return result ?: table_set(&solver->modules, verdict->module, 0, (uintptr_t)site.module);
}

static int note_labelled(struct solver *solver, size_t event)
{
    struct edge_end site = input_site(solver, event);
    if (!site.module || event_at(solver, event)->kind > LABEL_EVENT_TARGET)
        return 0;
    const struct verdict *known =
        verdicts_find(&solver->verdicts, site.module->identity, site.offset);
    if (known && known->kind != VERDICT_SETTING)
        return 0;
    struct verdict verdict;
    return describe_branch(solver, event, false, &verdict)
               ?: verdicts_add(&solver->verdicts, &verdict);
}

int describe_path(struct solver *solver)
{
    int result = 0;
    for (size_t event = 0; event < solver->path.trace.event_count; event++)
        result = result ?: note_labelled(solver, event);
    vec_each (edge, &solver->edges.edges)
        if (result == 0 && edge->from.module && !solver->is_cut)
            result = verdicts_add(&solver->verdicts, &(struct verdict){edge->from.module->identity,
                                                                       edge->from.offset});
    return result;
}
