/* Opens each module's tables once, and keeps what has been worked out from them. */
#include <fcntl.h>
#include <unistd.h>

#include "image/objects/internal.h"
#include "image/symbols.h"

struct object_store {
    VEC(struct module_objects *) modules;
};

int object_store_create(struct object_store **store)
{
    return (*store = calloc(1, sizeof **store)) ? 0 : fail_memory();
}

static void destroy_facts(struct function_facts *facts)
{
    if (!facts)
        return;
    vec_finish(&facts->rows);
    vec_finish(&facts->returns);
    vec_finish(&facts->locals);
    vec_finish(&facts->sites);
    vec_finish(&facts->events);
    vec_finish(&facts->passed);
    free(facts);
}

static void destroy_owner(struct module_objects *owner)
{
    table_each (entry, &owner->facts)
        destroy_facts((struct function_facts *)entry->value);
    table_finish(&owner->facts);
    table_finish(&owner->subprograms);
    table_finish(&owner->global_dies);
    table_finish(&owner->results);
    vec_finish(&owner->functions);
    vec_finish(&owner->globals);
    if (owner->tables)
        dwarf_cfi_end(owner->tables);
    dwarf_end(owner->dwarf);
    for (size_t i = 0; i < COUNT_OF(owner->files); i++)
        elf_end(owner->files[i]);
    if (owner->dwarf_fd > 0)
        close(owner->dwarf_fd);
    free(owner);
}

void object_store_destroy(struct object_store *store)
{
    if (!store)
        return;
    vec_each (owner, &store->modules)
        destroy_owner(*owner);
    vec_finish(&store->modules);
    free(store);
}

static int find_owner(struct object_store *store, const struct module *module,
                      struct module_objects **found)
{
    vec_each (owner, &store->modules)
        if ((*found = *owner)->module == module)
            return 0;
    struct module_objects *owner = *found = calloc(1, sizeof *owner);
    if (!owner || vec_push(&store->modules, owner) < 0) {
        free(owner);
        return fail_memory();
    }
    owner->module = module;
    owner->files[0] = elf_memory((char *)module->bytes, module->size);
    owner->convention = frame_convention_of(module->isa);
    owner->tables = owner->convention ? dwarf_getcfi_elf(owner->files[0]) : NULL;
    return owner->tables ? unwind_list_functions(module, &owner->functions) : 0;
}

/* libdw unpacks sections in place, so it cannot share the module's read-only bytes. */
static int read_variables(struct module_objects *owner)
{
    if (owner->has_read_dwarf)
        return 0;
    owner->has_read_dwarf = true;
    const char *path = symbols_debug_path(owner->module) ?: owner->module->path;
    owner->dwarf_fd = open(path, O_RDONLY | O_CLOEXEC);
    if (owner->dwarf_fd >= 0)
        owner->files[1] = elf_begin(owner->dwarf_fd, ELF_C_READ_MMAP_PRIVATE, NULL);
    if (owner->files[1])
        owner->dwarf = dwarf_begin_elf(owner->files[1], DWARF_C_READ, NULL);
    return (owner->dwarf ? variables_index(owner) : 0) ?: globals_read(owner);
}

const struct listed_function *store_function_at(const struct module_objects *owner, uint64_t offset)
{
    size_t index = vec_partition(&owner->functions, at, at->offsets.end <= offset);
    bool is_there =
        index < owner->functions.count && owner->functions.items[index].offsets.start <= offset;
    return is_there ? &owner->functions.items[index] : NULL;
}

static void finish_study(struct study *study)
{
    vec_each (block, &study->blocks)
        vec_finish(&block->sources);
    vec_finish(&study->blocks);
    vec_finish(&study->steps);
    vec_finish(&study->order);
    vec_finish(&study->variables);
    vec_finish(&study->pointers);
    vec_finish(&study->exposed);
    vec_finish(&study->touched);
    free(study->states);
}

static int study_function(struct module_objects *owner, struct function_facts *facts,
                          bool is_in_scope)
{
    struct study study = {owner, facts};
    int result = frames_read_rows(&study) ?: graph_decode(&study, is_in_scope);
    if (is_in_scope && study.steps.count) {
        result = result ?: read_variables(owner);
        result = result ?: frames_survey(&study);
        result = result ?: graph_connect(&study);
        result = result ?: accesses_classify(&study);
    }
    finish_study(&study);
    return result;
}

int objects_of_function(struct object_store *store, const struct module *module, uint64_t offset,
                        bool is_in_scope, const struct function_facts **facts)
{
    struct module_objects *owner;
    int result = find_owner(store, module, &owner);
    const struct listed_function *function = result < 0 ? NULL : store_function_at(owner, offset);
    *facts = NULL;
    if (!function)
        return result;
    uint64_t *known = table_insert(&owner->facts, function->offsets.start, is_in_scope);
    if (!known)
        return -ERROR_MEMORY;
    if (!*known) {
        struct function_facts *made = calloc(1, sizeof *made);
        if (!made)
            return fail_memory();
        made->offsets = function->offsets;
        *known = (uint64_t)made;
        result = study_function(owner, made, is_in_scope);
    }
    *facts = (const struct function_facts *)*known;
    return result;
}

int objects_global_range(struct object_store *store, const struct module *module,
                         struct range *offsets)
{
    struct module_objects *owner;
    int result = find_owner(store, module, &owner) ?: read_variables(owner);
    *offsets = (struct range){0};
    if (result == 0 && owner->globals.count)
        *offsets = (struct range){owner->globals.items[0].extent.start,
                                  owner->globals.items[owner->globals.count - 1].extent.end};
    return result;
}

int objects_list_globals(struct object_store *store, const struct module *module,
                         struct range offsets, object_list *globals)
{
    struct module_objects *owner;
    int result = find_owner(store, module, &owner) ?: read_variables(owner);
    if (result < 0)
        return result;
    const variable_list *all = &owner->globals;
    for (size_t i = vec_partition(all, at, (uint64_t)at->extent.end <= offsets.start);
         result == 0 && i < all->count && (uint64_t)all->items[i].extent.start < offsets.end; i++)
        result = variables_export(&all->items[i], OBJECT_GLOBAL, true, globals);
    return result;
}
