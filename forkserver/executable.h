/* Finds the program to run, and refuses by name what cannot be run. */
#pragma once

#include "image/module.h"

/* Looks `name` up as a shell would, from `directory` if that is not NULL. `*path` is to be freed.
 */
int executable_find(struct module_store *modules, const char *name, const char *directory,
                    char **path, const struct module **module);
