/* Finds the program to run, and refuses by name what cannot be run. */
#pragma once

#include "image/module.h"

/* Looks argv[0] up as a shell would, from `directory` if that is not NULL. `*path` is to be freed.
 * If it is a loader, `*module` is the program among its arguments. */
int executable_find(struct module_store *modules, const char *const *argv, const char *directory,
                    char **path, const struct module **module);
