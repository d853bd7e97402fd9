/* The dynamic symbols and relocations of a module, found as the loader finds them. */
#pragma once

#include "image/elf.h"

struct dynamic_symbols {
    const struct module *module;
    const uint8_t *entries;
    size_t count;
};

struct dynamic_symbols dynamic_symbols_of(const struct module *module);
/* The name is borrowed, and is "" if it is damaged. `index` must be below the count. */
const char *dynamic_symbol_at(const struct dynamic_symbols *symbols, size_t index,
                              GElf_Sym *symbol);
bool dynamic_imports(const struct module *module, const char *name);
bool dynamic_exports(const struct module *module, const char *name);
/* Whether a loader can bring it into a program. */
bool dynamic_is_library(const struct module *module);

enum relocation_kind {
    RELOCATION_POINTER,  /* to `target`, in this module */
    RELOCATION_RESOLVER, /* to what the function at `target` returns */
    RELOCATION_LAZY,     /* to `symbol`, but at first to the stub at `target` */
    RELOCATION_SYMBOL,   /* to `symbol` */
    /* Only for dynamic_each_binding(): */
    RELOCATION_ABSOLUTE, /* in data, to `symbol` plus `target` and the module's link base */
    RELOCATION_OTHER,
};

struct relocation {
    enum relocation_kind kind;
    uint64_t place, target; /* offsets */
    uint32_t symbol;
};

/* A result other than 0 ends the walk, and is passed on. */
typedef int (*relocation_visitor)(void *context, const struct relocation *relocation);

int dynamic_each_relocation(const struct module *module, relocation_visitor visit, void *context);
/* The same, with all that a loader would apply. */
int dynamic_each_binding(const struct module *module, relocation_visitor visit, void *context);
