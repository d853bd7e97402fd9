#include "lib/common.h"

#include <string.h>

#include "config.h"

_Static_assert((int)HWCOV_ERROR_USAGE == ERROR_USAGE && (int)HWCOV_ERROR_INTERNAL == ERROR_INTERNAL,
               "internal codes are returned as they are");
_Static_assert((int)HWCOV_LOG_DEBUG == LOG_LEVEL_DEBUG, "levels are passed on as they are");

enum {
    LARGEST_OPTIONS = 4096
};

static hwcov_log_function log_function;

const char *hwcov_version(void)
{
    return HWCOV_VERSION;
}

const char *hwcov_error_message(void)
{
    return error_message();
}

static void pass_message(void *context, enum log_level level, const char *message)
{
    log_function(context, (enum hwcov_log_level)level, message);
}

void hwcov_log_set(hwcov_log_function function, void *context)
{
    log_function = function;
    log_set_sink(function ? pass_message : NULL, context);
}

int options_copy(void *options, size_t size, const void *given)
{
    size_t given_size = given ? *(const size_t *)given : 0;
    if (given_size < sizeof(size_t) || given_size > LARGEST_OPTIONS)
        return fail(ERROR_USAGE, "set the first field of the options to their size");
    for (size_t i = size; i < given_size; i++)
        if (((const char *)given)[i])
            return fail(ERROR_UNSUPPORTED,
                        "an option is newer than libhwcov " HWCOV_VERSION "; upgrade it");
    memset(options, 0, size);
    memcpy(options, given, MIN(size, given_size));
    return 0;
}

const char *strings_keep(struct string_store *store, const char *text)
{
    if (!text || store->result)
        return NULL;
    char *copy = strdup(text);
    store->result = text_list_adopt(&store->strings, copy);
    return store->result ? NULL : copy;
}

void strings_keep_list(struct string_store *store, const char *const *list, text_list *copy)
{
    for (; list && store->result == 0; list++) {
        const char *kept = strings_keep(store, *list);
        store->result = store->result ?: vec_push(copy, kept);
        if (!*list) {
            copy->count -= store->result == 0;
            return;
        }
    }
}

static int compare_edges(const void *a, const void *b)
{
    const struct hwcov_edge *first = a, *second = b;
    return COMPARE(first->from, second->from) ?: COMPARE(first->to, second->to);
}

static const char *path_of(struct edge_end end)
{
    return end.module ? end.module->path : NULL;
}

int public_coverage_set(struct public_coverage *coverage, const uint8_t *map, size_t map_size,
                        const struct edge_set *edges, const struct trace_losses *losses)
{
    size_t count = edges ? edges->edges.count : 0;
    int result = vec_reserve(&coverage->edges, count);
    if (result < 0)
        return result;
    coverage->edges.count = count;
    for (size_t i = 0; i < count; i++) {
        const struct edge *edge = &edges->edges.items[i];
        coverage->edges.items[i] = (struct hwcov_edge){
            edge->from.address, edge->to.address,  edge->count,    path_of(edge->from),
            path_of(edge->to),  edge->from.offset, edge->to.offset};
    }
    vec_sort(&coverage->edges, compare_edges);
    coverage->view = (struct hwcov_coverage){map,
                                             map_size,
                                             coverage->edges.items,
                                             count,
                                             trace_losses_total(losses),
                                             losses->overflows,
                                             losses->truncations,
                                             losses->damage,
                                             losses->missing_code};
    return 0;
}
