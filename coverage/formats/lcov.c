/* The tracefile of geninfo(1).
 *
 * lcov 2 demands that functions, lines and branches agree, which in optimized code they may not. So
 * in this file alone:
 *
 * - if a line ran but none of its branch instructions did, its branches are left out;
 * - if a line did not run but a branch that was moved out of it did, its branches are "-";
 * - a function that was not called, though lines between it and the next one ran, is listed on the
 *   first line of a neighbour that was called, with a count of 0;
 * - functions on different lines of a file that have one name become NAME.LINE. */
#include <inttypes.h>

#include "base/error.h"
#include "base/plain.h"
#include "base/search.h"
#include "coverage/formats/formats.h"

/* genhtml copies names into its pages as they are, and a comma would end the field. */
#define UNSAFE_IN_NAMES ",<>&\"'"

static const struct source_line *line_from(const struct source_file *file, uint32_t number)
{
    size_t index = vec_partition(&file->lines, line, line->line < number);
    return index < file->lines.count ? &file->lines.items[index] : NULL;
}

static const struct source_line *find_line(const struct source_file *file, uint32_t number)
{
    const struct source_line *line = line_from(file, number);
    return line && line->line == number ? line : NULL;
}

/* Whether any line ran from `start` up to that of the next function that was called. */
static bool runs_before_next_call(const struct source_file *file, uint32_t start)
{
    const struct source_line *line = line_from(file, start);
    while (line && !line->count)
        line = line_from(file, line->line + 1);
    for (size_t i = vec_partition(&file->functions, function, function->line < start);
         line && i < file->functions.count && file->functions.items[i].line <= line->line; i++)
        if (file->functions.items[i].calls)
            return false;
    return line != NULL;
}

static void write_name(FILE *stream, const struct source_function *function)
{
    plain_write_field(stream, function->name, UNSAFE_IN_NAMES);
    if (function->has_namesake)
        fprintf(stream, ".%" PRIu32, function->line);
    fputc('\n', stream);
}

/* lcov 1 cannot read where a function ends. Without that, lcov 2 takes it to end where the next one
 * starts, and refuses one that was not called if a line up to there ran, as happens after a lambda.
 * Such a function is listed on the line of a called neighbour, where it passes for an alias. */
static void write_functions(FILE *stream, const struct source_file *file)
{
    uint32_t called_line = 0;
    vec_each (function, &file->functions)
        if (!called_line && function->calls)
            called_line = function->line;
    struct ratio ratio = {0};
    vec_each (function, &file->functions) {
        if (function->calls)
            called_line = function->line;
        bool stays = function->calls || !runs_before_next_call(file, function->line);
        uint32_t line = stays ? function->line : called_line;
        if (!find_line(file, line))
            continue;
        fprintf(stream, "FN:%" PRIu32 ",", line);
        write_name(stream, function);
        fprintf(stream, "FNDA:%" PRIu64 ",", function->calls);
        write_name(stream, function);
        ratio_count(&ratio, function->calls);
    }
    fprintf(stream, "FNF:%" PRIu32 "\nFNH:%" PRIu32 "\n", ratio.total, ratio.covered);
}

/* lcov 2 refuses branches that ran on a line that did not, so they count as not reached. */
static void write_line_branches(FILE *stream, const struct source_file *file,
                                const struct source_line *line, struct ratio *ratio)
{
    struct range indexes = sources_branches_of(file, line);
    for (size_t i = indexes.start; i < indexes.end; i++) {
        const uint64_t *counts = file->branches.items[i].counts;
        for (int side = 0; side < 2; side++) {
            fprintf(stream, "BRDA:%" PRIu32 ",%" PRIu64 ",%d,", line->line, i - indexes.start,
                    side);
            if (line->count)
                fprintf(stream, "%" PRIu64 "\n", counts[side]);
            else
                fputs("-\n", stream);
            ratio_count(ratio, line->count && counts[side]);
        }
    }
}

static void write_branches(FILE *stream, const struct source_file *file)
{
    struct ratio ratio = {0};
    vec_each (line, &file->lines)
        write_line_branches(stream, file, line, &ratio);
    fprintf(stream, "BRF:%" PRIu32 "\nBRH:%" PRIu32 "\n", ratio.total, ratio.covered);
}

static void write_file(FILE *stream, const struct source_file *file)
{
    fputs("TN:\nSF:", stream);
    plain_write_line(stream, file->path);
    fputc('\n', stream);
    write_functions(stream, file);
    write_branches(stream, file);
    struct ratio ratio = {0};
    vec_each (line, &file->lines) {
        fprintf(stream, "DA:%" PRIu32 ",%" PRIu64 "\n", line->line, line->count);
        ratio_count(&ratio, line->count);
    }
    fprintf(stream, "LF:%" PRIu32 "\nLH:%" PRIu32 "\nend_of_record\n", ratio.total, ratio.covered);
}

/* genhtml stops at a file that it cannot read. With none here, it must run elsewhere anyway. */
bool formats_list_source(const struct report *report, const struct source_file *file)
{
    return file->lines.count && (file->is_readable || report->options.all_sources ||
                                 !report->analysis->sources.has_readable);
}

int format_lcov(FILE *stream, const struct report *report)
{
    const struct sources *sources = &report->analysis->sources;
    size_t missing = 0;
    const char *example = NULL;
    vec_each (file, &sources->files)
        if (file->lines.count && !file->is_readable && !missing++)
            example = file->path;
    bool keeps_all = !sources->has_readable;
    /* A library that the program only loads may come with debug data that nobody asked for. */
    if (missing && !report->options.all_sources && analysis_leads_with_lines(report->analysis))
        log_warning("%zu source files, such as %s, are not here%s; --source-map can say where they "
                    "are%s",
                    missing, example, keeps_all ? "" : ", so lcov.info leaves them out",
                    keeps_all ? "" : ", and --all-sources keeps them");
    vec_each (file, &sources->files)
        if (formats_list_source(report, file))
            write_file(stream, file);
    return 0;
}
