/* What `hwcov diff` prints for two versions. */
#include <inttypes.h>

#include "coverage/formats/json.h"
#include "coverage/formats/phrases.h"

enum {
    VERSION = 1,
    RATIO_WIDTH = 18,
};

static enum version latest_side(const struct version_row *row)
{
    return row->functions[VERSION_NEW] ? VERSION_NEW : VERSION_OLD;
}

static int print_name(FILE *stream, const struct version_diff *diff, const struct version_row *row)
{
    const struct module_analysis *module = row->modules[latest_side(row)];
    const struct function *function = row->functions[latest_side(row)];
    if (diff->versions->diffs.count > 1 || !row->diff) {
        plain_write_line(stream, module->name);
        fputs(": ", stream);
    }
    int result = phrase_function(stream, plain_write_line, module, function);
    if (row->functions[VERSION_OLD] && row->functions[VERSION_NEW] &&
        !row->function->is_by_symbol) {
        fputs(" (was ", stream);
        result = result
                     ?: phrase_function(stream, plain_write_line, row->modules[VERSION_OLD],
                                        row->functions[VERSION_OLD]);
        fputc(')', stream);
    }
    phrase_hint(stream, plain_write_line, "  ", module, function);
    fputc('\n', stream);
    return result;
}

static void print_ratio(FILE *stream, const struct version_diff *diff, struct ratio ratio)
{
    char text[RATIO_TEXT_SIZE];
    if (diff->has_runs[VERSION_NEW])
        fprintf(stream, "%*s  ", RATIO_WIDTH, phrase_ratio(ratio, text));
    else
        fprintf(stream, "%*" PRIu32 "  ", RATIO_WIDTH, ratio.total);
}

enum section {
    SECTION_CHANGED,
    SECTION_REMOVED,
    SECTION_LOST,
    SECTION_COUNT,
};

static bool is_in(enum section section, const struct version_row *row)
{
    if (section == SECTION_LOST)
        return row->lost;
    enum function_fate fate = row->function->fate;
    return section == SECTION_REMOVED ? fate == FATE_REMOVED
                                      : fate == FATE_NEW || fate == FATE_CHANGED;
}

static void print_heading(FILE *stream, const struct version_diff *diff, enum section section)
{
    bool has_runs = diff->has_runs[VERSION_NEW];
    if (section == SECTION_CHANGED)
        fprintf(stream, "\n%-7s  %*s  %*s  function\n", "", RATIO_WIDTH,
                has_runs ? "changes reached" : "changed blocks", RATIO_WIDTH,
                has_runs ? "all blocks reached" : "all blocks");
    else
        fputs(section == SECTION_LOST ? "\nReached only in the old version:\n" : "\n", stream);
}

static int print_section(FILE *stream, const struct version_diff *diff, enum section section,
                         size_t rows)
{
    size_t seen = 0;
    int result = 0;
    vec_each (row, &diff->rows) {
        if (!is_in(section, row) || seen++ >= rows)
            continue;
        if (seen == 1)
            print_heading(stream, diff, section);
        fprintf(stream, "%-7s  ", function_fate_names[row->function->fate]);
        if (section == SECTION_CHANGED) {
            print_ratio(stream, diff, row->changed);
            print_ratio(stream, diff, row->functions[VERSION_NEW]->ratios[METRIC_BLOCKS]);
        } else if (section == SECTION_LOST) {
            fprintf(stream, "%5" PRIu32 " blocks  ", row->lost);
        }
        result = result ?: print_name(stream, diff, row);
    }
    if (rows && seen > rows)
        fprintf(stream, "%-7s  and %zu more\n", "", seen - rows);
    return result;
}

