/* The self-contained page. Its data is JSON in script elements. The code of each function and the
 * text of each file has an element of its own, which the page parses only when it is opened. */
#include <string.h>

#include "base/error.h"
#include "base/file.h"
#include "coverage/formats/json.h"
#include "coverage/formats/page_assets.h"
#include "image/code.h"
#include "image/symbols.h"

#define DEFAULT_BUDGET 400000
#define MAX_SOURCE_FILE (16 * MIB)
#define MAX_SOURCE_TOTAL (64 * MIB)

enum {
    FRONTIER_ROWS = 200
};

struct page {
    FILE *stream;
    const struct analysis *analysis;
    uint64_t budget;     /* instructions that may still be listed */
    struct table listed; /* functions, by address */
    struct table inputs; /* those that the page names */
};

static json_t *name_input(struct page *page, uint32_t input)
{
    if (input != PROFILE_NONE && table_set(&page->inputs, input, 0, true) < 0)
        return NULL;
    return json_of_input(input);
}

static int write_data(FILE *stream, const char *id, json_t *value)
{
    fprintf(stream, "<script type=\"application/json\" id=\"%s\">", id);
    int result = document_dump(stream, value);
    fputs("</script>\n", stream);
    return result;
}

/* [offset in the function, text, count if it is not the block's] */
static json_t *json_of_insns(struct page *page, const struct module_analysis *module,
                             const struct function *function, const struct block *block)
{
    json_t *insns = json_array();
    struct insn insn;
    for (uint64_t offset = block->start;
         offset < block->end && code_decode(module->module, offset, &insn); offset += insn.size) {
        char text[DISASSEMBLY_MAX_SIZE];
        analysis_insn_text(module, offset, text);
        json_t *row = json_pack("[Is]", (json_int_t)(offset - function->offsets.start), text);
        uint64_t count = block->count ? profile_count_at(module->counts, offset) : 0;
        insns = document_push(
            insns, count == block->count ? row : document_push(row, json_integer(count)));
        page->budget -= page->budget != 0;
    }
    return insns;
}

static json_t *json_of_callee(const struct module_analysis *module, const struct block *block)
{
    if (block->class != INSN_CALL && block->class != INSN_JUMP)
        return json_null();
    const struct function *callee = analysis_function_at(module, block->target);
    if (callee)
        return callee->offsets.start == block->target
                   ? json_integer(callee - module->functions.items)
                   : json_null();
    const char *import = code_callee_name(module->module, block->target);
    char *name = import ? symbols_demangle(import) : NULL;
    json_t *string = plain_json_exact(name);
    free(name);
    return string;
}

/* [count, first input, instructions, callee, [not taken, taken, file, line] if it branches] */
static json_t *json_of_block(struct page *page, const struct module_analysis *module,
                             const struct function *function, const struct block *block)
{
    json_t *row =
        json_pack("[Iooo]", (json_int_t)block->count, name_input(page, block->first_input),
                  json_of_insns(page, module, function, block), json_of_callee(module, block));
    uint64_t counts[2];
    if (!analysis_branch_counts(module, block, counts))
        return row;
    struct source_place place = analysis_place_at(module, block->last);
    return document_push(row, json_pack("[IIII]", (json_int_t)counts[EDGE_NOT_TAKEN],
                                        (json_int_t)counts[EDGE_TAKEN], (json_int_t)place.file,
                                        (json_int_t)place.line));
}

static int write_listing(struct page *page, const struct module_analysis *module,
                         const struct function *function)
{
    if (!page->budget || table_find(&page->listed, (uintptr_t)function, 0))
        return 0;
    json_t *blocks = json_array(), *lines = json_array();
    function_each_block (block, module, function)
        blocks = document_push(blocks, json_of_block(page, module, function, block));
    for (size_t i = function->lines.start; i < function->lines.end; i++) {
        const struct function_line *line = &module->lines.items[i];
        lines =
            document_push(lines, json_pack("[III]", (json_int_t)line->place.file,
                                           (json_int_t)line->place.line, (json_int_t)line->count));
    }
    char id[64];
    snprintf(id, sizeof id, "code-%td-%td", module - page->analysis->modules.items,
             function - module->functions.items);
    return write_data(page->stream, id, json_pack("{soso}", "blocks", blocks, "lines", lines))
               ?: table_set(&page->listed, (uintptr_t)function, 0, true);
}

