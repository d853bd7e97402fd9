#include <inttypes.h>
#include <string.h>

#include "base/search.h"
#include "base/text.h"
#include "coverage/analysis/steps.h"
#include "image/code.h"
#include "image/symbols.h"

const char *const metric_names[] = {"functions", "blocks", "branches", "lines", NULL};
const char *const role_names[] = {"program", "library", "unused"};

static void add_ratios(struct ratio *sum, const struct ratio *added)
{
    /* Lines are not additive: functions and modules share them. */
    for (enum metric metric = 0; metric < METRIC_LINES; metric++) {
        sum[metric].covered += added[metric].covered;
        sum[metric].total += added[metric].total;
    }
}

static int compare_modules(const void *left, const void *right)
{
    const struct module_analysis *a = left, *b = right;
    int order = COMPARE(a->role, b->role);
    order = order ?: COMPARE(b->ratios[METRIC_BLOCKS].covered, a->ratios[METRIC_BLOCKS].covered);
    order = order ?: strcmp(text_base_name(a->counts->path), text_base_name(b->counts->path));
    return order ?: strcmp(a->counts->build_id, b->counts->build_id);
}

static bool ends_in(const char *path, const char *end)
{
    size_t length = strlen(path), wanted = strlen(end);
    return length >= wanted && strcmp(path + length - wanted, end) == 0 &&
           (length == wanted || path[length - wanted - 1] == '/');
}

static bool is_shared(const struct analysis *analysis, const struct module_analysis *module,
                      const char *end)
{
    vec_each (other, &analysis->profile->modules)
        if (other != module->counts && ends_in(other->path, end))
            return true;
    return false;
}

/* Where even the path is shared, as by a file that was replaced, the build id tells them apart. */
static int name_module(const struct analysis *analysis, struct module_analysis *module)
{
    const char *path = module->counts->path, *end = text_base_name(path);
    if (!is_shared(analysis, module, end)) {
        module->name = text_format("%s", module->module->name);
        return module->name ? 0 : -ERROR_MEMORY;
    }
    while (end > path && is_shared(analysis, module, end)) {
        const char *slash = memrchr(path, '/', end - 1 - path);
        end = slash ? slash + 1 : path;
    }
    module->name = is_shared(analysis, module, end)
                       ? text_format("%s@%s", text_base_name(path), module->counts->build_id)
                       : text_format("%s", end);
    return module->name ? 0 : -ERROR_MEMORY;
}

static int open_modules(struct analysis *analysis, const struct analysis_options *options)
{
    int result = module_store_create(&analysis->store);
    vec_each (counts, &analysis->profile->modules) {
        struct module_analysis module = {counts};
        result = result ?: binaries_open(analysis, &module, &options->binaries);
        if (module.module)
            result = result ?: vec_push(&analysis->modules, module);
    }
    if (result == 0 && !analysis->modules.count)
        return fail(ERROR_INPUT,
                    "no binary of %s is here; name them, or their folder, with --binary",
                    analysis->profile->origin ?: "the coverage");
    return result;
}

static int read_code(struct module_analysis *module)
{
    if (module->module->extent >= UINT32_MAX - INSN_MAX_SIZE)
        return fail(ERROR_LIMIT, "%s spans more than 4 GiB", module->module->path);
    module->runtime_start = code_runtime_start(module->module);
    int result = functions_find(module) ?: blocks_cut(module);
    result = result ?: switches_read(module);
    result = result ?: cold_parts_join(module);
    return result ?: switches_guess(module);
}

static void finish_module(struct module_analysis *module)
{
    free(module->name);
    vec_finish(&module->functions);
    vec_finish(&module->cold_parts);
    vec_finish(&module->switches);
    vec_finish(&module->cases);
    vec_finish(&module->blocks);
    vec_finish(&module->rows);
    vec_finish(&module->lines);
}

static int drop_empty_modules(struct analysis *analysis, const struct analysis_options *options)
{
    size_t kept = 0;
    vec_each (module, &analysis->modules) {
        if (module->functions.count)
            analysis->modules.items[kept++] = *module;
        else
            finish_module(module);
    }
    analysis->modules.count = kept;
    if (kept)
        return 0;
    return fail(ERROR_INPUT, "the filters leave no code to report on%s",
                options->sources.include.count && !analysis->sources.files.count
                    ? "; no binary has debug information, so choose by function or --module"
                    : "; give wider globs");
}

static void add_up(struct analysis *analysis)
{
    vec_each (module, &analysis->modules) {
        vec_each (function, &module->functions)
            add_ratios(module->ratios, function->ratios);
        add_ratios(analysis->ratios, module->ratios);
    }
    vec_each (file, &analysis->sources.files) {
        analysis->sources.has_readable |= file->is_readable && file->lines.count;
        vec_each (line, &file->lines)
            ratio_count(&analysis->ratios[METRIC_LINES], line->count);
    }
}

