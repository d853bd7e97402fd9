/* An inlined function is called as often as its entries ran. Code that it shares with other
 * paths does not make it called, and one whose instructions the compiler moved or dropped can be
 * missed. */
#include "coverage/analysis/unit.h"

#include <dwarf.h>
#include <string.h>

#include "base/error.h"
#include "base/search.h"
#include "base/text.h"

enum {
    MAX_SCOPE_DEPTH = 512
};

struct function *unit_function_at(const struct unit *unit, uint64_t address)
{
    const struct module_analysis *module = unit->module;
    const struct function *function =
        analysis_function_at(module, address - module->module->link_base);
    if (!function)
        return NULL;
    size_t index = function - module->functions.items;
    if (!unit->owners[index])
        unit->owners[index] = unit->number;
    return unit->owners[index] == unit->number ? &module->functions.items[index] : NULL;
}

int unit_place(struct unit *unit, const char *name, uint64_t line, struct source_place *place)
{
    *place = (struct source_place){0};
    if (!name || !line || line > INT32_MAX)
        return 0;
    place->line = line;
    const uint64_t *known = table_find(&unit->file_index, (uintptr_t)name, 0);
    if (known) {
        place->file = *known;
        return 0;
    }
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));
    /* A relative folder is already part of the names that libdw gives. */
    if (folder && folder[0] != '/' && text_starts_with(name, folder))
        folder = NULL;
    return sources_find(unit->sources, folder, name, &place->file)
               ?: table_set(&unit->file_index, (uintptr_t)name, 0, place->file);
}

static uint64_t number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value) == 0 ? value : 0;
}

/* dwarf_decl_file() takes DWARF 5's file 0 for none. */
static const char *file_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die owner;
    Dwarf_Files *files;
    Dwarf_Half version;
    if (dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &index) != 0 ||
        !dwarf_cu_die(attribute.cu, &owner, &version, NULL, NULL, NULL, NULL, NULL) ||
        (index == 0 && version < 5) || dwarf_getsrcfiles(&owner, &files, NULL) != 0)
        return NULL;
    return dwarf_filesrc(files, index, NULL, NULL);
}

static uint64_t place_key(struct source_place place)
{
    return (uint64_t)place.file << 32 | place.line;
}

static int find_definition(struct unit *unit, Dwarf_Die *die, struct source_place *place)
{
    return unit_place(unit, file_of(die, DW_AT_decl_file), number_of(die, DW_AT_decl_line), place);
}

/* `head` has the line of the function's name, which counts its calls, as in gcov. `symbol` is for a
 * function without a linkage name, and may be NULL. */
static int add_function(struct unit *unit, Dwarf_Die *die, const char *symbol, struct sample head)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
    /* A symbol with a dot is a clone, which is better counted with its original. */
    if (!name && symbol && !strchr(symbol, '.'))
        name = symbol;
    name = name ?: dwarf_diename(die);
    if (!name || !head.place.line)
        return 0;
    return sources_add_function(unit->sources, head.place, name, head.count)
               ?: vec_push(&unit->samples, head);
}

static struct function *find_entry(const struct unit *unit, Dwarf_Die *die, uint64_t *offset)
{
    Dwarf_Addr base, start, end;
    if (dwarf_entrypc(die, &start) != 0 && dwarf_ranges(die, 0, &base, &start, &end) <= 0)
        return NULL;
    *offset = start - unit->module->module->link_base;
    return unit_function_at(unit, start);
}

/* Compilers often describe these outside the function whose text holds them. */
static bool is_closure(Dwarf_Die *die)
{
    const char *name = dwarf_diename(die) ?: "";
    return text_starts_with(name, "operator()") || name[0] == '{' || strstr(name, ".func");
}

static int read_subprogram(struct unit *unit, Dwarf_Die *die)
{
    uint64_t offset;
    struct function *function = find_entry(unit, die, &offset);
    if (!function && dwarf_hasattr(die, DW_AT_declaration))
        return 0;
    struct definition definition = {.is_nested = unit->open_functions || is_closure(die)};
    int result =
        find_definition(unit, die, &definition.place) ?: vec_push(&unit->definitions, definition);
    if (result < 0 || !function || function->place.line)
        return result;
    function->place = definition.place;
    struct sample head = {offset, function - unit->module->functions.items, 0, function->place,
                          function->calls};
    return add_function(unit, die, function->symbol, head);
}

/* The highest counts among the rows of an inlined call. */
struct evidence {
    uint64_t entries; /* of the markers that gcc puts at each copy of its entry */
    uint64_t code;
};

/* Moves rows from the caller's copy to the inlined one, but for those of the call itself, which may
 * share its address. */
