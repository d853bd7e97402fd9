/* report.json, the history and the diff. docs/report.schema.json describes the first. */
#include "report/formats/json.h"

#include <inttypes.h>
#include <time.h>

enum {
    VERSION = 1,
    FRONTIER_ROWS = 1000,
};

json_t *json_of_offset(uint64_t offset)
{
    return json_sprintf("0x%" PRIx64, offset);
}

json_t *json_of_input(uint32_t input)
{
    return input == PROFILE_NONE ? json_null() : json_integer(input);
}

json_t *json_of_function_name(const struct module_analysis *module, const struct function *function)
{
    char *name = analysis_function_name(module, function);
    json_t *string = name ? escape_json(name) : NULL;
    free(name);
    return string;
}

static json_t *json_of_ratio(struct ratio ratio)
{
    return json_pack("{sIsI}", "covered", (json_int_t)ratio.covered, "total",
                     (json_int_t)ratio.total);
}

/* Takes over both, as json_push() does. */
static json_t *json_put(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}

json_t *json_of_ratios(const struct ratio ratios[METRIC_COUNT])
{
    json_t *object = json_object();
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        object = json_put(object, metric_names[metric], json_of_ratio(ratios[metric]));
    return object;
}

json_t *json_of_runs(const struct profile *profile)
{
    json_t *object = json_object();
    for (size_t i = 0; i < PROFILE_TOTAL_COUNT; i++)
        object = json_put(object, profile_total_names[i],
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
            found[MIN(block->first_input, profile->inputs.count)] += block->count != 0;
    json_t *points = json_array();
    json_int_t blocks = 0;
    for (uint32_t i = 0; i < profile->inputs.count; i++)
        if (found[i])
            points = json_push(points, json_pack("{sIsIsI}", "input", (json_int_t)i, "time_ms",
                                                 (json_int_t)profile->inputs.items[i].time_ms,
                                                 "blocks", blocks += found[i]));
    free(found);
    return points;
}

static json_t *json_of_blocks(const struct module_analysis *module, const struct function *function)
{
    json_t *blocks = json_array();
    function_each_block (block, module, function)
        if (block->count)
            blocks =
                json_push(blocks, json_pack("{sosIsIso}", "offset", json_of_offset(block->start),
                                            "size", (json_int_t)(block->end - block->start),
                                            "count", (json_int_t)block->count, "first_input",
                                            json_of_input(block->first_input)));
    return blocks;
}

static json_t *json_of_function(const struct analysis *analysis,
                                const struct module_analysis *module,
                                const struct function *function)
{
    json_t *object =
        json_pack("{sosososIsIsososo}", "name", json_of_function_name(module, function), "symbol",
                  escape_json(function->symbol), "offset", json_of_offset(function->offsets.start),
                  "size", (json_int_t)(function->offsets.end - function->offsets.start), "calls",
                  (json_int_t)function->calls, "first_input", json_of_input(function->first_input),
                  "blocks", json_of_ratio(function->ratios[METRIC_BLOCKS]), "branches",
                  json_of_ratio(function->ratios[METRIC_BRANCHES]));
    if (function->ratios[METRIC_LINES].total)
        object = json_put(object, "lines", json_of_ratio(function->ratios[METRIC_LINES]));
    if (function->place.line) {
        const char *path = analysis->sources.files.items[function->place.file].path;
        object = json_put(object, "file", escape_json(path));
        object = json_put(object, "line", json_integer(function->place.line));
    }
    return json_put(object, "executed", json_of_blocks(module, function));
}

static json_t *json_of_edge(const struct profile *profile, const struct profile_module *module,
                            const struct profile_edge *edge)
{
    json_t *object =
        json_pack("{sososssI}", "from", json_of_offset(edge->from), "to", json_of_offset(edge->to),
                  "kind", profile_edge_kinds[edge->kind], "count", (json_int_t)edge->count);
    const struct profile_module *target = &profile->modules.items[edge->to_module];
    return target == module ? object : json_put(object, "to_module", json_string(target->build_id));
}

static json_t *json_of_module_totals(const struct module_analysis *module)
{
    return json_pack("{sosssoso}", "name", escape_json(module->module->name), "build_id",
                     module->module->build_id, "path", escape_json(module->module->path), "totals",
                     json_of_ratios(module->ratios));
}

static json_t *json_of_module(const struct analysis *analysis, const struct module_analysis *module)
{
    json_t *functions = json_array(), *edges = json_array();
    vec_each (function, &module->functions)
        functions = json_push(functions, json_of_function(analysis, module, function));
    vec_each (edge, &module->counts->edges)
        edges = json_push(edges, json_of_edge(analysis->profile, module->counts, edge));
    json_t *object = json_of_module_totals(module);
    object = json_put(object, "link_base", json_of_offset(module->module->link_base));
    return json_put(json_put(object, "functions", functions), "edges", edges);
}

static json_t *json_of_files(const struct sources *sources)
{
    json_t *files = json_array();
    vec_each (file, &sources->files) {
        struct ratio lines = {0};
        vec_each (line, &file->lines)
            ratio_count(&lines, line->count);
        if (lines.total)
            files = json_push(files, json_pack("{soso}", "path", escape_json(file->path), "lines",
                                               json_of_ratio(lines)));
    }
    return files;
}

static int write_line(FILE *stream, json_t *value)
{
    int result = escape_dump_json(stream, value);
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
        modules = json_push(modules, json_of_module(analysis, module));
    vec_each (input, &analysis->profile->inputs)
        inputs = json_push(inputs, escape_json(input->path));
    json_t *object = json_put(json_of_heading("hwcov-report", analysis), "modules", modules);
    object = json_put(object, "files", json_of_files(&analysis->sources));
    object = json_put(object, "inputs", inputs);
    object = json_put(object, "growth", json_of_growth(analysis));
    object = json_put(object, "frontier", json_of_frontier(report->frontier, FRONTIER_ROWS));
    return write_line(stream, object);
}

int format_history(FILE *stream, const struct report *report)
{
    char now[sizeof "2000-01-01T00:00:00Z"] = "";
    struct tm parts;
    if (gmtime_r(&(time_t){time(NULL)}, &parts))
        strftime(now, sizeof now, "%FT%TZ", &parts);
    json_t *modules = json_array();
    vec_each (module, &report->analysis->modules)
        modules = json_push(modules, json_of_module_totals(module));
    json_t *object = json_of_heading("hwcov-history", report->analysis);
    object = json_put(object, "time", json_string(now));
    return write_line(stream, json_put(object, "modules", modules));
}

int format_frontier_json(FILE *stream, const struct frontier *frontier, size_t rows)
{
    json_t *object = json_of_heading("hwcov-frontier", frontier->analysis);
    return write_line(stream, json_put(object, "frontier", json_of_frontier(frontier, rows)));
}

static json_t *json_of_counts(const uint32_t counts[METRIC_LINES])
{
    json_t *object = json_object();
    for (enum metric metric = 0; metric < METRIC_LINES; metric++)
        object = json_put(object, metric_names[metric], json_integer(counts[metric]));
    return object;
}

static json_t *json_of_side(const struct function_change *change, enum diff_side side)
{
    json_t *object = json_of_counts(change->counts[side]);
    if (change->offsets[side] == PROFILE_NONE)
        return object;
    object = json_put(object, "offset", json_of_offset(change->offsets[side]));
    return json_put(object, "input", escape_json(change->inputs[side]));
}

static json_t *json_of_sum(const struct diff *diff, enum diff_side side)
{
    return json_put(json_of_counts(diff->counts[side]), "edges", json_integer(diff->edges[side]));
}

int format_diff_json(FILE *stream, const struct diff *diff)
{
    json_t *functions = json_array();
    vec_each (change, &diff->changes)
        functions = json_push(
            functions,
            json_pack("{sosososo}", "module", escape_json(change->module->module->name), "name",
                      json_of_function_name(change->module, change->function), "gained",
                      json_of_side(change, DIFF_GAINED), "lost", json_of_side(change, DIFF_LOST)));
    return write_line(stream, json_pack("{sssisososo}", "format", "hwcov-diff", "version", VERSION,
                                        "gained", json_of_sum(diff, DIFF_GAINED), "lost",
                                        json_of_sum(diff, DIFF_LOST), "functions", functions));
}
