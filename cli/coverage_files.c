/* The files of --edges and --map. */
#include <inttypes.h>

#include "base/file.h"
#include "cli/cli.h"

/* Two modules may have held the same addresses in turn; such edges share a line. */
static void print_edges(const struct hwcov_coverage *coverage, FILE *stream)
{
    uint64_t count = 0;
    for (size_t i = 0; i < coverage->edge_count; i++) {
        const struct hwcov_edge *edge = &coverage->edges[i];
        count += edge->count;
        if (i + 1 < coverage->edge_count && edge[1].from == edge->from && edge[1].to == edge->to)
            continue;
        if (count)
            fprintf(stream, "0x%" PRIx64 " 0x%" PRIx64 " %" PRIu64 "\n", edge->from, edge->to,
                    count);
        count = 0;
    }
}

int cli_write_coverage(const struct hwcov_coverage *coverage, const char *edges, const char *map)
{
    struct file_output output;
    int result = edges ? file_output_init(&output, edges) : 0;
    if (result == 0 && edges) {
        print_edges(coverage, output.stream);
        result = file_output_commit(&output);
    }
    return result == 0 && map ? file_write(map, coverage->map, coverage->map_size) : result;
}
