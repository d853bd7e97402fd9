/* report.json, the history and the diff. docs/report.schema.json describes the first. */
#include "coverage/formats/json.h"

#include <time.h>

#include "coverage/analysis/references.h"

enum {
    VERSION = 1,
    FRONTIER_ROWS = 1000,
};

json_t *json_of_input(uint32_t input)
{
    return input == PROFILE_NONE ? json_null() : json_integer(input);
}

json_t *json_of_function_name(const struct module_analysis *module, const struct function *function)
{
    char *name = analysis_function_name(module, function);
    json_t *string = name ? plain_json_exact(name) : NULL;
    free(name);
    return string;
}

static json_t *json_of_ratio(struct ratio ratio)
{
    return json_pack("{sIsI}", "covered", (json_int_t)ratio.covered, "total",
                     (json_int_t)ratio.total);
}

json_t *json_of_ratios(const struct ratio ratios[METRIC_COUNT])
{
    json_t *object = json_object();
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        object = document_put(object, metric_names[metric], json_of_ratio(ratios[metric]));
    return object;
}

json_t *json_of_runs(const struct profile *profile)
{
    json_t *object = json_object();
    for (size_t i = 0; i < PROFILE_TOTAL_COUNT; i++)
        object = document_put(object, profile_total_names[i],
                              json_integer(profile_total(&profile->totals, i)));
    return object;
}

json_t *json_of_growth(const struct analysis *analysis)
{
    const struct profile *profile = analysis->profile;
    uint32_t *found = calloc(profile->inputs.count + 1, sizeof *found);
    if (!found)
        return NULL;
    vec_each (module, &analysis->modules)
        vec_each (block, &module->blocks)
            found[MIN(block->first_input, profile->inputs.count)] +=
                block->count && !block->is_hidden;
    json_t *points = json_array();
    json_int_t blocks = 0;
    for (uint32_t i = 0; i < profile->inputs.count; i++)
        if (found[i])
            points = document_push(points, json_pack("{sIsIsI}", "input", (json_int_t)i, "time_ms",
                                                     (json_int_t)profile->inputs.items[i].time_ms,
                                                     "blocks", blocks += found[i]));
    free(found);
    return points;
}

static json_t *json_of_blocks(const struct module_analysis *module, const struct function *function)
{
    json_t *blocks = json_array();
    function_each_block (block, module, function)
        if (block->count && !block->is_hidden)
            blocks =
                document_push(blocks, json_pack("{sosIsIso}", "offset", document_hex(block->start),
                                                "size", (json_int_t)(block->end - block->start),
                                                "count", (json_int_t)block->count, "first_input",
                                                json_of_input(block->first_input)));
    return blocks;
}

static json_t *json_of_function(const struct analysis *analysis,
                                const struct module_analysis *module,
                                const struct function *function)
{
    json_t *object = json_pack(
        "{sosososIsIsososo}", "name", json_of_function_name(module, function), "symbol",
        plain_json_exact(function->symbol), "offset", document_hex(function->offsets.start), "size",
        (json_int_t)(function->offsets.end - function->offsets.start), "calls",
        (json_int_t)function->calls, "first_input", json_of_input(function->first_input), "blocks",
        json_of_ratio(function->ratios[METRIC_BLOCKS]), "branches",
        json_of_ratio(function->ratios[METRIC_BRANCHES]));
    char hint[HINT_SIZE];
    reference_hint(module, function, hint);
    if (*hint)
        object = document_put(object, "hint", plain_json_exact(hint));
    struct range cold = function->cold.offsets;
    if (cold.end)
        object = document_put(object, "cold",
                              json_pack("{sosI}", "offset", document_hex(cold.start), "size",
                                        (json_int_t)(cold.end - cold.start)));
    if (function->ratios[METRIC_LINES].total)
        object = document_put(object, "lines", json_of_ratio(function->ratios[METRIC_LINES]));
    if (function->place.line) {
        const char *path = analysis->sources.files.items[function->place.file].path;
        object = document_put(object, "file", plain_json_exact(path));
        object = document_put(object, "line", json_integer(function->place.line));
    }
    return document_put(object, "executed", json_of_blocks(module, function));
}

static json_t *json_of_edge(const struct profile *profile, const struct profile_module *module,
                            const struct profile_edge *edge)
{
    json_t *object =
        json_pack("{sososssI}", "from", document_hex(edge->from), "to", document_hex(edge->to),
                  "kind", profile_edge_kinds[edge->kind], "count", (json_int_t)edge->count);
    const struct profile_module *target = &profile->modules.items[edge->to_module];
    return target == module ? object
                            : document_put(object, "to_module", json_string(target->build_id));
}

