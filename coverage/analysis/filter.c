/* Leaves out what the user's globs and lcov's markers exclude. Lines go by their place in the
 * source, wherever their code was inlined. A block goes with the last of its lines, and a function
 * with the last of its blocks, or by its own name and file. */
#include <inttypes.h>
#include <string.h>

#include "base/search.h"
#include "base/text.h"
#include "coverage/analysis/markers.h"
#include "coverage/analysis/steps.h"

struct file_filter {
    bool is_kept;
    struct hidden_lines hidden;
};

struct filter {
    struct selection paths, functions;
    struct file_filter *files; /* as many as the sources have */
};

static bool hides_line(const struct filter *filter, struct source_place place)
{
    const struct file_filter *file = place.line ? &filter->files[place.file] : NULL;
    return file && (!file->is_kept || range_list_holds(&file->hidden.lines, place.line));
}

static bool hides_branch(const struct filter *filter, struct source_place place)
{
    return hides_line(filter, place) ||
           (place.line && range_list_holds(&filter->files[place.file].hidden.branches, place.line));
}

/* Its lines count as those of the function around it, which goes on after it. */
static bool is_nested(const struct source_function *function)
{
    return text_starts_with(function->name, "_ZZ") ||
           text_starts_with(function->name, "operator()") || strstr(function->name, "closure");
}

/* DWARF does not say where a function's text ends, so it has the lines up to the next one. Those
 * that start on one line, such as the instances of a template, share them. */
static int hide_functions(struct filter *filter, const struct source_file *file, range_list *hidden)
{
    struct range lines = {0};
    bool is_kept = !filter->functions.globs->include.count;
    int result = 0;
    vec_each (function, &file->functions) {
        if (is_nested(function))
            continue;
        if (function->line != lines.start) {
            lines.end = function->line;
            result = result < 0 || is_kept ? result : vec_push(hidden, lines);
            lines.start = function->line;
            is_kept = false;
        }
        is_kept |= selection_keeps_function(&filter->functions, function->name);
    }
    lines.end = UINT64_MAX;
    return result < 0 || is_kept ? result : vec_push(hidden, lines);
}

static int judge_file(struct filter *filter, const struct source_file *file, bool reads_markers,
                      struct file_filter *verdict)
{
    verdict->is_kept = selection_keeps_path(&filter->paths, file->path);
    int result = hide_functions(filter, file, &verdict->hidden.lines);
    if (result == 0 && verdict->is_kept && reads_markers && file->is_readable && file->lines.count)
        result = markers_read(file->path, &verdict->hidden);
    range_list_normalize(&verdict->hidden.lines);
    range_list_normalize(&verdict->hidden.branches);
    return result;
}

static void filter_file(const struct filter *filter, struct source_file *file, uint32_t index)
{
    size_t kept = 0;
    vec_each (line, &file->lines)
        if (!hides_line(filter, (struct source_place){index, line->line}))
            file->lines.items[kept++] = *line;
    file->lines.count = kept;
    kept = 0;
    vec_each (branch, &file->branches)
        if (!hides_branch(filter, (struct source_place){index, branch->line}))
            file->branches.items[kept++] = *branch;
    file->branches.count = kept;
    kept = 0;
    vec_each (function, &file->functions) {
        if (hides_line(filter, (struct source_place){index, function->line}))
            free(function->name);
        else
            file->functions.items[kept++] = *function;
    }
    file->functions.count = kept;
}

static bool hides_block(const struct filter *filter, const struct module_analysis *module,
                        const struct block *block)
{
    size_t first = vec_partition(&module->rows, row, row->end <= block->start), next = first;
    for (; next < module->rows.count && module->rows.items[next].start < block->end; next++)
        if (!hides_line(filter, module->rows.items[next].place))
            return false;
    return next > first;
}

static bool keeps_function(struct filter *filter, const struct module_analysis *module,
                           const struct function *function)
{
    char unnamed[sizeof "sub_ffffffffffffffff"];
    snprintf(unnamed, sizeof unnamed, "sub_%" PRIx64,
             module->module->link_base + function->offsets.start);
    struct source_place place =
        function->place.line ? function->place : analysis_place_at(module, function->offsets.start);
    return selection_keeps_function(&filter->functions, function->symbol ?: unnamed) &&
           (place.line ? filter->files[place.file].is_kept : !filter->paths.globs->include.count);
}

