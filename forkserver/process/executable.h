/* Finds the program to run, and refuses by name what cannot be run. */
#pragma once

#include "image/module.h"

/* Where a shell would find a name, as a new string. One with a slash need not exist. */
int executable_locate(const char *name, const char *directory, char **path);
/* Gives the error for a library that is named as a program, with no function to call. */
int executable_refuse_library(const struct module *module);
/* Looks argv[0] up as a shell would, from `directory` if that is not NULL. `*path` is to be freed.
 * If it is a loader, `*module` is the program among its arguments. */
int executable_find(struct module_store *modules, const char *const *argv, const char *directory,
                    char **path, const struct module **module);
