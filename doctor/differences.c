#include "doctor/differences.h"

#include <stdio.h>
#include <string.h>

#include "image/symbols.h"

enum {
    SHOWN_EDGES = 5,
    SHOWN_BYTES = 100,
    SHOWN_BEFORE = 40, /* of a long line, before the first byte that differs */
    PLACE_SIZE = 256,
};

int differences_in_status(const int statuses[2], const char *const names[2], text_list *lines)
{
    int result = 0;
    for (int i = 0; result == 0 && statuses[0] != statuses[1] && i < 2; i++) {
        bool crashed = WIFSIGNALED(statuses[i]);
        result = text_list_adopt(
            lines, text_format("%s %s %d", names[i], crashed ? "dies of signal" : "exits with",
                               crashed ? WTERMSIG(statuses[i]) : WEXITSTATUS(statuses[i])));
    }
    return result;
}

static char *quote_line(const run_output *output, size_t start, size_t line, const char *name)
{
    if (start == output->count)
        return text_format("output line %zu, %s: (the output ends)", line, name);
    char text[SHOWN_BYTES * sizeof "\\x00"] = "";
    for (size_t i = start, size = 0; i < MIN(output->count, start + SHOWN_BYTES); i++) {
        uint8_t byte = output->items[i];
        if (byte == '\n')
            break;
        size += snprintf(text + size, sizeof text - size,
                         byte < ' ' || byte > '~' ? "\\x%02x" : "%c", byte);
    }
    return text_format("output line %zu, %s: %s", line, name, text);
}

int differences_in_output(const run_output *outputs[2], const char *const names[2],
                          text_list *lines)
{
    size_t common = MIN(outputs[0]->count, outputs[1]->count), at = 0, start = 0, line = 1;
    for (; at < common && outputs[0]->items[at] == outputs[1]->items[at]; at++) {
        if (outputs[0]->items[at] == '\n') {
            start = at + 1;
            line++;
        }
    }
    if (at == outputs[0]->count && at == outputs[1]->count)
        return 0;
    start = MAX(start, at - MIN(at, SHOWN_BEFORE));
    int result = 0;
    for (int i = 0; result == 0 && i < 2; i++)
        result = text_list_adopt(lines, quote_line(outputs[i], start, line, names[i]));
    return result;
}

/* Addresses differ from one runner to the next. */
static uint64_t key_of(const struct edge_end *end)
{
    return end->module ? end->module->identity + end->offset : 0;
}

static int count_edges(const struct edge_set *set, struct table *counts)
{
    vec_each (edge, &set->edges) {
        uint64_t *count = table_insert(counts, key_of(&edge->from), key_of(&edge->to));
        if (!count)
            return -ERROR_MEMORY;
        *count += edge->count;
    }
    return 0;
}

static uint64_t count_of(const struct table *counts, const struct edge *edge)
{
    const uint64_t *count = table_find(counts, key_of(&edge->from), key_of(&edge->to));
    return count ? *count : 0;
}

static char *describe_edge(const struct edge *edge, const struct table counts[2],
                           const char *const names[2])
{
    const struct module *module = edge->from.module;
    const struct symbol *symbol = module ? symbols_at(module, edge->from.offset) : NULL;
    char function[PLACE_SIZE] = "";
    if (symbol)
        snprintf(function, sizeof function, " in %s", symbol->name);
    return text_format("edge %s+%#lx%s, to %#lx: %lu times in %s, %lu in %s",
                       module ? module->name : "", edge->from.offset, function, edge->to.offset,
                       count_of(&counts[0], edge), names[0], count_of(&counts[1], edge), names[1]);
}

int differences_in_edges(const struct edge_set *edges[2], const char *const names[2],
                         text_list *lines)
{
    struct table counts[2] = {0};
    size_t found = 0;
    int result = count_edges(edges[0], &counts[0]);
    if (result == 0)
        result = count_edges(edges[1], &counts[1]);
    for (int i = 0; result == 0 && i < 2; i++) {
        vec_each (edge, &edges[i]->edges) {
            uint64_t first = count_of(&counts[0], edge);
            bool is_new = first != count_of(&counts[1], edge) && (i == 0 || !first);
            if (result == 0 && is_new && found++ < SHOWN_EDGES)
                result = text_list_adopt(lines, describe_edge(edge, counts, names));
        }
    }
    if (result == 0 && found > SHOWN_EDGES)
        result = text_list_adopt(lines, text_format("and %zu more edges", found - SHOWN_EDGES));
    table_finish(&counts[0]);
    table_finish(&counts[1]);
    return result;
}
