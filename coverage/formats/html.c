/* The self-contained page. */
#include "coverage/formats/html.h"

#include "base/error.h"
#include "base/file.h"
#include "coverage/analysis/parts.h"
#include "coverage/analysis/references.h"
#include "coverage/formats/page_assets.h"

#define DEFAULT_BUDGET 400000
#define MAX_SOURCE_FILE (16 * MIB)
#define MAX_SOURCE_TOTAL (64 * MIB)

enum {
    FIRST_ENTRIES = 200, /* of the frontier, whose code is listed before any other */
    FIRST_PARTS = 10,    /* of a module, whose largest function is listed among the first */
};

json_t *page_name_input(struct page *page, uint32_t input)
{
    if (input != PROFILE_NONE && table_set(&page->inputs, input, 0, true) < 0)
        return NULL;
    return json_of_input(input);
}

int page_write_data(const struct page *page, const char *id, json_t *value)
{
    fprintf(page->stream, "<script type=\"application/json\" id=\"%s\">", id);
    int result = document_dump(page->stream, value);
    fputs("</script>\n", page->stream);
    return result;
}

static int write_code_at(struct page *page, const struct module_analysis *module, uint64_t offset)
{
    return page_write_code(page, module, analysis_function_at(module, offset));
}

/* Of the branches, and of the risky sites that they link to. */
static int write_frontier_code(struct page *page, const frontier_list *list, size_t rows)
{
    int result = 0;
    for (size_t i = 0; i < MIN(list->count, rows) && result == 0; i++) {
        const struct frontier_branch *branch = list->items[i];
        result = write_code_at(page, branch->module, branch->block->last);
        for (size_t n = 0; n < MIN(branch->reach.sites, COUNT_OF(branch->nearest)); n++)
            result =
                result ?: write_code_at(page, branch->nearest[n].module, branch->nearest[n].offset);
    }
    return result;
}

static int write_module_code(struct page *page, bool must_have_run)
{
    int result = 0;
    vec_each (module, &page->analysis->modules)
        vec_each (function, &module->functions)
            if (!must_have_run || function->ratios[METRIC_FUNCTIONS].covered)
                result = result ?: page_write_code(page, module, function);
    return result;
}

/* The budget goes first to what a reader is likeliest to open. `parts` has those of each module. */
static int write_code(struct page *page, const struct frontier *frontier, const struct parts *parts)
{
    int result = write_frontier_code(page, &frontier->entries, FIRST_ENTRIES);
    result = result ?: write_module_code(page, true);
    result = result ?: write_frontier_code(page, &frontier->entries, SIZE_MAX);
    result = result ?: write_frontier_code(page, &frontier->settings, SIZE_MAX);
    for (size_t i = 0; i < analysis_leading_modules(page->analysis); i++)
        for (size_t n = 0; n < MIN(parts[i].unrun.count, (size_t)FIRST_PARTS) && result == 0; n++)
            result = page_write_code(page, &page->analysis->modules.items[i],
                                     parts[i].unrun.items[n]->largest_unrun);
    return result ?: write_module_code(page, false);
}

static int write_sources(const struct page *page)
{
    const struct sources *sources = &page->analysis->sources;
    size_t room = MAX_SOURCE_TOTAL;
    int result = 0;
    for (size_t i = 0; i < sources->files.count && result == 0; i++) {
        const struct source_file *file = &sources->files.items[i];
        char *text, id[32];
        size_t size;
        if (!file->is_readable || !file->lines.count ||
            file_read(file->path, MIN(room, MAX_SOURCE_FILE), &text, &size) < 0)
            continue;
        room -= size;
        snprintf(id, sizeof id, "file-%zu", i);
        result = page_write_data(page, id, plain_json_exact(text));
        free(text);
    }
    return result;
}

/* [name, hint, part, offset, end, the same of its cold part, calls, file, line or 0, then covered
 * and total of blocks, branches and lines] */
