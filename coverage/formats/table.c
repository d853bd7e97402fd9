/* Text for a terminal. Names come last on a line, as they may be of any length. */
#include <inttypes.h>

#include "base/error.h"
#include "base/plain.h"
#include "coverage/formats/phrases.h"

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
    plain_write_line(stream, module->name);
    fprintf(stream, ", partly covered functions first:\n%12s  ", "calls");
    print_columns(stream, columns, NULL);
    fputs("function\n", stream);
    for (size_t i = 0; i < MIN(rows, order.count) && result == 0; i++) {
        fprintf(stream, "%12" PRIu64 "  ", order.items[i]->calls);
        print_columns(stream, columns, order.items[i]->ratios);
        result = phrase_function(stream, plain_write_line, module, order.items[i]);
        fputc('\n', stream);
    }
    if (order.count > rows)
        fprintf(stream, "%12s  and %zu more\n", "", order.count - rows);
    fputc('\n', stream);
    vec_finish(&order);
    return result;
}

int format_table(FILE *stream, const struct analysis *analysis, size_t rows)
{
    int result = 0;
    vec_each (module, &analysis->modules)
        if (module->ratios[METRIC_FUNCTIONS].covered)
            result = result ?: print_functions(stream, module, rows);
    struct columns columns = fit_columns(METRIC_FUNCTIONS, analysis->ratios);
    print_columns(stream, columns, NULL);
    fputs("module\n", stream);
    vec_each (module, &analysis->modules) {
        print_columns(stream, columns, module->ratios);
        plain_write_line(stream, module->name);
        fputc('\n', stream);
    }
    if (analysis->modules.count > 1) {
        print_columns(stream, columns, analysis->ratios);
        fputs("total\n", stream);
    }
    fputc('\n', stream);
    phrase_runs(stream, &analysis->profile->totals);
    return result;
}

static void print_reach(FILE *stream, const struct reach *reach)
{
    fprintf(stream,
            "\n     behind  %" PRIu32 " blocks, %" PRIu32 " functions, %" PRIu32 " risky sites",
            reach->blocks, reach->functions, reach->sites);
    const char *separator = ": ";
    for (enum risk_kind kind = 0; kind < RISK_KIND_COUNT; kind++) {
        if (reach->risks[kind]) {
            fprintf(stream, "%s%" PRIu32 " %s", separator, reach->risks[kind], risk_names[kind]);
            separator = ", ";
        }
    }
}

static void print_verdict(FILE *stream, const struct verdict *verdict)
{
    if (!verdict || verdict->kind == VERDICT_SETTING)
        return;
    fputs("\n     from    ", stream);
    verdict_write_condition(stream, plain_write_line, verdict);
    fprintf(stream, "\n     solver  %s", verdict_meanings[verdict->kind]);
}

static int print_branch(FILE *stream, const struct frontier *frontier,
                        const struct frontier_branch *branch, size_t index)
{
    fprintf(stream, "%3zu. ", index + 1);
    int result = phrase_place(stream, plain_write_line, frontier->analysis, branch->module,
                              branch->block->last);
    fputs("\n     guard   ", stream);
    phrase_guard(stream, plain_write_line, branch);
    const char *way = branch->edge->kind == EDGE_INDIRECT ? "to other cases"
                                                          : profile_edge_kinds[branch->edge->kind];
    fprintf(stream, "\n     went    %s, %" PRIu64 " of %" PRIu64 " times", way, branch->count,
            branch->count);
    if (branch->attempts)
        fprintf(stream, "; earlier attempts: %" PRIu64, branch->attempts);
    print_verdict(stream, branch->verdict);
    if (branch->setting) {
        fputs("\n     from    ", stream);
        plain_write_line(stream, branch->setting);
    }
    print_reach(stream, &branch->reach);
    if (branch->group_size > 1)
        fprintf(stream, "\n     alike   %" PRIu32 " more lead to the same code",
                branch->group_size - 1);
    if (branch->reach.sites) {
        const struct risk_site *site = branch->nearest;
        fprintf(stream, "\n     nearest %s in ", risk_names[site->kind]);
        result = result
                     ?: phrase_place(stream, plain_write_line, frontier->analysis, site->module,
                                     site->offset);
    }
    const char *input = frontier_branch_input(frontier, branch);
    if (input) {
        fputs("\n     input   ", stream);
        plain_write_line(stream, input);
    }
    fputs("\n\n", stream);
    return result;
}

int format_frontier_table(FILE *stream, const struct frontier *frontier, size_t rows)
{
    fprintf(stream, "%zu branches have a way that they never took.\n\n", frontier->branches.count);
    int result = 0;
    for (size_t i = 0; i < MIN(rows, frontier->entries.count) && result == 0; i++)
        result = print_branch(stream, frontier, frontier->entries.items[i], i);
    if (frontier->settings.count)
        fputs("Settings to vary, as no input byte flows into these:\n\n", stream);
    for (size_t i = 0; i < MIN(rows, frontier->settings.count) && result == 0; i++)
        result = print_branch(stream, frontier, frontier->settings.items[i], i);
    if (frontier->seeds.count)
        fprintf(stream, "%12s  %8s  seed\n", "score", "branches");
    for (size_t i = 0; i < MIN(rows, frontier->seeds.count); i++) {
        const struct frontier_seed *seed = &frontier->seeds.items[i];
        fprintf(stream, "%12.3f  %8" PRIu32 "  ", seed->score, seed->branches);
        plain_write_line(stream, profile_input_path(frontier->analysis->profile, seed->input));
        fputc('\n', stream);
    }
    return result;
}

static int print_changes(FILE *stream, const struct diff *diff, enum diff_side side, size_t rows)
{
    const uint32_t *sum = diff->counts[side];
    fprintf(stream,
            "%s: %" PRIu32 " functions, %" PRIu32 " blocks, %" PRIu32 " branches, %" PRIu32
            " edges\n",
            side == DIFF_GAINED ? "Gained" : "Lost", sum[METRIC_FUNCTIONS], sum[METRIC_BLOCKS],
            sum[METRIC_BRANCHES], diff->edges[side]);
    size_t seen = 0;
    int result = 0;
    vec_each (change, &diff->changes) {
        const uint32_t *counts = change->counts[side];
        if (change->offsets[side] == PROFILE_NONE || seen++ >= rows)
            continue;
        fprintf(stream, "%c %5" PRIu32 " blocks %5" PRIu32 " branches  ",
                side == DIFF_GAINED ? '+' : '-', counts[METRIC_BLOCKS], counts[METRIC_BRANCHES]);
        result = result
                     ?: phrase_place(stream, plain_write_line, &diff->analysis, change->module,
                                     change->offsets[side]);
        if (change->inputs[side]) {
            fputs("  ", stream);
            plain_write_line(stream, change->inputs[side]);
        }
        fputc('\n', stream);
    }
    if (seen > rows)
        fprintf(stream, "  and in %zu more functions\n", seen - rows);
    return result;
}

int format_diff_table(FILE *stream, const struct diff *diff, size_t rows)
{
    int result = print_changes(stream, diff, DIFF_GAINED, rows);
    fputc('\n', stream);
    return result ?: print_changes(stream, diff, DIFF_LOST, rows);
}
