/* Sizes come from symbols, which unlike a type include an initialized trailing array. */
#include <string.h>

#include "image/code.h"
#include "image/elf.h"
#include "image/objects/internal.h"
#include "image/symbols.h"

/* In any other section, objects may be meant as one array, from __start_NAME to __stop_NAME. */
static const char *const sections[] = {".rodata", ".data.rel.ro", ".data", ".bss"};

/* Runtimes and assembly have such names, and may lay their objects out on purpose. */
static bool is_reserved(const char *name)
{
    return name[0] == '_' && (name[1] != 'Z' || name[2] == 'T');
}

static int add_global(struct module_objects *owner, const struct symbol *symbol)
{
    struct variable variable = {
        {(int64_t)symbol->offset, (int64_t)(symbol->offset + symbol->size)},
        symbol->name,
        .is_vague = is_reserved(symbol->name),
    };
    const uint64_t *place = table_find(&owner->global_dies, symbol->offset, 0);
    Dwarf_Die die;
    if (place && dwarf_die_addr_die(owner->dwarf, (void *)*place, &die))
        variables_set_type(&variable, &die);
    return vec_push(&owner->globals, variable);
}

bool objects_have_symbols(const struct module *module)
{
    pthread_mutex_lock(&module->private->lock);
    bool has_table = code_find_section(module->private->elf, ".symtab", NULL);
    pthread_mutex_unlock(&module->private->lock);
    return has_table || symbols_debug_path(module);
}

int globals_read(struct module_objects *owner)
{
    struct range addresses[COUNT_OF(sections)] = {0};
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        code_find_section(owner->files[0], sections[i], &addresses[i]);
    int result = 0;
    const struct symbol *symbol;
    for (size_t n = 0; result == 0 && (symbol = symbols_nth(owner->module, n)); n++) {
        uint64_t address = owner->module->link_base + symbol->offset;
        for (size_t i = 0; i < COUNT_OF(sections); i++)
            if (!symbol->is_function && symbol->size && range_holds(addresses[i], address) &&
                symbol->size <= addresses[i].end - address)
                result = add_global(owner, symbol);
    }
    variables_merge(&owner->globals);
    return result;
}