/* The budget goes to the frontier, then to what ran, then to the rest. */
static int write_listings(struct page *page, const struct frontier *frontier)
{
    int result = 0;
    for (size_t i = 0; i < MIN(frontier->entries.count, (size_t)FRONTIER_ROWS) && !result; i++) {
        const struct frontier_branch *branch = frontier->entries.items[i];
        result = write_listing(page, branch->module,
                               analysis_function_at(branch->module, branch->block->start));
    }
    for (int must_have_run = 1; must_have_run >= 0; must_have_run--)
        vec_each (module, &page->analysis->modules)
            vec_each (function, &module->functions)
                if (!must_have_run || function->ratios[METRIC_FUNCTIONS].covered)
                    result = result ?: write_listing(page, module, function);
    return result;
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
        result = write_data(page->stream, id, plain_json_exact(text));
        free(text);
    }
    return result;
}

/* [name, offset, size, calls, first input, file or -1, line, then covered and total of blocks,
 * branches and lines] */
static json_t *json_of_function(struct page *page, const struct module_analysis *module,
                                const struct function *function)
{
    struct source_place place = function->place;
    json_t *row = json_pack("[oIIIoII]", json_of_function_name(module, function),
                            (json_int_t)function->offsets.start,
                            (json_int_t)(function->offsets.end - function->offsets.start),
                            (json_int_t)function->calls, name_input(page, function->first_input),
                            place.line ? (json_int_t)place.file : -1, (json_int_t)place.line);
    for (enum metric metric = METRIC_BLOCKS; metric < METRIC_COUNT; metric++) {
        row = document_push(row, json_integer(function->ratios[metric].covered));
        row = document_push(row, json_integer(function->ratios[metric].total));
    }
    return row;
}

static json_t *json_of_modules(struct page *page)
{
    json_t *modules = json_array();
    vec_each (module, &page->analysis->modules) {
        json_t *functions = json_array();
        vec_each (function, &module->functions)
            functions = document_push(functions, json_of_function(page, module, function));
        modules = document_push(modules,
                                json_pack("{sosssososo}", "name", plain_json_exact(module->name),
                                          "build_id", module->module->build_id, "link_base",
                                          document_hex(module->module->link_base), "totals",
                                          json_of_ratios(module->ratios), "functions", functions));
    }
    return modules;
}

static json_t *json_of_page(struct page *page, const struct frontier *frontier)
{
    const struct analysis *analysis = page->analysis;
    const struct profile *profile = analysis->profile;
    json_t *modules = json_of_modules(page), *files = json_array(), *inputs = json_array();
    vec_each (file, &analysis->sources.files)
        files = document_push(files, plain_json_exact(file->path));
    table_each (input, &page->inputs)
        inputs = document_push(
            inputs, json_pack("[Io]", (json_int_t)input->first,
                              plain_json_exact(profile_input_path(profile, input->first))));
    size_t count = profile->inputs.count;
    return json_pack("{sososososososIsIso}", "runs", json_of_runs(profile), "totals",
                     json_of_ratios(analysis->ratios), "modules", modules, "files", files, "inputs",
                     inputs, "growth", json_of_growth(analysis), "input_count", (json_int_t)count,
                     "duration_ms",
                     (json_int_t)(count ? profile->inputs.items[count - 1].time_ms : 0), "frontier",
                     json_of_frontier(frontier, FRONTIER_ROWS));
}

int format_html(FILE *stream, const struct report *report)
{
    struct page page = {stream, report->analysis, report->options.page_budget ?: DEFAULT_BUDGET};
    fprintf(stream, "%s<style>\n%s</style>\n%s", PAGE_HEAD_HTML, PAGE_STYLE_CSS, PAGE_BODY_HTML);
    int result = write_listings(&page, report->frontier);
    result = result ?: write_sources(&page);
    result = result ?: write_data(stream, "report", json_of_page(&page, report->frontier));
    fprintf(stream, "<script>\n%s%s%s%s</script>\n", PAGE_DATA_JS, PAGE_CHARTS_JS, PAGE_LISTING_JS,
            PAGE_MAIN_JS);
    table_finish(&page.listed);
    table_finish(&page.inputs);
    return result;
}
