/* Names of a module's addresses, from its symbol tables or its separate debug file. */
#pragma once

#include "image/module.h"

struct symbol {
    const char *name; /* as in the file, without a version; borrowed from the module */
    uint64_t offset, size;
    bool is_function;
    bool is_resolver; /* of an IFUNC: it gives the address of the function */
};

/* A symbol that the module defines, or NULL. */
const struct symbol *symbols_find(const struct module *module, const char *name);
/* The function symbol that holds `offset`, or NULL. */
const struct symbol *symbols_at(const struct module *module, uint64_t offset);
/* The same for data. */
const struct symbol *symbols_object_at(const struct module *module, uint64_t offset);
/* Whether an IFUNC's resolver starts at `offset`, under any of its names. */
bool symbols_is_resolver(const struct module *module, uint64_t offset);
/* The symbols in order of offset, then NULL. Of aliases, the best known comes last. */
const struct symbol *symbols_nth(const struct module *module, size_t index);
/* The borrowed path of the file that libdw can read the module's DWARF from, or NULL for its own.
 */
const char *symbols_debug_path(const struct module *module);
/* The name of the import whose PLT entry or GOT slot is at `offset`, or NULL. */
const char *symbols_import_at(const struct module *module, uint64_t offset);
/* A new string: the name as C++ or Rust source has it, or a copy. NULL if memory ran out. */
char *symbols_demangle(const char *name);

/* As symbols_find(), for a name that a user wrote: 1, or 0 if there is none. A C++ name may be
 * demangled, with or without its parameters. A name that fits several places is an error. */
int symbols_look_up(const struct module *module, const char *name, const struct symbol **symbol);