static json_t *json_of_module_totals(const struct module_analysis *module)
{
    return json_pack("{sosssoso}", "name", plain_json_exact(module->name), "build_id",
                     module->module->build_id, "path", plain_json_exact(module->module->path),
                     "totals", json_of_ratios(module->ratios));
}

static json_t *json_of_module(const struct analysis *analysis, const struct module_analysis *module)
{
    json_t *functions = json_array(), *edges = json_array();
    vec_each (function, &module->functions)
        functions = document_push(functions, json_of_function(analysis, module, function));
    vec_each (edge, &module->counts->edges)
        if (!analysis_hides(module, edge->from))
            edges = document_push(edges, json_of_edge(analysis->profile, module->counts, edge));
    json_t *object = json_of_module_totals(module);
    object = document_put(object, "role", json_string(role_names[module->role]));
    object = document_put(object, "link_base", document_hex(module->module->link_base));
    return document_put(document_put(object, "functions", functions), "edges", edges);
}

static json_t *json_of_files(const struct sources *sources)
{
    json_t *files = json_array();
    vec_each (file, &sources->files) {
        struct ratio lines = {0};
        vec_each (line, &file->lines)
            ratio_count(&lines, line->count);
        if (lines.total)
            files = document_push(files, json_pack("{soso}", "path", plain_json_exact(file->path),
                                                   "lines", json_of_ratio(lines)));
    }
    return files;
}

static int write_line(FILE *stream, json_t *value)
{
    int result = document_dump(stream, value);
    fputc('\n', stream);
    return result;
}

static json_t *json_of_heading(const char *format, const struct analysis *analysis)
{
    return json_pack("{sssisoso}", "format", format, "version", VERSION, "runs",
                     json_of_runs(analysis->profile), "totals", json_of_ratios(analysis->ratios));
}

int format_json(FILE *stream, const struct report *report)
{
    const struct analysis *analysis = report->analysis;
    json_t *modules = json_array(), *inputs = json_array();
    vec_each (module, &analysis->modules)
        modules = document_push(modules, json_of_module(analysis, module));
    vec_each (input, &analysis->profile->inputs)
        inputs = document_push(inputs, plain_json_exact(input->path));
    json_t *object = document_put(json_of_heading("hwcov-report", analysis), "modules", modules);
    object = document_put(object, "files", json_of_files(&analysis->sources));
    object = document_put(object, "inputs", inputs);
    object = document_put(object, "growth", json_of_growth(analysis));
    object = document_put(object, "frontier", json_of_frontier(report->frontier, FRONTIER_ROWS));
    return write_line(stream, object);
}

int format_history(FILE *stream, const struct report *report)
{
    json_t *modules = json_array();
    vec_each (module, &report->analysis->modules)
        modules = document_push(modules, json_of_module_totals(module));
    json_t *object = json_of_heading("hwcov-history", report->analysis);
    object = document_put(object, "time", document_date(time(NULL)));
    return write_line(stream, document_put(object, "modules", modules));
}

int format_frontier_json(FILE *stream, const struct frontier *frontier, size_t rows)
{
    json_t *object = json_of_heading("hwcov-frontier", frontier->analysis);
    return write_line(stream, document_put(object, "frontier", json_of_frontier(frontier, rows)));
}

static json_t *json_of_counts(const uint32_t counts[METRIC_LINES])
{
    json_t *object = json_object();
    for (enum metric metric = 0; metric < METRIC_LINES; metric++)
        object = document_put(object, metric_names[metric], json_integer(counts[metric]));
    return object;
}

static json_t *json_of_side(const struct function_change *change, enum diff_side side)
{
    json_t *object = json_of_counts(change->counts[side]);
    if (change->offsets[side] == PROFILE_NONE)
        return object;
    object = document_put(object, "offset", document_hex(change->offsets[side]));
    return document_put(object, "input", plain_json_exact(change->inputs[side]));
}

static json_t *json_of_sum(const struct diff *diff, enum diff_side side)
{
    return document_put(json_of_counts(diff->counts[side]), "edges",
                        json_integer(diff->edges[side]));
}

int format_diff_json(FILE *stream, const struct diff *diff)
{
    json_t *functions = json_array();
    vec_each (change, &diff->changes)
        functions = document_push(
            functions,
            json_pack("{sosososo}", "module", plain_json_exact(change->module->name), "name",
                      json_of_function_name(change->module, change->function), "gained",
                      json_of_side(change, DIFF_GAINED), "lost", json_of_side(change, DIFF_LOST)));
    return write_line(stream, json_pack("{sssisososo}", "format", "hwcov-diff", "version", VERSION,
                                        "gained", json_of_sum(diff, DIFF_GAINED), "lost",
                                        json_of_sum(diff, DIFF_LOST), "functions", functions));
}