static json_t *json_of_function(const struct module_analysis *module,
                                const struct function *function, uint32_t part)
{
    char hint[HINT_SIZE];
    reference_hint(module, function, hint);
    json_t *row = json_pack("[oo]", json_of_function_name(module, function), plain_json_line(hint));
    const uint64_t numbers[] = {part,
                                function->offsets.start,
                                function->offsets.end,
                                function->cold.offsets.start,
                                function->cold.offsets.end,
                                function->calls,
                                function->place.file,
                                function->place.line};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        row = document_push(row, json_integer(numbers[i]));
    for (enum metric metric = METRIC_BLOCKS; metric < METRIC_COUNT; metric++) {
        row = document_push(row, json_integer(function->ratios[metric].covered));
        row = document_push(row, json_integer(function->ratios[metric].total));
    }
    return row;
}

/* Its name; or if it is named after a function, the indexes [head, sample]. */
static json_t *json_of_part(const struct module_analysis *module, const struct part *part)
{
    const struct function *first = module->functions.items;
    return part->head ? json_pack("[II]", (json_int_t)(part->head - first),
                                  (json_int_t)(part->sample - first))
                      : plain_json_exact(part->name);
}

static json_t *json_of_module(const struct module_analysis *module, const struct parts *parts)
{
    json_t *functions = json_array(), *names = json_array();
    for (size_t i = 0; i < module->functions.count; i++)
        functions = document_push(
            functions, json_of_function(module, &module->functions.items[i], parts->indexes[i]));
    vec_each (part, &parts->list)
        names = document_push(names, json_of_part(module, part));
    return json_pack("{sososososo}", "name", plain_json_exact(module->name), "link_base",
                     document_hex(module->module->link_base), "totals",
                     json_of_ratios(module->ratios), "parts", names, "functions", functions);
}

static json_t *json_of_inputs(struct page *page, const json_t *growth)
{
    for (size_t i = 0; i < json_array_size(growth); i++)
        json_decref(page_name_input(page, document_number(json_array_get(growth, i), "input")));
    json_t *inputs = json_array();
    table_each (input, &page->inputs) {
        const char *path = profile_input_path(page->analysis->profile, input->first);
        inputs = document_push(inputs,
                               json_pack("[Io]", (json_int_t)input->first, plain_json_exact(path)));
    }
    return inputs;
}

static json_t *json_of_page(struct page *page, const struct parts *parts)
{
    const struct analysis *analysis = page->analysis;
    const struct profile *profile = analysis->profile;
    json_t *modules = json_array(), *files = json_array(), *growth = json_of_growth(analysis);
    for (size_t i = 0; i < analysis->modules.count; i++)
        modules = document_push(modules, json_of_module(&analysis->modules.items[i], &parts[i]));
    vec_each (file, &analysis->sources.files)
        files = document_push(files, plain_json_exact(file->path));
    size_t count = profile->inputs.count;
    return json_pack("{sososIsosososIsI}", "runs", json_of_runs(profile), "modules", modules,
                     "leading_modules", (json_int_t)analysis_leading_modules(analysis), "files",
                     files, "inputs", json_of_inputs(page, growth), "growth", growth, "input_count",
                     (json_int_t)count, "duration_ms",
                     (json_int_t)(count ? profile->inputs.items[count - 1].time_ms : 0));
}

int format_html(FILE *stream, const struct report *report)
{
    const struct analysis *analysis = report->analysis;
    struct page page = {stream, analysis, report->options.page_budget ?: DEFAULT_BUDGET};
    struct parts *parts = calloc(analysis->modules.count + 1, sizeof *parts);
    if (!parts)
        return fail_memory();
    int result = 0;
    for (size_t i = 0; i < analysis->modules.count && result == 0; i++)
        result = parts_init(&parts[i], &analysis->modules.items[i], &analysis->sources);
    fprintf(stream, "%s<style>\n%s</style>\n%s", PAGE_HEAD, PAGE_STYLE, PAGE_BODY);
    result = result ?: write_code(&page, report->frontier, parts);
    result = result ?: write_sources(&page);
    result = result ?: page_write_frontier(&page, report->frontier);
    result = result ?: page_write_data(&page, "report", json_of_page(&page, parts));
    fprintf(stream, "<script>\n%s</script>\n", PAGE_SCRIPT);
    for (size_t i = 0; i < analysis->modules.count; i++)
        parts_finish(&parts[i]);
    free(parts);
    table_finish(&page.listed);
    table_finish(&page.inputs);
    return result;
}