int analysis_init(struct analysis *analysis, const struct profile *profile,
                  const struct analysis_options *options)
{
    *analysis = (struct analysis){profile, .sources.maps = options->source_maps};
    int result = open_modules(analysis, options);
    vec_each (module, &analysis->modules) {
        result = result ?: name_module(analysis, module);
        result = result ?: read_code(module);
        result = result ?: role_find(analysis, module);
    }
    vec_each (list, &options->symbol_lists)
        result = result ?: names_take(analysis, *list);
    vec_each (module, &analysis->modules)
        if (result == 0 && !options->skips_lines)
            result = lines_read(module, &analysis->sources);
    sources_settle(&analysis->sources);
    result = result ?: filter_apply(analysis, options);
    if (result == 0 && analysis_is_filtered(options))
        result = drop_empty_modules(analysis, options);
    add_up(analysis);
    vec_sort(&analysis->modules, compare_modules);
    return result;
}

void analysis_finish(struct analysis *analysis)
{
    vec_each (module, &analysis->modules)
        finish_module(module);
    vec_finish(&analysis->modules);
    text_list_free(&analysis->names);
    sources_finish(&analysis->sources);
    module_store_destroy(analysis->store);
    analysis->store = NULL;
}

size_t analysis_leading_modules(const struct analysis *analysis)
{
    return vec_partition(&analysis->modules, module, module->role != ROLE_UNUSED)
               ?: analysis->modules.count;
}

bool analysis_leads_with_lines(const struct analysis *analysis)
{
    for (size_t i = 0; i < analysis_leading_modules(analysis); i++)
        if (analysis->modules.items[i].ratios[METRIC_LINES].total)
            return true;
    return false;
}

static const struct function *find_hot_part(const struct module_analysis *module, uint64_t offset)
{
    size_t index = vec_partition(&module->functions, function, function->offsets.start <= offset);
    const struct function *found = index ? &module->functions.items[index - 1] : NULL;
    return found && offset < found->offsets.end ? found : NULL;
}

const struct function *analysis_function_at(const struct module_analysis *module, uint64_t offset)
{
    size_t index = vec_partition(&module->cold_parts, part, part->offsets.start <= offset);
    const struct cold_part *part = index ? &module->cold_parts.items[index - 1] : NULL;
    return find_hot_part(module, part && offset < part->offsets.end ? part->owner : offset);
}

const struct block *analysis_block_at(const struct module_analysis *module, uint64_t offset)
{
    size_t index = vec_partition(&module->blocks, block, block->start <= offset);
    const struct block *found = index ? &module->blocks.items[index - 1] : NULL;
    return found && offset < found->end ? found : NULL;
}

const struct switch_jump *analysis_switch_of(const struct module_analysis *module,
                                             const struct block *block)
{
    size_t index = vec_partition(&module->switches, jump, jump->offset <= block->last);
    const struct switch_jump *found = index ? &module->switches.items[index - 1] : NULL;
    return found && found->offset == block->last ? found : NULL;
}

struct source_place analysis_place_at(const struct module_analysis *module, uint64_t offset)
{
    size_t index = vec_partition(&module->rows, row, row->start <= offset);
    const struct source_row *found = index ? &module->rows.items[index - 1] : NULL;
    return found && offset < found->end ? found->place : (struct source_place){0};
}

char *analysis_function_name(const struct module_analysis *module, const struct function *function)
{
    if (!function->symbol)
        return text_format("sub_%" PRIx64, module->module->link_base + function->offsets.start);
    char *name = symbols_demangle(function->symbol);
    if (!name)
        (void)fail_memory();
    return name;
}

const char *analysis_callee_name(const struct module_analysis *module, uint64_t offset)
{
    const struct function *function = find_hot_part(module, offset);
    if (function && function->offsets.start == offset && function->symbol)
        return function->symbol;
    return code_callee_name(module->module, offset);
}

bool analysis_hides(const struct module_analysis *module, uint64_t offset)
{
    const struct block *block = analysis_block_at(module, offset);
    return block && block->is_hidden;
}

bool analysis_branch_counts(const struct module_analysis *module, const struct block *block,
                            uint64_t counts[2])
{
    const range_list *scope = &module->counts->scope;
    if (block->class != INSN_CONDITIONAL || block->hides_branch || block->target == block->end ||
        !range_list_holds(scope, block->target) || !range_list_holds(scope, block->end))
        return false;
    for (enum edge_kind kind = EDGE_NOT_TAKEN; kind <= EDGE_TAKEN; kind++) {
        const struct profile_edge *side = profile_find_side(module->counts, block->last, kind);
        counts[kind] = side ? side->count : 0;
    }
    return true;
}

void analysis_insn_text(const struct module_analysis *module, uint64_t offset,
                        char text[DISASSEMBLY_MAX_SIZE])
{
    size_t available = 0;
    const uint8_t *bytes = module_bytes_at(module->module, offset, &available);
    instruction_format(module->module->isa, bytes, available, module->module->link_base + offset,
                       text);
}

void analysis_decode(const struct module_analysis *module, uint64_t offset, struct instruction *op,
                     struct operands *operands)
{
    code_describe(module->module, offset, module->module->link_base, op,
                  operands ?: &(struct operands){0});
}
