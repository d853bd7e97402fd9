#pragma once

#include "image/sweep.h"
#include "image/symbols.h"
#include "tests/support/support.h"

#define PROGRAMS "'" SOURCE_ROOT "/tests/image/programs'"
#define CROSS(machine) "clang --target=" machine "-linux-gnu -fuse-ld=lld -nostdlib "
#define NAMES "c++ " PROGRAMS "/names.cc "

/* Lives until the test ends. */
struct module_store *shared_store(void);
const struct module *open_module(const char *path);
/* Runs `command` -o `name` in the scratch folder, and opens the result. */
const struct module *build_module(const char *name, const char *command);
const struct sweep *sweep_of(const struct module *module);
uint64_t offset_of(const struct module *module, const char *symbol);
