/* Line counts from DWARF. In one copy of its code, a line has the highest count of its rows. */
#include <dwarf.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "coverage/analysis/steps.h"
#include "coverage/analysis/unit.h"
#include "image/code.h"
#include "image/symbols.h"

struct line_reader {
    struct unit unit;
    struct table lines; /* of the module: whether each has run */
    const char *damage; /* libdw's message for the first unit that it refused */
};

struct row {
    Dwarf_Addr address;
    const char *file;
    int line;
    bool is_statement, ends_sequence;
};

static struct row read_row(Dwarf_Lines *lines, size_t index)
{
    struct row row = {.ends_sequence = true};
    Dwarf_Line *line = dwarf_onesrcline(lines, index);
    if (line) {
        dwarf_lineaddr(line, &row.address);
        dwarf_lineno(line, &row.line);
        dwarf_linebeginstatement(line, &row.is_statement);
        dwarf_lineendsequence(line, &row.ends_sequence);
        row.file = dwarf_linesrc(line, NULL, NULL);
    }
    return row;
}

/* A row may hold several blocks, as when it starts in one arm of a conditional expression. */
static uint64_t highest_count(const struct profile_module *counts, const struct source_row *row)
{
    uint64_t highest = profile_count_at(counts, row->start);
    for (const struct profile_span *span = profile_span_from(counts, row->start);
         span && span < counts->spans.items + counts->spans.count && span->start < row->end; span++)
        highest = MAX(highest, span->count);
    return highest;
}

/* `is_sample` is false for an instruction that the compiler moved away from its statement. */
static int add_row(struct unit *unit, const struct row *row, uint64_t end, bool is_sample)
{
    struct module_analysis *module = unit->module;
    const struct function *function = unit_function_at(unit, row->address);
    uint64_t offset = row->address - module->module->link_base;
    if (!function || !analysis_block_at(module, offset))
        return 0;
    struct source_row code = {
        offset, MIN(end - module->module->link_base, function_part_end(function, offset))};
    int result = unit_place(unit, row->file, row->line, &code.place);
    if (result < 0 || !code.place.line)
        return result;
    struct sample sample = {
        offset,     function - module->functions.items,   0,
        code.place, highest_count(module->counts, &code), code.start == code.end};
    if (code.start < code.end)
        result = vec_push(&module->rows, code);
    return result < 0 || !is_sample ? result : vec_push(&unit->samples, sample);
}

static int read_rows(struct unit *unit, Dwarf_Lines *lines, size_t count)
{
    struct row statement = {0}, row = read_row(lines, 0);
    int result = 0;
    for (size_t i = 1; i < count && result == 0; i++) {
        struct row next = read_row(lines, i);
        if (row.is_statement)
            statement = row;
        bool continues =
            row.line == statement.line && row.file == statement.file && row.address < next.address;
        if (!row.ends_sequence)
            result = add_row(unit, &row, next.address, row.is_statement || continues);
        row = next;
    }
    return result;
}

static int compare_lines(const struct sample *a, const struct sample *b)
{
    return COMPARE(a->function, b->function)
               ?: COMPARE(a->place.file, b->place.file) ?: COMPARE(a->place.line, b->place.line);
}

/* The highest count of each copy comes first. */
static int compare_samples(const void *left, const void *right)
{
    const struct sample *a = left, *b = right;
    return compare_lines(a, b) ?: COMPARE(a->copy, b->copy) ?: COMPARE(b->count, a->count);
}

static int add_line(struct line_reader *reader, const struct sample *line, uint64_t count)
{
    uint64_t *has_run = table_insert(&reader->lines, line->place.file, line->place.line);
    if (!has_run)
        return -ERROR_MEMORY;
    *has_run |= count != 0;
    struct module_analysis *module = reader->unit.module;
    struct function *function = &module->functions.items[line->function];
    ratio_count(&function->ratios[METRIC_LINES], count);
    function->lines.end = module->lines.count + 1;
    function->lines.start = function->lines.end - function->ratios[METRIC_LINES].total;
    return vec_push(&module->lines, (struct function_line){line->place, count})
               ?: sources_add_line(reader->unit.sources, line->place, count);
}