int format_versions_table(FILE *stream, const struct version_diff *diff, size_t rows)
{
    vec_each (modules, &diff->versions->diffs) {
        plain_write_line(stream, (*modules)->sides[VERSION_OLD].module->module->path);
        fputs(" -> ", stream);
        plain_write_line(stream, (*modules)->sides[VERSION_NEW].module->module->path);
        fputc('\n', stream);
    }
    if (!diff->versions->diffs.count) {
        fputs("The binaries are the same.\n", stream);
        return 0;
    }
    for (enum function_fate fate = 0; fate < FATE_COUNT; fate++)
        fprintf(stream, "%s %" PRIu32 " %s", fate ? "," : "Functions:", diff->counts[fate],
                function_fate_names[fate]);
    char text[RATIO_TEXT_SIZE];
    if (diff->has_runs[VERSION_NEW])
        fprintf(stream, "\nNew and changed blocks that the corpus reaches: %s",
                phrase_ratio(diff->changed, text));
    if (diff->has_runs[VERSION_OLD] && diff->has_runs[VERSION_NEW])
        fprintf(stream, "\nBlocks that only the old corpus reached: %" PRIu32, diff->lost);
    fputc('\n', stream);
    int result = 0;
    for (enum section section = 0; section < SECTION_COUNT && result == 0; section++)
        result = print_section(stream, diff, section, rows);
    return result;
}

static json_t *json_of_reach(const struct version_diff *diff, enum version side, struct ratio ratio)
{
    return json_pack("{so?sI}", "covered",
                     diff->has_runs[side] ? json_integer(ratio.covered) : NULL, "total",
                     (json_int_t)ratio.total);
}

static json_t *json_of_version(const struct version_diff *diff, const struct version_row *row,
                               enum version side)
{
    const struct function *function = row->functions[side];
    if (!function)
        return json_null();
    return json_pack("{sososo}", "name", json_of_function_name(row->modules[side], function),
                     "offset", document_hex(function->offsets.start), "blocks",
                     json_of_reach(diff, side, function->ratios[METRIC_BLOCKS]));
}

static json_t *json_of_row(const struct version_diff *diff, const struct version_row *row)
{
    const char *evidence = row->function->is_by_symbol ? "symbol" : "shape";
    bool is_pair = row->function->fate == FATE_CHANGED || row->function->fate == FATE_SAME;
    // clang-format off
    return json_pack("{so ss ss? so so so sI so? so}",
        "module", plain_json_exact(row->modules[VERSION_NEW]->name),
        "status", function_fate_names[row->function->fate],
        "matched_by", is_pair ? evidence : NULL,
        "old", json_of_version(diff, row, VERSION_OLD),
        "new", json_of_version(diff, row, VERSION_NEW),
        "changed_blocks", json_of_reach(diff, VERSION_NEW, row->changed),
        "lost_blocks", (json_int_t)row->lost,
        "first_missed", row->first_missed == PROFILE_NONE ? NULL : document_hex(row->first_missed),
        "input", plain_json_exact(row->input));
    // clang-format on
}

int format_versions_json(FILE *stream, const struct version_diff *diff)
{
    json_t *modules = json_array(), *counts = json_object(), *functions = json_array();
    vec_each (each, &diff->versions->diffs)
        modules = document_push(
            modules,
            json_pack("{soso}", "old",
                      plain_json_exact((*each)->sides[VERSION_OLD].module->module->path), "new",
                      plain_json_exact((*each)->sides[VERSION_NEW].module->module->path)));
    for (enum function_fate fate = 0; fate < FATE_COUNT; fate++)
        counts = document_put(counts, function_fate_names[fate], json_integer(diff->counts[fate]));
    vec_each (row, &diff->rows)
        functions = document_push(functions, json_of_row(diff, row));
    int result = document_dump(
        stream, json_pack("{sssisososo sI so}", "format", "hwcov-versions", "version", VERSION,
                          "modules", modules, "counts", counts, "changed_blocks",
                          json_of_reach(diff, VERSION_NEW, diff->changed), "lost_blocks",
                          (json_int_t)diff->lost, "functions", functions));
    fputc('\n', stream);
    return result;
}