static struct evidence claim_rows(struct unit *unit, Dwarf_Die *die, size_t row_count,
                                  const struct sample *call, struct source_place callee)
{
    struct {
        struct sample *items;
        size_t count;
    } rows = {unit->samples.items, row_count};
    uint64_t link_base = unit->module->module->link_base;
    struct evidence found = {0};
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
        for (size_t i = vec_partition(&rows, row, link_base + row->offset < start);
             i < rows.count && link_base + rows.items[i].offset < end; i++) {
            struct sample *row = &rows.items[i];
            if (row->copy == call->copy && place_key(row->place) != place_key(call->place))
                row->copy = unit->copies;
            if (!row->is_marker)
                found.code = MAX(found.code, row->count);
            else if (place_key(row->place) == place_key(callee))
                found.entries = MAX(found.entries, row->count);
        }
    }
    return found;
}

static int read_inlined(struct unit *unit, Dwarf_Die *die, size_t row_count, uint32_t *copy)
{
    uint64_t offset;
    const struct function *function = find_entry(unit, die, &offset);
    if (!function)
        return 0;
    struct sample call = {offset, function - unit->module->functions.items, *copy};
    struct source_place callee;
    int result = unit_place(unit, file_of(die, DW_AT_call_file), number_of(die, DW_AT_call_line),
                            &call.place)
                     ?: find_definition(unit, die, &callee);
    if (result < 0)
        return result;
    *copy = ++unit->copies;
    struct evidence found = claim_rows(unit, die, row_count, &call, callee);
    /* Without a stated entry, the first range is only a guess at it, and any code is evidence. */
    if (dwarf_hasattr(die, DW_AT_entry_pc))
        found.code = 0;
    call.count = profile_count_at(unit->module->counts, offset) ?: found.entries ?: found.code;
    uint64_t *calls = table_insert(&unit->inlined_calls, call.function, place_key(callee));
    if (!calls)
        return -ERROR_MEMORY;
    *calls |= call.count;
    result = add_function(unit, die, NULL,
                          (struct sample){offset, call.function, *copy, callee, call.count});
    return result < 0 || !call.place.line ? result : vec_push(&unit->samples, call);
}

static int read_children(struct unit *unit, Dwarf_Die *parent, size_t row_count, uint32_t copy,
                         unsigned depth)
{
    Dwarf_Die die;
    if (depth == MAX_SCOPE_DEPTH || dwarf_child(parent, &die) != 0)
        return 0;
    int result = 0;
    do {
        uint32_t inner = copy;
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram)
            result = read_subprogram(unit, &die);
        else if (tag == DW_TAG_inlined_subroutine)
            result = read_inlined(unit, &die, row_count, &inner);
        unit->open_functions += tag == DW_TAG_subprogram;
        result = result ?: read_children(unit, &die, row_count, inner, depth + 1);
        unit->open_functions -= tag == DW_TAG_subprogram;
    } while (result == 0 && dwarf_siblingof(&die, &die) == 0);
    return result;
}

static int compare_definitions(const void *left, const void *right)
{
    const struct definition *a = left, *b = right;
    return COMPARE(place_key(a->place), place_key(b->place)) ?: COMPARE(a->is_nested, b->is_nested);
}

/* The function of the source that holds a line is taken to be the last to start before it.
 * After a nested one that cannot be told, since DWARF does not say where a function ends. */
static const struct definition *definition_of(const struct unit *unit, struct source_place place)
{
    size_t index =
        vec_partition(&unit->definitions, each, place_key(each->place) <= place_key(place));
    const struct definition *found = index ? &unit->definitions.items[index - 1] : NULL;
    return found && found->place.file == place.file && !found->is_nested ? found : NULL;
}

/* Compilers merge the like tails of several paths, and leave a statement's marker on whatever
 * instruction comes next. So rows of an inlined function can run though it was never entered. */
static void clear_uncalled(struct unit *unit)
{
    vec_sort(&unit->definitions, compare_definitions);
    vec_each (sample, &unit->samples) {
        const struct definition *holder = sample->count ? definition_of(unit, sample->place) : NULL;
        const struct function *function = &unit->module->functions.items[sample->function];
        if (!holder || place_key(holder->place) == place_key(function->place))
            continue;
        const uint64_t *calls =
            table_find(&unit->inlined_calls, sample->function, place_key(holder->place));
        if (calls && !*calls && (sample->is_marker || sample->copy))
            sample->count = 0;
    }
}

int unit_read_scopes(struct unit *unit)
{
    /* With split DWARF, the scopes are in the .dwo file. */
    Dwarf_Die split = {0};
    uint8_t type = 0;
    dwarf_cu_info(unit->die.cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
    bool is_split = type == DW_UT_skeleton && split.cu;
    unit->definitions.count = 0;
    table_clear(&unit->inlined_calls);
    int result = read_children(unit, is_split ? &split : &unit->die, unit->samples.count, 0, 0);
    clear_uncalled(unit);
    return result;
}