static int add_samples(struct line_reader *reader)
{
    struct unit *unit = &reader->unit;
    vec_sort(&unit->samples, compare_samples);
    const struct sample *samples = unit->samples.items;
    int result = 0;
    for (size_t first = 0, i; first < unit->samples.count && result == 0; first = i) {
        uint64_t count = samples[first].count;
        for (i = first + 1; i < unit->samples.count && !compare_lines(&samples[first], &samples[i]);
             i++)
            if (samples[i].copy != samples[i - 1].copy)
                count = count_add(count, samples[i].count);
        result = add_line(reader, &samples[first], count);
    }
    return result;
}

static int read_unit(struct line_reader *reader)
{
    struct unit *unit = &reader->unit;
    Dwarf_Lines *lines;
    size_t count;
    if (dwarf_getsrclines(&unit->die, &lines, &count) != 0) {
        reader->damage = reader->damage ?: dwarf_errmsg(-1);
        return 0;
    }
    unit->number++;
    unit->samples.count = 0;
    table_clear(&unit->file_index);
    int result = read_rows(unit, lines, count);
    result = result ?: unit_read_scopes(unit);
    return result ?: add_samples(reader);
}

static int read_units(struct line_reader *reader, Dwarf *dwarf)
{
    int result = 0, status = 0;
    uint8_t type;
    for (Dwarf_CU *unit = NULL;
         result == 0 &&
         (status = dwarf_get_units(dwarf, unit, &unit, NULL, &type, &reader->unit.die, NULL)) == 0;)
        if (type != DW_UT_type && type != DW_UT_partial)
            result = read_unit(reader);
    if (status < 0)
        reader->damage = reader->damage ?: dwarf_errmsg(-1);
    return result;
}

static int compare_rows(const void *left, const void *right)
{
    const struct source_row *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

static int add_branches(const struct module_analysis *module, struct sources *sources)
{
    int result = 0;
    vec_each (block, &module->blocks) {
        uint64_t counts[2];
        if (!analysis_branch_counts(module, block, counts))
            continue;
        struct source_place place = analysis_place_at(module, block->last);
        if (place.line)
            result = result ?: sources_add_branch(sources, place, counts);
    }
    return result;
}

/* With only line tables, as from -gline-tables-only, a function is where its first instruction is.
 */
static int place_other_functions(struct module_analysis *module, struct sources *sources)
{
    int result = 0;
    vec_each (function, &module->functions) {
        /* A symbol with a dot is a part or a clone of another function. */
        if (function->place.line || !function->symbol || strchr(function->symbol, '.'))
            continue;
        function->place = analysis_place_at(module, function->offsets.start);
        if (function->place.line)
            result = result
                         ?: sources_add_function(sources, function->place, function->symbol,
                                                 function->calls);
    }
    return result;
}

static int read_dwarf(struct module_analysis *module, struct sources *sources, Dwarf *dwarf)
{
    struct line_reader reader = {
        {module, sources, calloc(module->functions.count + 1, sizeof *reader.unit.owners)}};
    int result = reader.unit.owners ? read_units(&reader, dwarf) : fail_memory();
    if (reader.damage)
        log_warning(
            "%s has damaged debug information (%s), so some or all of its lines are missing",
            module->module->path, reader.damage);
    table_each (line, &reader.lines)
        ratio_count(&module->ratios[METRIC_LINES], line->value);
    vec_sort(&module->rows, compare_rows);
    free(reader.unit.owners);
    table_finish(&reader.unit.file_index);
    vec_finish(&reader.unit.samples);
    vec_finish(&reader.unit.definitions);
    table_finish(&reader.unit.inlined_calls);
    table_finish(&reader.lines);
    result = result ?: place_other_functions(module, sources);
    return result ?: add_branches(module, sources);
}

int lines_read(struct module_analysis *module, struct sources *sources)
{
    const char *path = symbols_debug_path(module->module) ?: module->module->path;
    /* libdw unpacks sections in place, so it cannot share the module's read-only bytes. */
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
    int result = 0;
    if (code_find_section(elf, ".debug_line", NULL) ||
        code_find_section(elf, ".zdebug_line", NULL)) {
        Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
        result = read_dwarf(module, sources, dwarf);
        dwarf_end(dwarf);
    }
    elf_end(elf);
    close(fd);
    return result;
}
