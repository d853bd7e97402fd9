/* Any bytes as an ELF file: its headers, the sweep, its symbols and its numbering. */
#include "image/numbering.h"
#include "image/symbols.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

enum {
    LARGEST_EXTENT = 16 * MIB /* a sweep of gigabytes would take all the time */
};

static void use(const struct module *module)
{
    struct space *space = NULL;
    struct numbering *numbering = NULL;
    const struct symbol *symbol;
    if (space_create(&space) == 0 && space_add_module(space, module, GIB, NULL) == 0 &&
        numbering_create(space, 0, &numbering) == 0 &&
        numbering_conditional(numbering, module, module->entry, true) >=
            numbering_layout(numbering)->size)
        abort();
    symbols_look_up(module, "shapes::area(int)", &symbol);
    symbols_at(module, module->entry);
    symbols_import_at(module, module->entry);
    numbering_destroy(numbering);
    space_destroy(space);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct module_store *store;
    const struct module *module;
    if (module_store_create(&store) < 0)
        return 0;
    if (module_store_add_bytes(store, "input", bytes, size, &module) == 0 &&
        module->extent <= LARGEST_EXTENT)
        use(module);
    module_store_destroy(store);
    return 0;
}
