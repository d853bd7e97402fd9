#include "decoders/edges.h"

#include <inttypes.h>

#include "tests/support/support.h"

static int compare_edges(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;
    return COMPARE(a->from.address, b->from.address) ?: COMPARE(a->to.address, b->to.address);
}

const char *edges_as_text(const struct edge_set *edges)
{
    VEC(struct edge) sorted = {0};
    vec_each (edge, &edges->edges)
        cr_assert_eq(vec_push(&sorted, *edge), 0);
    vec_sort(&sorted, compare_edges);
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    vec_each (edge, &sorted) {
        if (edge + 1 < sorted.items + sorted.count && compare_edges(edge, edge + 1) == 0)
            edge[1].count += edge->count;
        else if (edge->count)
            fprintf(stream, "0x%" PRIx64 " 0x%" PRIx64 " %" PRIu64 "\n", edge->from.address,
                    edge->to.address, edge->count);
    }
    fclose(stream);
    const char *kept = format("%s", text);
    free(text);
    vec_finish(&sorted);
    return kept;
}
