/* The frontier and a diff, for a terminal. */
#include <inttypes.h>

#include "base/plain.h"
#include "coverage/formats/phrases.h"

static void print_count(FILE *stream, const char *before, uint32_t count, const char *noun)
{
    fprintf(stream, "%s%" PRIu32 " %s%s", before, count, noun, count == 1 ? "" : "s");
}

static void print_reach(FILE *stream, const struct reach *reach)
{
    print_count(stream, "\n     behind  ", reach->blocks, "block");
    print_count(stream, ", ", reach->functions, "function");
    print_count(stream, ", ", reach->sites, "risky site");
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
    phrase_hint(stream, plain_write_line, "\n     hint    ", branch->module,
                analysis_function_at(branch->module, branch->block->last));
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
    if (frontier_changes(branch))
        fprintf(stream, "\n     changed %" PRIu32 " of those blocks%s", branch->reach.changed,
                branch->block->is_changed ? ", and the guard's own" : "");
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
    if (rows && frontier->settings.count)
        fputs("Settings to vary, as no input byte flows into these:\n\n", stream);
    for (size_t i = 0; i < MIN(rows, frontier->settings.count) && result == 0; i++)
        result = print_branch(stream, frontier, frontier->settings.items[i], i);
    if (rows && frontier->seeds.count)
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
    if (rows && seen > rows)
        fprintf(stream, "  and in %zu more functions\n", seen - rows);
    return result;
}

int format_diff_table(FILE *stream, const struct diff *diff, size_t rows)
{
    int result = print_changes(stream, diff, DIFF_GAINED, rows);
    fputc('\n', stream);
    return result ?: print_changes(stream, diff, DIFF_LOST, rows);
}
