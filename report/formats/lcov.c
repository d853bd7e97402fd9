/* The tracefile of geninfo(1). */
#include <inttypes.h>

#include "base/error.h"
#include "base/search.h"
#include "report/formats/formats.h"
#include "report/plain.h"

/* genhtml copies names into its pages as they are, and a comma would end the field. */
#define UNSAFE_IN_NAMES ",<>&\"'"

static void write_functions(FILE *stream, const struct source_file *file)
{
    struct ratio ratio = {0};
    vec_each (function, &file->functions) {
        fprintf(stream, "FN:%" PRIu32 ",", function->line);
        plain_write_field(stream, function->name, UNSAFE_IN_NAMES);
        fprintf(stream, "\nFNDA:%" PRIu64 ",", function->calls);
        plain_write_field(stream, function->name, UNSAFE_IN_NAMES);
        fputc('\n', stream);
        ratio_count(&ratio, function->calls);
    }
    fprintf(stream, "FNF:%" PRIu32 "\nFNH:%" PRIu32 "\n", ratio.total, ratio.covered);
}

static bool lists_line(const struct source_file *file, uint32_t number)
{
    size_t index = vec_partition(&file->lines, line, line->line < number);
    return index < file->lines.count && file->lines.items[index].line == number;
}

static void write_branches(FILE *stream, const struct source_file *file)
{
    struct ratio ratio = {0};
    unsigned block = 0;
    vec_each (branch, &file->branches) {
        block = branch > file->branches.items && branch[-1].line == branch->line ? block + 1 : 0;
        for (int side = 0; side < 2 && lists_line(file, branch->line); side++) {
            fprintf(stream, "BRDA:%" PRIu32 ",%u,%d,", branch->line, block, side);
            if (branch->counts[0] || branch->counts[1])
                fprintf(stream, "%" PRIu64 "\n", branch->counts[side]);
            else
                fputs("-\n", stream);
            ratio_count(&ratio, branch->counts[side]);
        }
    }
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

int format_lcov(FILE *stream, const struct report *report)
{
    const struct sources *sources = &report->analysis->sources;
    size_t missing = 0, present = 0;
    const char *example = NULL;
    vec_each (file, &sources->files) {
        present += file->lines.count && file->is_readable;
        if (file->lines.count && !file->is_readable && !missing++)
            example = file->path;
    }
    /* genhtml stops at a file that it cannot read. With none here, it must run elsewhere anyway. */
    bool keeps_all = report->options.all_sources || !present;
    if (missing && !report->options.all_sources)
        log_warning("%zu source files, such as %s, are not here%s; --source-map can say where they "
                    "are%s",
                    missing, example, keeps_all ? "" : ", so lcov.info leaves them out",
                    keeps_all ? "" : ", and --all-sources keeps them");
    vec_each (file, &sources->files)
        if (file->lines.count && (keeps_all || file->is_readable))
            write_file(stream, file);
    return 0;
}
