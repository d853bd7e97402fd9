#include "tests/image/fixtures.h"

struct module_store *shared_store(void)
{
    static struct module_store *store;
    if (!store)
        assert_ok(module_store_create(&store));
    return store;
}

const struct module *open_module(const char *path)
{
    const struct module *module;
    assert_ok(module_store_open(shared_store(), path, &module));
    return module;
}

const struct module *build_module(const char *name, const char *command)
{
    require_program(format("%.*s", (int)strcspn(command, " "), command));
    struct outcome built = shell("%s -o '%s'", command, name);
    cr_assert_eq(built.code, 0, "%s", built.err);
    return open_module(scratch(name));
}

const struct sweep *sweep_of(const struct module *module)
{
    const struct sweep *sweep;
    assert_ok(sweep_get(module, &sweep));
    return sweep;
}

uint64_t offset_of(const struct module *module, const char *symbol)
{
    const struct symbol *found = symbols_find(module, symbol);
    cr_assert_not_null(found, "no %s in %s", symbol, module->name);
    return found->offset;
}
