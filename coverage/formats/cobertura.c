/* Cobertura's XML (coverage-04.dtd), which CI services read. A package is a folder, and a class a
 * source file. It has the lines, branches and files of lcov.info. */
#include <inttypes.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/plain.h"
#include "base/search.h"
#include "base/text.h"
#include "coverage/formats/formats.h"
#include "image/symbols.h"

struct rates {
    struct ratio lines, branches;
};

struct class
{
    const struct source_file *file;
    const char *name;     /* its path from the root that it lies under */
    size_t folder_length; /* in that */
};

typedef VEC(struct class) class_list;

static struct ratio count_branches(const struct source_file *file, const struct source_line *line)
{
    struct ratio ratio = {0};
    struct range indexes = sources_branches_of(file, line);
    for (size_t i = indexes.start; i < indexes.end; i++)
        for (int side = 0; side < 2; side++)
            ratio_count(&ratio, line->count && file->branches.items[i].counts[side]);
    return ratio;
}

static void add_rates(struct rates *sum, const struct source_file *file, struct range indexes)
{
    for (size_t i = indexes.start; i < indexes.end; i++) {
        struct ratio branches = count_branches(file, &file->lines.items[i]);
        ratio_count(&sum->lines, file->lines.items[i].count);
        sum->branches.covered += branches.covered;
        sum->branches.total += branches.total;
    }
}

static struct rates rates_of(const struct class *classes, size_t count)
{
    struct rates sum = {0};
    for (size_t i = 0; i < count; i++)
        add_rates(&sum, classes[i].file, (struct range){0, classes[i].file->lines.count});
    return sum;
}

/* Where there is nothing to cover, all is covered. */
static double rate(struct ratio ratio)
{
    return ratio.total ? (double)ratio.covered / ratio.total : 1;
}

static void write_rates(FILE *stream, struct rates rates)
{
    fprintf(stream, " line-rate=\"%.6f\" branch-rate=\"%.6f\" complexity=\"0\"", rate(rates.lines),
            rate(rates.branches));
}

static void write_attribute(FILE *stream, const char *name, const char *value)
{
    fprintf(stream, " %s=\"", name);
    plain_write_xml(stream, value);
    fputc('"', stream);
}

static void write_lines(FILE *stream, const struct source_file *file, struct range indexes)
{
    fputs("<lines>\n", stream);
    for (size_t i = indexes.start; i < indexes.end; i++) {
        const struct source_line *line = &file->lines.items[i];
        struct ratio branches = count_branches(file, line);
        fprintf(stream, "<line number=\"%" PRIu32 "\" hits=\"%" PRIu64 "\" branch=\"%s\"",
                line->line, line->count, branches.total ? "true" : "false");
        if (branches.total)
            fprintf(stream, " condition-coverage=\"%d%% (%" PRIu32 "/%" PRIu32 ")\"",
                    (int)ratio_percent(branches), branches.covered, branches.total);
        fputs("/>\n", stream);
    }
    fputs("</lines>", stream);
}

/* It has the lines up to the next function's. */
static int write_method(FILE *stream, const struct source_file *file,
                        const struct source_function *function)
{
    size_t next = vec_partition(&file->functions, other, other->line <= function->line);
    uint32_t end = next < file->functions.count ? file->functions.items[next].line : UINT32_MAX;
    struct range indexes = {vec_partition(&file->lines, line, line->line < function->line),
                            vec_partition(&file->lines, line, line->line < end)};
    char *name = symbols_demangle(function->name);
    if (!name)
        return fail_memory();
    struct rates rates = {0};
    add_rates(&rates, file, indexes);
    fputs("<method", stream);
    write_attribute(stream, "name", name);
    /* Readers refuse two methods that agree in both. */
    fprintf(stream, " signature=\"%td\"", function - file->functions.items);
    write_rates(stream, rates);
    fputc('>', stream);
    write_lines(stream, file, indexes);
    fputs("</method>\n", stream);
    free(name);
    return 0;
}

