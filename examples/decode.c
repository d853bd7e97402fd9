/* Prints the edges of a trace.
 *
 *     cc decode.c $(pkg-config --cflags --libs hwcov) -o decode
 *     ./decode perf.data
 *     ./decode trace.pt app@0x400000
 */
#include <hwcov.h>
#include <inttypes.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    if (argc < 2) {
        fprintf(stderr, "usage: %s TRACE [FILE@BASE]...\n", argv[0]);
        return 2;
    }
    struct hwcov_decoder_options options = {sizeof options, .trace = argv[1],
                                            .images = (const char *const *)argv + 2};
    struct hwcov_decoder *decoder = NULL;
    const struct hwcov_coverage *coverage;
    if (hwcov_decoder_create(&options, &decoder) < 0 ||
        hwcov_decoder_collect(decoder, &coverage) < 0) {
        fprintf(stderr, "%s\n", hwcov_error_message());
        hwcov_decoder_destroy(decoder);
        return 1;
    }
    for (size_t i = 0; i < coverage->edge_count; i++) {
        const struct hwcov_edge *edge = &coverage->edges[i];
        printf("0x%" PRIx64 " 0x%" PRIx64 " %" PRIu64 "\n", edge->from, edge->to, edge->count);
    }
    fprintf(stderr, "%zu edges, %" PRIu64 " gaps\n", coverage->edge_count, coverage->gaps);
    hwcov_decoder_destroy(decoder);
    return 0;
}
