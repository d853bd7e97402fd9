#include "report/analysis/unit.h"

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

/* `symbol` is for a function without a linkage name, and may be NULL. */
static int add_definition(struct unit *unit, Dwarf_Die *die, const char *symbol, uint64_t calls,
                          struct source_place *place)
{
    Dwarf_Attribute attribute;
    const char *name = dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
    /* A symbol with a dot is a clone, which is better counted with its original. */
    if (!name && symbol && !strchr(symbol, '.'))
        name = symbol;
    name = name ?: dwarf_diename(die);
    int result =
        unit_place(unit, file_of(die, DW_AT_decl_file), number_of(die, DW_AT_decl_line), place);
    if (result < 0 || !name || !place->line)
        return result;
    return sources_add_function(unit->sources, *place, name, calls);
}

static struct function *find_entry(const struct unit *unit, Dwarf_Die *die, uint64_t *offset)
{
    Dwarf_Addr base, start, end;
    if (dwarf_entrypc(die, &start) != 0 && dwarf_ranges(die, 0, &base, &start, &end) <= 0)
        return NULL;
    *offset = start - unit->module->module->link_base;
    return unit_function_at(unit, start);
}

static int read_subprogram(struct unit *unit, Dwarf_Die *die)
{
    uint64_t offset;
    struct function *function = find_entry(unit, die, &offset);
    if (!function || function->place.line)
        return 0;
    return add_definition(unit, die, function->symbol, function->calls, &function->place);
}

/* Moves rows from the caller's copy to the inlined one, but for those of the call itself, which may
 * share its address. Gives their highest count. */
static uint64_t claim_rows(struct unit *unit, Dwarf_Die *die, size_t row_count,
                           const struct sample *call, uint32_t copy)
{
    struct {
        struct sample *items;
        size_t count;
    } rows = {unit->samples.items, row_count};
    uint64_t link_base = unit->module->module->link_base, highest = 0;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;) {
        for (size_t i = vec_partition(&rows, row, link_base + row->offset < start);
             i < rows.count && link_base + rows.items[i].offset < end; i++) {
            struct sample *row = &rows.items[i];
            if (row->copy == call->copy &&
                memcmp(&row->place, &call->place, sizeof row->place) != 0)
                row->copy = copy;
            highest = MAX(highest, row->count);
        }
    }
    return highest;
}

static int read_inlined(struct unit *unit, Dwarf_Die *die, size_t row_count, uint32_t *copy)
{
    uint64_t offset;
    const struct function *function = find_entry(unit, die, &offset);
    if (!function)
        return 0;
    struct sample call = {offset, function - unit->module->functions.items, *copy};
    int result = unit_place(unit, file_of(die, DW_AT_call_file), number_of(die, DW_AT_call_line),
                            &call.place);
    *copy = ++unit->copies;
    uint64_t highest = claim_rows(unit, die, row_count, &call, *copy);
    call.count = profile_count_at(unit->module->counts, offset) ?: highest;
    result = result ?: add_definition(unit, die, NULL, call.count, &(struct source_place){0});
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
        result = result ?: read_children(unit, &die, row_count, inner, depth + 1);
    } while (result == 0 && dwarf_siblingof(&die, &die) == 0);
    return result;
}

int unit_read_scopes(struct unit *unit)
{
    /* With split DWARF, the scopes are in the .dwo file. */
    Dwarf_Die split = {0};
    uint8_t type = 0;
    dwarf_cu_info(unit->die.cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
    bool is_split = type == DW_UT_skeleton && split.cu;
    return read_children(unit, is_split ? &split : &unit->die, unit->samples.count, 0, 0);
}