static int write_class(FILE *stream, const struct class *class)
{
    const struct source_file *file = class->file;
    fputs("<class", stream);
    write_attribute(stream, "name", class->name);
    write_attribute(stream, "filename", class->name);
    write_rates(stream, rates_of(class, 1));
    fputs(">\n<methods>\n", stream);
    int result = 0;
    vec_each (function, &file->functions)
        result = result ?: write_method(stream, file, function);
    fputs("</methods>\n", stream);
    write_lines(stream, file, (struct range){0, file->lines.count});
    fputs("\n</class>\n", stream);
    return result;
}

static int write_package(FILE *stream, const struct class *classes, size_t count)
{
    char *name =
        classes->folder_length ? strndup(classes->name, classes->folder_length - 1) : strdup(".");
    if (!name)
        return fail_memory();
    fputs("<package", stream);
    write_attribute(stream, "name", name);
    free(name);
    write_rates(stream, rates_of(classes, count));
    fputs(">\n<classes>\n", stream);
    int result = 0;
    for (size_t i = 0; i < count && result == 0; i++)
        result = write_class(stream, &classes[i]);
    fputs("</classes>\n</package>\n", stream);
    return result;
}

static int compare_folders(const struct class *a, const struct class *b)
{
    return strncmp(a->name, b->name, MIN(a->folder_length, b->folder_length))
               ?: COMPARE(a->folder_length, b->folder_length);
}

static int compare_classes(const void *left, const void *right)
{
    const struct class *a = left, *b = right;
    return compare_folders(a, b) ?: strcmp(a->name, b->name);
}

/* CI services look a file up by its path in the checkout, where their jobs run. So paths start from
 * the working directory if they can, and otherwise from the root. */
static int list_classes(const struct report *report, const char *here, class_list *classes,
                        bool *uses_root)
{
    int result = 0;
    vec_each (file, &report->analysis->sources.files) {
        if (!formats_list_source(report, file))
            continue;
        bool is_here = text_starts_with(file->path, here) && file->path[strlen(here)] == '/';
        const char *name = file->path + (is_here ? strlen(here) : 0);
        *uses_root |= !is_here && *name == '/';
        name += *name == '/';
        result =
            result ?: vec_push(classes, (struct class){file, name, text_base_name(name) - name});
    }
    vec_sort(classes, compare_classes);
    return result;
}

static void write_head(FILE *stream, struct rates rates, const char *here, bool uses_root)
{
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<coverage", stream);
    write_rates(stream, rates);
    fprintf(stream,
            " lines-covered=\"%" PRIu32 "\" lines-valid=\"%" PRIu32 "\" branches-covered=\"%" PRIu32
            "\" branches-valid=\"%" PRIu32
            "\" version=\"hwcov\" timestamp=\"%lld\">\n<sources><source>",
            rates.lines.covered, rates.lines.total, rates.branches.covered, rates.branches.total,
            (long long)time(NULL));
    plain_write_xml(stream, here);
    fprintf(stream, "</source>%s</sources>\n<packages>\n", uses_root ? "<source>/</source>" : "");
}

int format_cobertura(FILE *stream, const struct report *report)
{
    char *here = getcwd(NULL, 0);
    if (!here)
        return fail_errno("cannot name the working directory");
    class_list classes = {0};
    bool uses_root = false;
    int result = list_classes(report, here, &classes, &uses_root);
    write_head(stream, rates_of(classes.items, classes.count), here, uses_root);
    for (size_t first = 0, end = 0; first < classes.count && result == 0; first = end) {
        while (end < classes.count && !compare_folders(&classes.items[first], &classes.items[end]))
            end++;
        result = write_package(stream, &classes.items[first], end - first);
    }
    fputs("</packages>\n</coverage>\n", stream);
    vec_finish(&classes);
    free(here);
    return result;
}
