/* Variables and their types, from the DWARF of C and C++. */
#include <dwarf.h>
#include <stdio.h>
#include <string.h>

#include "image/objects/internal.h"

enum {
    MAX_DEPTH = 64,
    MAX_MEMBERS = 256, /* of one variable */
    MAX_LOCAL_SIZE = STACK_REACH,
    DWARF_LANGUAGE_C17 = 0x2c,
};

#define each_child(child, parent)                                      \
    for (bool more = dwarf_child(parent, child) == 0; more && !result; \
         more = dwarf_siblingof(child, child) == 0)

static bool is_cpp(int language)
{
    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

static bool is_c(int language)
{
    return language == DW_LANG_C || language == DW_LANG_C89 || language == DW_LANG_C99 ||
           language == DW_LANG_C11 || language == DWARF_LANGUAGE_C17;
}

/* Without typedefs and qualifiers. `type` may be `die`. */
static bool type_of(Dwarf_Die *die, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), type) &&
           dwarf_peel_type(type, type) == 0;
}

static uint64_t size_of(Dwarf_Die *type)
{
    Dwarf_Word size;
    return dwarf_aggregate_size(type, &size) == 0 ? size : 0;
}

static bool is_struct(Dwarf_Die *type)
{
    return dwarf_tag(type) == DW_TAG_structure_type || dwarf_tag(type) == DW_TAG_class_type;
}

static bool is_scalar(Dwarf_Die *type)
{
    int tag = dwarf_tag(type);
    return tag == DW_TAG_base_type || tag == DW_TAG_pointer_type || tag == DW_TAG_enumeration_type;
}

/* The one operation that is all of an expression, for all of its scope; or NULL. */
static const Dwarf_Op *sole_operation(Dwarf_Attribute *attribute)
{
    Dwarf_Op *operations;
    size_t count;
    return attribute && dwarf_getlocation(attribute, &operations, &count) == 0 && count == 1
               ? operations
               : NULL;
}

void variables_set_type(struct variable *variable, Dwarf_Die *die)
{
    Dwarf_Die element;
    variable->name = dwarf_diename(die) ?: variable->name;
    variable->has_type = type_of(die, &variable->type);
    variable->is_scalar = variable->has_type && is_scalar(&variable->type);
    if (variable->has_type && dwarf_tag(&variable->type) == DW_TAG_array_type &&
        type_of(&variable->type, &element) && is_scalar(&element))
        variable->element_size = size_of(&element);
}

static int index_global(struct module_objects *owner, Dwarf_Die *die)
{
    Dwarf_Attribute location, indexed;
    const Dwarf_Op *operation = sole_operation(dwarf_attr(die, DW_AT_location, &location));
    Dwarf_Addr address = operation && operation->atom == DW_OP_addr ? operation->number : 0;
    if (operation && operation->atom == DW_OP_addrx &&
        dwarf_getlocation_attr(&location, operation, &indexed) == 0)
        dwarf_formaddr(&indexed, &address);
    return address ? table_set(&owner->global_dies, address - owner->module->link_base, 0,
                               (uint64_t)die->addr)
                   : 0;
}

static int index_result(struct module_objects *owner, Dwarf_Die *function)
{
    Dwarf_Die type;
    bool is_aggregate =
        type_of(function, &type) && (is_struct(&type) || dwarf_tag(&type) == DW_TAG_union_type);
    return is_aggregate ? table_set(&owner->results, size_of(&type), 0, true) : 0;
}

bool variables_may_hide_result(const struct module_objects *owner, const struct variable *variable,
                               int64_t end)
{
    for (; end > variable->extent.end; end--)
        if (table_find(&owner->results, end - variable->extent.start, 0))
            return true;
    return false;
}

static int index_scope(struct module_objects *owner, Dwarf_Die *scope, unsigned depth)
{
    int result = 0;
    Dwarf_Die child;
    each_child(&child, scope)
    {
        int tag = dwarf_tag(&child);
        Dwarf_Addr base, start, end;
        for (ptrdiff_t at = 0; tag == DW_TAG_subprogram && result == 0 &&
                               (at = dwarf_ranges(&child, at, &base, &start, &end)) > 0;)
            result = table_set(&owner->subprograms, start - owner->module->link_base, 0,
                               (uint64_t)child.addr);
        if (tag == DW_TAG_subprogram || tag == DW_TAG_subroutine_type)
            result = result ?: index_result(owner, &child);
        if (tag == DW_TAG_variable)
            result = index_global(owner, &child);
        else if (depth < MAX_DEPTH && (tag == DW_TAG_subprogram || tag == DW_TAG_namespace ||
                                       tag == DW_TAG_lexical_block))
            result = result ?: index_scope(owner, &child, depth + 1);
    }
    return result;
}

