/* Coverage for a terminal. Names come last on a line, as they may be of any length. */
#include <inttypes.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/plain.h"
#include "coverage/analysis/parts.h"
#include "coverage/analysis/references.h"
#include "coverage/formats/phrases.h"

enum {
    PART_ROWS = 5,
    CLOSING_MODULES = 3,
    COUNT_WIDTH = 14,   /* with the gap after it */
    MADE_UP_WIDTH = 14, /* the same of sub_ADDRESS */
};

/* The columns of one table: the metrics from `first` on that there is anything to show for. */
struct columns {
    enum metric first, end;
    int width;
};

static struct columns fit_columns(enum metric first, const struct ratio largest[METRIC_COUNT])
{
    struct columns columns = {first, largest[METRIC_LINES].total ? METRIC_COUNT : METRIC_LINES};
    uint32_t most = 0;
    for (enum metric metric = first; metric < columns.end; metric++)
        most = MAX(most, largest[metric].total);
    char text[RATIO_TEXT_SIZE];
    columns.width = snprintf(text, sizeof text, "%" PRIu32 "/%" PRIu32 " 100.0%%", most, most);
    return columns;
}

/* Prints the headings if `ratios` is NULL. */
static void print_columns(FILE *stream, struct columns columns, const struct ratio *ratios)
{
    char text[RATIO_TEXT_SIZE];
    for (enum metric metric = columns.first; metric < columns.end; metric++)
        fprintf(stream, "%*s  ", columns.width,
                ratios ? phrase_ratio(ratios[metric], text) : metric_names[metric]);
}

/* After a made-up name that starts at `column`. A terminal gets what fits on the line, as a table
 * whose rows wrap cannot be read. */
static void print_hint(FILE *stream, int column, const struct module_analysis *module,
                       const struct function *function)
{
    char hint[HINT_SIZE];
    reference_hint(module, function, hint);
    struct winsize window;
    if (ioctl(fileno(stream), TIOCGWINSZ, &window) == 0 && window.ws_col) {
        int room = window.ws_col - column - MADE_UP_WIDTH, dots = (int)strlen("...");
        if (room <= dots)
            return;
        if (room < (int)strlen(hint))
            memcpy(hint + room - dots, "...", dots + 1);
    }
    fputs(*hint ? "  " : "", stream);
    plain_write_line(stream, hint);
}

static uint32_t missed_blocks(const struct function *function)
{
    return function->ratios[METRIC_BLOCKS].total - function->ratios[METRIC_BLOCKS].covered;
}

static bool is_partial(const struct function *function)
{
    return function->ratios[METRIC_BLOCKS].covered && missed_blocks(function);
}

/* Otherwise a library's table would hold nothing but functions that the program never uses. */
static int compare_functions(const void *left, const void *right)
{
    const struct function *a = *(const struct function *const *)left;
    const struct function *b = *(const struct function *const *)right;
    int order = COMPARE(is_partial(b), is_partial(a));
    return order ?: COMPARE(missed_blocks(b), missed_blocks(a)) ?: COMPARE(a, b);
}

static int print_functions(FILE *stream, const struct module_analysis *module, size_t rows)
{
    VEC(const struct function *) order = {0};
    struct ratio largest[METRIC_COUNT] = {0};
    int result = 0;
    vec_each (function, &module->functions) {
        result = result ?: vec_push(&order, function);
        for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
            largest[metric].total = MAX(largest[metric].total, function->ratios[metric].total);
    }
    vec_sort(&order, compare_functions);
    struct columns columns = fit_columns(METRIC_BLOCKS, largest);
    int name_column = COUNT_WIDTH + (int)(columns.end - columns.first) * (columns.width + 2);
    plain_write_line(stream, module->name);
    fprintf(stream, ", partly covered functions first:\n%12s  ", "calls");
    print_columns(stream, columns, NULL);
    fputs("function\n", stream);
    for (size_t i = 0; i < MIN(rows, order.count) && result == 0; i++) {
        fprintf(stream, "%12" PRIu64 "  ", order.items[i]->calls);
        print_columns(stream, columns, order.items[i]->ratios);
        result = phrase_function(stream, plain_write_line, module, order.items[i]);
        print_hint(stream, name_column, module, order.items[i]);
        fputc('\n', stream);
    }
    if (order.count > rows)
        fprintf(stream, "%12s  and %zu more\n", "", order.count - rows);
    fputc('\n', stream);
    vec_finish(&order);
    return result;
}

static int print_unrun_parts(FILE *stream, const struct analysis *analysis,
                             const struct module_analysis *module, size_t rows)
{
    struct parts parts;
    int result = parts_init(&parts, module, &analysis->sources);
    if (result == 0 && parts.unrun.count) {
        plain_write_line(stream, module->name);
        fprintf(stream, ", the largest parts that never ran:\n%12s  %12s  part\n", "blocks",
                "functions");
        for (size_t i = 0; i < MIN(rows, parts.unrun.count); i++) {
            const struct part *part = parts.unrun.items[i];
            char functions[RATIO_TEXT_SIZE];
            snprintf(functions, sizeof functions, "%" PRIu32 " of %" PRIu32,
                     part->functions.total - part->functions.covered, part->functions.total);
            fprintf(stream, "%12" PRIu32 "  %12s  ", part->unrun_blocks, functions);
            plain_write_line(stream, part->name);
            if (part->head)
                print_hint(stream, 2 * COUNT_WIDTH, module, part->sample);
            fputc('\n', stream);
        }
        fputc('\n', stream);
    }
    parts_finish(&parts);
    return result;
}

static void print_modules(FILE *stream, const struct analysis *analysis)
{
    size_t leading = analysis_leading_modules(analysis);
    struct columns columns = fit_columns(METRIC_FUNCTIONS, analysis->ratios);
    columns.end = analysis_leads_with_lines(analysis) ? METRIC_COUNT : METRIC_LINES;
    print_columns(stream, columns, NULL);
    fputs("module\n", stream);
    for (size_t i = 0; i < leading; i++) {
        print_columns(stream, columns, analysis->modules.items[i].ratios);
        plain_write_line(stream, analysis->modules.items[i].name);
        fputc('\n', stream);
    }
    if (analysis->modules.count > 1) {
        print_columns(stream, columns, analysis->ratios);
        fputs(leading < analysis->modules.count ? "total, with the unused modules\n" : "total\n",
              stream);
    }
    phrase_unused_modules(stream, plain_write_line, analysis);
    fputc('\n', stream);
}

/* The lists may have pushed the first table off the screen. */
static void print_closing(FILE *stream, const struct analysis *analysis)
{
    size_t count = MIN(analysis_leading_modules(analysis), (size_t)CLOSING_MODULES);
    for (size_t i = 0; i < count; i++) {
        const struct module_analysis *module = &analysis->modules.items[i];
        fprintf(stream, "%s%.1f%% of ",
                i ? ", " : "Blocks reached: ", phrase_percent(module->ratios[METRIC_BLOCKS]));
        plain_write_line(stream, module->name);
    }
    fputs(".\n", stream);
}

int format_table(FILE *stream, const struct analysis *analysis, size_t rows)
{
    print_modules(stream, analysis);
    int result = 0;
    for (size_t i = 0; rows && i < analysis_leading_modules(analysis); i++) {
        const struct module_analysis *module = &analysis->modules.items[i];
        result =
            result ?: print_unrun_parts(stream, analysis, module, MIN(rows, (size_t)PART_ROWS));
        result = result ?: print_functions(stream, module, rows);
    }
    if (rows)
        print_closing(stream, analysis);
    phrase_runs(stream, &analysis->profile->totals);
    return result;
}