static void filter_blocks(struct filter *filter, struct module_analysis *module,
                          struct function *function)
{
    bool is_kept = keeps_function(filter, module, function);
    struct ratio blocks = {0}, branches = {0};
    function_each_block (each, module, function) {
        struct block *block = &module->blocks.items[each - module->blocks.items];
        block->is_hidden = !is_kept || hides_block(filter, module, block);
        block->hides_branch =
            block->is_hidden || hides_branch(filter, analysis_place_at(module, block->last));
        if (!block->is_hidden)
            ratio_count(&blocks, block->count);
        uint64_t sides[2];
        if (analysis_branch_counts(module, block, sides)) {
            ratio_count(&branches, sides[EDGE_NOT_TAKEN]);
            ratio_count(&branches, sides[EDGE_TAKEN]);
        }
    }
    function->ratios[METRIC_BLOCKS] = blocks;
    function->ratios[METRIC_BRANCHES] = branches;
}

/* `seen` gets the module's lines, with whether each has run. */
static int filter_lines(const struct filter *filter, struct module_analysis *module,
                        struct function *function, struct table *seen)
{
    struct ratio ratio = {0};
    for (size_t i = function->lines.start; i < function->lines.end; i++) {
        struct function_line line = module->lines.items[i];
        if (hides_line(filter, line.place))
            continue;
        uint64_t *has_run = table_insert(seen, line.place.file, line.place.line);
        if (!has_run)
            return -ERROR_MEMORY;
        *has_run |= line.count != 0;
        module->lines.items[function->lines.start + ratio.total] = line;
        ratio_count(&ratio, line.count);
    }
    function->lines.end = function->lines.start + ratio.total;
    function->ratios[METRIC_LINES] = ratio;
    return 0;
}

static int filter_module(struct filter *filter, struct module_analysis *module)
{
    struct table lines = {0};
    size_t kept = 0;
    int result = 0;
    vec_each (function, &module->functions) {
        filter_blocks(filter, module, function);
        result = result ?: filter_lines(filter, module, function, &lines);
        if (function->ratios[METRIC_BLOCKS].total) {
            module->functions.items[kept++] = *function;
            continue;
        }
        /* They now belong to no function, so nothing is to lead to them. */
        function_each_block (block, module, function)
            module->blocks.items[block - module->blocks.items].count = 0;
    }
    module->functions.count = kept;
    module->ratios[METRIC_LINES] = (struct ratio){0};
    table_each (line, &lines)
        ratio_count(&module->ratios[METRIC_LINES], line->value);
    table_finish(&lines);
    return result;
}

int filter_apply(struct analysis *analysis, const struct analysis_options *options)
{
    struct sources *sources = &analysis->sources;
    struct filter filter = {{&options->sources},
                            {&options->functions},
                            calloc(sources->files.count + 1, sizeof *filter.files)};
    if (!filter.files)
        return fail_memory();
    bool has_effect = analysis_is_filtered(options);
    int result = 0;
    for (size_t i = 0; i < sources->files.count && result == 0; i++) {
        struct file_filter *file = &filter.files[i];
        result = judge_file(&filter, &sources->files.items[i], !options->no_markers, file);
        has_effect |= file->hidden.lines.count || file->hidden.branches.count;
    }
    for (size_t i = 0; i < analysis->modules.count && has_effect && result == 0; i++)
        result = filter_module(&filter, &analysis->modules.items[i]);
    for (size_t i = 0; i < sources->files.count && has_effect; i++)
        filter_file(&filter, &sources->files.items[i], i);
    for (size_t i = 0; i < sources->files.count; i++) {
        vec_finish(&filter.files[i].hidden.lines);
        vec_finish(&filter.files[i].hidden.branches);
    }
    free(filter.files);
    selection_finish(&filter.paths, "source");
    selection_finish(&filter.functions, "function");
    return result;
}