int variables_index(struct module_objects *owner)
{
    int result = 0;
    Dwarf_Die unit;
    for (Dwarf_CU *at = NULL;
         result == 0 && dwarf_get_units(owner->dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;)
        if (unit.addr && (is_c(dwarf_srclang(&unit)) || is_cpp(dwarf_srclang(&unit))))
            result = index_scope(owner, &unit, 0);
    return result;
}

struct reader {
    struct study *study;
    bool has_base;
    int64_t base; /* of DW_OP_fbreg, from the CFA */
};

/* Whether the operation names a place in the frame; and which, from the CFA. */
static bool place_of(const struct reader *reader, const Dwarf_Op *operation, int64_t *place)
{
    const struct study *study = reader->study;
    const struct frame_convention *convention = study->owner->convention;
    bool is_by_sp = convention->has_link_register &&
                    operation->atom == DW_OP_breg0 + convention->dwarf_stack_pointer;
    if ((int64_t)operation->number != (int32_t)operation->number)
        return false;
    if (study->is_realigned) {
        *place = (int64_t)operation->number - 2 * (int64_t)convention->word_size;
        return operation->atom == DW_OP_breg0 + convention->dwarf_frame_pointer;
    }
    *place = (is_by_sp ? -study->frame_size : reader->base) + (int64_t)operation->number;
    return is_by_sp ? study->frame_size != 0 : operation->atom == DW_OP_fbreg && reader->has_base;
}

static int add_pointer(struct reader *reader, Dwarf_Die *target, uint64_t offset,
                       const Dwarf_Op *operation)
{
    const struct frame_convention *convention = reader->study->owner->convention;
    struct typed_pointer pointer = {offset, -1, .target = *target};
    unsigned number = operation->atom - DW_OP_reg0;
    if (number < convention->register_count && offset)
        pointer.reg = convention->encodings ? convention->encodings[number] : (int)number;
    else if (!place_of(reader, operation, &pointer.slot))
        return 0;
    return vec_push(&reader->study->pointers, pointer);
}

static int read_pointer(struct reader *reader, Dwarf_Die *type, Dwarf_Attribute *location)
{
    Dwarf_Die target;
    if (dwarf_tag(type) != DW_TAG_pointer_type || !type_of(type, &target) || !is_struct(&target))
        return 0;
    int result = 0;
    Dwarf_Addr base, start, end;
    Dwarf_Op *operations;
    size_t count;
    for (ptrdiff_t at = 0; result == 0 && (at = dwarf_getlocations(location, at, &base, &start,
                                                                   &end, &operations, &count)) > 0;)
        if (count == 1)
            result = add_pointer(reader, &target,
                                 start ? start - reader->study->owner->module->link_base : 0,
                                 operations);
    return result;
}

/* A variable with a list of places may be no more than the copy of a part of another. */
static int read_variable(struct reader *reader, Dwarf_Die *die)
{
    struct variable variable = {.name = "<unnamed>"};
    Dwarf_Attribute location;
    variables_set_type(&variable, die);
    if (!variable.has_type || !dwarf_attr(die, DW_AT_location, &location))
        return 0;
    const Dwarf_Op *operation = sole_operation(&location);
    int form = (int)dwarf_whatform(&location);
    reader->study->is_optimized |= form == DW_FORM_sec_offset || form == DW_FORM_loclistx;
    int result = read_pointer(reader, &variable.type, &location);
    uint64_t size = size_of(&variable.type);
    if (result < 0 || !operation || !size || size > MAX_LOCAL_SIZE ||
        !place_of(reader, operation, &variable.extent.start))
        return result;
    variable.extent.end = variable.extent.start + (int64_t)size;
    /* An argument on the stack is in its caller's frame. */
    variable.is_vague = variable.extent.end > 0;
    return vec_push(&reader->study->variables, variable);
}

static int read_scope(struct reader *reader, Dwarf_Die *scope, unsigned depth)
{
    int result = 0;
    Dwarf_Die child;
    each_child(&child, scope)
    {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
            result = read_variable(reader, &child);
        else if (depth < MAX_DEPTH &&
                 (tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine))
            result = read_scope(reader, &child, depth + 1);
    }
    return result;
}

/* Where the frame pointer points, from the CFA, if that is to its old value; or 0. */
static int64_t frame_record(const struct function_facts *facts)
{
    int64_t place = 0;
    vec_each (row, &facts->rows)
        if (row->rule.base == FRAME_BY_FP && row->rule.saved_fp == -row->rule.cfa_offset)
            place = row->rule.saved_fp;
    return place;
}

int variables_of_function(struct study *study)
{
    const struct module_objects *owner = study->owner;
    const uint64_t *place = table_find(&owner->subprograms, study->facts->offsets.start, 0);
    Dwarf_Die function, unit;
    Dwarf_Attribute attribute;
    if (!place || !dwarf_die_addr_die(owner->dwarf, (void *)*place, &function))
        return 0;
    study->is_cpp = is_cpp(dwarf_srclang(dwarf_diecu(&function, &unit, NULL, NULL)));
    const Dwarf_Op *base = sole_operation(dwarf_attr(&function, DW_AT_frame_base, &attribute));
    struct reader reader = {study, base && base->atom == DW_OP_call_frame_cfa};
    if (base && base->atom == DW_OP_reg0 + owner->convention->dwarf_frame_pointer)
        reader = (struct reader){study, frame_record(study->facts), frame_record(study->facts)};
    else if (base && base->atom == DW_OP_reg0 + owner->convention->dwarf_stack_pointer)
        reader = (struct reader){study, study->frame_size, -study->frame_size};
    int result = read_scope(&reader, &function, 0);
    variables_merge(&study->variables);
    return result;
}

static int compare_variables(const void *left, const void *right)
{
    const struct variable *a = left, *b = right;
    return COMPARE(a->extent.start, b->extent.start) ?: COMPARE(b->extent.end, a->extent.end);
}

void variables_merge(variable_list *variables)
{
    vec_sort(variables, compare_variables);
    size_t count = 0;
    vec_each (variable, variables) {
        struct variable *last = count ? &variables->items[count - 1] : NULL;
        if (!last || variable->extent.start >= last->extent.end) {
            variables->items[count++] = *variable;
            continue;
        }
        last->is_vague |= variable->is_vague;
        if (variable->extent.end == last->extent.end && variable->type.addr == last->type.addr &&
            variable->extent.start == last->extent.start)
            continue;
        last->extent.end = MAX(last->extent.end, variable->extent.end);
        last->has_type = last->is_scalar = false;
        last->element_size = 0;
    }
    variables->count = count;
}

static int add_object(object_list *objects, int64_t start, uint64_t size, enum object_kind kind,
                      const char *name)
{
    struct memory_object object = {start, size, kind};
    snprintf(object.name, sizeof object.name, "%s", name ?: "<unnamed>");
    return vec_push(objects, object);
}

struct member_search {
    object_list *members;
    size_t budget; /* of types to visit */
};

static int list_members(struct member_search *search, Dwarf_Die *type, int64_t start);

static bool is_made_of_bytes(Dwarf_Die *type)
{
    Dwarf_Die element = *type;
    return (dwarf_tag(type) != DW_TAG_array_type || type_of(type, &element)) &&
           size_of(&element) == 1;
}

/* Of one dimension, and long enough to be no placeholder. */
static bool is_text(Dwarf_Die *type)
{
    Dwarf_Die element, range;
    return dwarf_tag(type) == DW_TAG_array_type && type_of(type, &element) &&
           dwarf_tag(&element) == DW_TAG_base_type && size_of(type) > size_of(&element) &&
           dwarf_child(type, &range) == 0 && dwarf_siblingof(&range, &range) != 0;
}

/* An array is added once a member is seen to follow it. The first has the struct's own address, by
 * which a header of fixed-width columns may be formatted as one string. */
static int list_fields(struct member_search *search, Dwarf_Die *type, int64_t start)
{
    int result = 0;
    Dwarf_Die child, field;
    struct variable pending = {0};
    each_child(&child, type)
    {
        Dwarf_Attribute attribute;
        Dwarf_Word offset;
        if (dwarf_tag(&child) != DW_TAG_member || !type_of(&child, &field) ||
            dwarf_formudata(dwarf_attr(&child, DW_AT_data_member_location, &attribute), &offset) ||
            offset > INT32_MAX || !size_of(&field))
            continue;
        if (pending.name && !(pending.extent.start == start && is_made_of_bytes(&field)))
            result =
                add_object(search->members, pending.extent.start,
                           pending.extent.end - pending.extent.start, OBJECT_MEMBER, pending.name);
        int64_t place = start + (int64_t)offset;
        pending = (struct variable){{place, (int64_t)(place + size_of(&field))},
                                    is_text(&field) ? dwarf_diename(&child) : NULL};
        result = result ?: list_members(search, &field, place);
    }
    return result;
}

/* What lies in a union may be any of its members. */
static int list_members(struct member_search *search, Dwarf_Die *type, int64_t start)
{
    Dwarf_Die element;
    bool is_table = dwarf_tag(type) == DW_TAG_array_type && type_of(type, &element) &&
                    is_struct(&element) && size_of(&element);
    if (!search->budget || !(is_table || is_struct(type)))
        return 0;
    search->budget--;
    if (!is_table)
        return list_fields(search, type, start);
    int result = 0;
    uint64_t size = size_of(type), stride = size_of(&element);
    for (uint64_t at = 0; result == 0 && search->budget && at < size; at += stride)
        result = list_members(search, &element, (int64_t)(start + at));
    return result;
}

int variables_list_members(Dwarf_Die *type, int64_t start, object_list *members)
{
    return list_members(&(struct member_search){members, MAX_MEMBERS}, type, start);
}

int variables_export(const struct variable *variable, enum object_kind kind, bool with_members,
                     object_list *objects)
{
    if (variable->is_vague)
        return 0;
    Dwarf_Die type = variable->type;
    int result = add_object(objects, variable->extent.start,
                            variable->extent.end - variable->extent.start, kind, variable->name);
    if (result < 0 || !with_members || !variable->has_type)
        return result;
    return variables_list_members(&type, variable->extent.start, objects);
}
