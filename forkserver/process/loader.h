/* Brings a shared object into a program that has no loader to do so. Its imports come from the
 * program. It can have no thread-local data, and its constructors do not run. */
#pragma once

#include "forkserver/process/program.h"
#include "forkserver/process/tracee.h"

/* Maps its segments from the file into a tracee at its entry point. `*base` comes in as a wish, or
 * as 0. */
int loader_map(struct tracee *tracee, const struct module *module, uint64_t *base);
/* Relocates it, once the program's code is known. */
int loader_link(struct program *program, pid_t pid, const struct module *module, uint64_t base);

/* What stands in for a C library. Each of its symbols has the prefix. */
struct provider {
    const struct module *module;
    uint64_t base;
    const char *prefix;
};

/* The same as loader_link(), with the imports from there. */
int loader_link_to(const struct provider *provider, pid_t pid, const struct module *module,
                   uint64_t base);
