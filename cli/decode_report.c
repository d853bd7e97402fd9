#include "cli/decode_report.h"

#include <inttypes.h>

void decode_result_take_counts(struct decode_result *result, const struct pipeline *pipeline)
{
    for (size_t i = 0; i < COUNT_OF(result->packets); i++) {
        const struct packet_counts *counts = pipeline_packet_counts(pipeline, i);
        if (counts)
            result->packets[i] = *counts;
    }
}

static void print_counts(const struct packet_counts *counts, const uint64_t *earlier, FILE *stream)
{
    for (size_t i = 0; counts->names[i]; i++)
        fprintf(stream, " %s=%" PRIu64, counts->names[i],
                counts->counts[i] - (earlier ? earlier[i] : 0));
}

void decode_print_packets(const struct decode_result *result, FILE *stream)
{
    for (size_t i = 0; i < COUNT_OF(result->packets); i++) {
        const struct packet_counts *counts = &result->packets[i];
        if (!counts->names)
            continue;
        fprintf(stream, "bytes=%" PRIu64, counts->bytes);
        print_counts(counts, NULL, stream);
        fputc('\n', stream);
    }
}

void decode_print_piece(struct decode_result *result, const struct pipeline *pipeline,
                        const char *label, FILE *stream)
{
    fputs(label, stream);
    for (size_t i = 0; i < COUNT_OF(result->packets); i++) {
        const struct packet_counts *counts = pipeline_packet_counts(pipeline, i);
        if (counts)
            print_counts(counts, result->packets[i].counts, stream);
    }
    fputc('\n', stream);
    decode_result_take_counts(result, pipeline);
    result->has_pieces = true;
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void print_gaps(const struct trace_losses *losses)
{
    const struct {
        uint64_t count;
        const char *cause;
    } causes[] = {
        {losses->overflows, "overflow"},
        {losses->truncations, "lost bytes"},
        {losses->damage, "damage or wrong code"},
        {losses->missing_code, "missing code"},
    };
    uint64_t total = trace_losses_total(losses);
    if (!total)
        return;
    fprintf(stderr, ", %" PRIu64 " gap%s", total, plural(total));
    const char *separator = " (";
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (causes[i].count) {
            fprintf(stderr, "%s%s: %" PRIu64, separator, causes[i].cause, causes[i].count);
            separator = ", ";
        }
    fputc(')', stderr);
}

/* After a gap the flow may have gone anywhere, so these could hold edges too. */
static bool print_unvisited_files(const struct container *container)
{
    enum {
        MAX_NAMED = 20
    };
    size_t count = 0;
    vec_each (file, &container->missing)
        if (!file->visits && count++ < MAX_NAMED)
            fprintf(stderr, "%s%s", count == 1 ? "hwcov: mapped, but without code: " : ", ",
                    file->path);
    if (count > MAX_NAMED)
        fprintf(stderr, " and %zu more", count - MAX_NAMED);
    if (count)
        fputc('\n', stderr);
    return count;
}

static void print_missing_code(const struct decode_result *result,
                               const struct container *container)
{
    bool named = false;
    vec_each (file, &container->missing)
        if (file->visits) {
            fprintf(stderr, "hwcov: no code for %s: %s (%" PRIu64 " visit%s)\n", file->path,
                    file->reason, file->visits, plural(file->visits));
            named = true;
        }
    bool has_others = result->losses.missing_code && print_unvisited_files(container);
    if ((named || has_others) && container->options.format == CONTAINER_PERF)
        fputs("hwcov: give a folder that holds those files with --sysroot\n", stderr);
    if (!named && result->losses.missing_code)
        fprintf(stderr, "hwcov: the first address without code is %#" PRIx64 "%s\n",
                result->first_missing_address,
                container->options.format == CONTAINER_RECORDING
                    ? ""
                    : "; supply code with --image FILE@BASE or --pages PREFIX");
}

void decode_print_summary(const struct decode_result *result, const struct container *container)
{
    uint64_t bytes = 0, total = 0;
    for (size_t i = 0; i < COUNT_OF(result->packets); i++)
        bytes += result->packets[i].bytes;
    vec_each (edge, &result->edges.edges)
        total += edge->count;
    size_t count = result->edges.edges.count;
    fprintf(stderr, "hwcov: %" PRIu64 " byte%s of trace, %zu edge%s taken %" PRIu64 " time%s",
            bytes, plural(bytes), count, plural(count), total, plural(total));
    print_gaps(&result->losses);
    fputc('\n', stderr);
    print_missing_code(result, container);
    if (result->warm_passes && result->warm_nanoseconds) {
        double microseconds = (double)result->warm_nanoseconds / 1e3 / (double)result->warm_passes;
        fprintf(stderr, "hwcov: a warm pass takes %.1f microseconds, %.0f MB/s\n", microseconds,
                (double)bytes / microseconds);
    }
}
