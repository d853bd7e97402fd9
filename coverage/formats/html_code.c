/* The code of one function, for page/listing.js. */
#include <string.h>

#include "coverage/analysis/references.h"
#include "coverage/formats/html.h"
#include "image/code.h"
#include "image/symbols.h"

enum {
    MAX_SHOWN_STRING = 200
};

struct lister {
    struct page *page;
    const struct module_analysis *module;
    const struct function *function;
    /* Of the instruction before. */
    uint64_t count;
    struct source_place place;
};

static json_t *json_of_name(const char *symbol)
{
    char *name = symbols_demangle(symbol);
    json_t *string = name ? plain_json_exact(name) : NULL;
    free(name);
    return string;
}

/* "to": the offset of code; "string"; or "name": of an import or a variable. */
static json_t *add_reference(json_t *notes, const struct module_analysis *module,
                             struct reference reference)
{
    if (!reference.offset)
        return notes;
    const struct function *function = analysis_function_at(module, reference.offset);
    if (function && (!reference.is_address || function->offsets.start == reference.offset))
        return document_put(notes, "to", json_integer(reference.offset));
    const char *text = reference_string(module, reference);
    if (text)
        return document_put(notes, "string",
                            plain_json(text, strnlen(text, MAX_SHOWN_STRING), true));
    const struct symbol *object = symbols_object_at(module->module, reference.offset);
    const char *name = code_callee_name(module->module, reference.offset);
    if (!name && object && object->offset == reference.offset)
        name = object->name;
    return name && *name ? document_put(notes, "name", json_of_name(name)) : notes;
}

static uint64_t times_chosen(const struct module_analysis *module, const struct switch_jump *jump,
                             uint64_t target)
{
    const struct profile_module *counts = module->counts;
    if (!jump->was_read)
        return profile_count_at(counts, target);
    for (size_t i = profile_edges_from(counts, jump->offset);
         i < counts->edges.count && counts->edges.items[i].from == jump->offset; i++)
        if (counts->edges.items[i].to == target)
            return counts->edges.items[i].count;
    return 0;
}

/* [target, times chosen, its values or "default"] for each place that it can go. */
static json_t *json_of_cases(const struct module_analysis *module, const struct switch_jump *jump)
{
    json_t *rows = json_array();
    const struct switch_case *cases = module->cases.items;
    for (size_t i = jump->cases.start; i < jump->cases.end;) {
        uint32_t target = cases[i].target;
        bool is_default = target == jump->default_target;
        json_t *values = is_default ? json_string("default") : json_array();
        for (; i < jump->cases.end && cases[i].target == target; i++)
            if (jump->was_read && !is_default)
                values = document_push(values, json_integer(cases[i].value));
        rows =
            document_push(rows, json_pack("[IIo]", (json_int_t)target,
                                          (json_int_t)times_chosen(module, jump, target), values));
    }
    return rows;
}

/* "sides": how often it fell through, and jumped; or "cases". */
static json_t *add_decision(json_t *notes, const struct module_analysis *module,
                            const struct block *block)
{
    uint64_t counts[2];
    if (analysis_branch_counts(module, block, counts))
        return document_put(
            notes, "sides",
            json_pack("[II]", (json_int_t)counts[EDGE_NOT_TAKEN], (json_int_t)counts[EDGE_TAKEN]));
    const struct switch_jump *jump = analysis_switch_of(module, block);
    return jump && (jump->was_read || block->count)
               ? document_put(notes, "cases", json_of_cases(module, jump))
               : notes;
}

/* "input" starts a block. "count" and "place" hold until the next of their kind. */
static json_t *json_of_changes(struct lister *lister, const struct block *block, uint64_t offset)
{
    json_t *notes = json_object();
    if (offset == block->start)
        notes = document_put(notes, "input", page_name_input(lister->page, block->first_input));
    uint64_t count = block->count ? profile_count_at(lister->module->counts, offset) : 0;
    if (count != lister->count)
        notes = document_put(notes, "count", json_integer(count));
    struct source_place place = analysis_place_at(lister->module, offset);
    if (place.file != lister->place.file || place.line != lister->place.line)
        notes = document_put(notes, "place",
                             json_pack("[II]", (json_int_t)place.file, (json_int_t)place.line));
    lister->count = count;
    lister->place = place;
    return notes;
}

/* Appends [offset from the function's start, text, notes if there are any] for each instruction. */
static json_t *add_block(struct lister *lister, json_t *insns, const struct block *block)
{
    struct reference reference;
    for (uint64_t offset = block->start; offset < block->end; offset = reference.next) {
        reference = reference_at(lister->module, offset);
        json_t *notes =
            add_reference(json_of_changes(lister, block, offset), lister->module, reference);
        if (offset == block->last)
            notes = add_decision(notes, lister->module, block);
        char text[DISASSEMBLY_MAX_SIZE];
        analysis_insn_text(lister->module, offset, text);
        json_t *row =
            json_pack("[Is]", (json_int_t)(offset - lister->function->offsets.start), text);
        if (notes && !json_object_size(notes))
            json_decref(notes);
        else
            row = document_push(row, notes);
        insns = document_push(insns, row);
        lister->page->budget -= lister->page->budget != 0;
    }
    return insns;
}

int page_write_code(struct page *page, const struct module_analysis *module,
                    const struct function *function)
{
    if (!page->budget || table_find(&page->listed, (uintptr_t)function, 0))
        return 0;
    struct lister lister = {page, module, function};
    json_t *insns = json_array(), *lines = json_array();
    function_each_block (block, module, function)
        insns = add_block(&lister, insns, block);
    for (size_t i = function->lines.start; i < function->lines.end; i++) {
        const struct function_line *line = &module->lines.items[i];
        lines =
            document_push(lines, json_pack("[III]", (json_int_t)line->place.file,
                                           (json_int_t)line->place.line, (json_int_t)line->count));
    }
    char id[64];
    snprintf(id, sizeof id, "code-%td-%td", module - page->analysis->modules.items,
             function - module->functions.items);
    return page_write_data(page, id, json_pack("{soso}", "insns", insns, "lines", lines))
               ?: table_set(&page->listed, (uintptr_t)function, 0, true);
}
