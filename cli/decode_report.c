#include "cli/decode_report.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/util.h"

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static void print_gaps(const struct hwcov_coverage *coverage)
{
    const struct {
        uint64_t count;
        const char *cause;
    } causes[] = {
        {coverage->overflows, "overflow"},
        {coverage->truncations, "lost bytes"},
        {coverage->damage, "damage or wrong code"},
        {coverage->missing_code, "missing code"},
    };
    uint64_t total = coverage->gaps;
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
static bool print_unvisited_files(const struct hwcov_trace_info *info)
{
    enum {
        MAX_NAMED = 20
    };
    size_t count = 0;
    for (size_t i = 0; i < info->missing_file_count; i++)
        if (!info->missing_files[i].visits && count++ < MAX_NAMED)
            fprintf(stderr, "%s%s", count == 1 ? "hwcov: mapped, but without code: " : ", ",
                    info->missing_files[i].path);
    if (count > MAX_NAMED)
        fprintf(stderr, " and %zu more", count - MAX_NAMED);
    if (count)
        fputc('\n', stderr);
    return count;
}

static void print_missing_code(const struct hwcov_coverage *coverage,
                               const struct hwcov_trace_info *info)
{
    bool named = false;
    for (size_t i = 0; i < info->missing_file_count; i++)
        if (info->missing_files[i].visits) {
            fprintf(stderr, "hwcov: no code for %s: %s (%" PRIu64 " visit%s)\n",
                    info->missing_files[i].path, info->missing_files[i].reason,
                    info->missing_files[i].visits, plural(info->missing_files[i].visits));
            named = true;
        }
    bool has_others = coverage->missing_code && print_unvisited_files(info);
    if ((named || has_others) && info->format == HWCOV_FORMAT_PERF)
        fputs("hwcov: give a folder that holds those files with --sysroot\n", stderr);
    if (!named && coverage->missing_code)
        fprintf(stderr, "hwcov: the first address without code is %#" PRIx64 "%s\n",
                info->first_missing_address,
                info->format == HWCOV_FORMAT_RECORDING
                    ? ""
                    : "; supply code with --image FILE@BASE or --pages PREFIX");
}

void decode_print_summary(const struct hwcov_coverage *coverage,
                          const struct hwcov_trace_info *info)
{
    uint64_t bytes = info->pt_size + info->etm_size, total = 0;
    size_t count = coverage->edge_count;
    for (size_t i = 0; i < count; i++)
        total += coverage->edges[i].count;
    fprintf(stderr, "hwcov: %" PRIu64 " byte%s of trace, %zu edge%s taken %" PRIu64 " time%s",
            bytes, plural(bytes), count, plural(count), total, plural(total));
    print_gaps(coverage);
    fputc('\n', stderr);
    print_missing_code(coverage, info);
}
