/* Finds the program to run, and refuses by name what cannot be run. */
#pragma once

#include "forkserver/target.h"
#include "image/module.h"

/* Where a shell would find a name, as a new string. One with a slash need not exist. */
int executable_locate(const struct target *target, const char *name, char **path);
/* Gives the error for a library that is named as a program, with no function to call. */
int executable_refuse_library(const struct module *module);
/* Fails unless this hwcov runs the module's kind of code. */
int executable_check_isa(const struct module *module);
/* Looks argv[0] up as a shell would, from the target's directory. `*path` is to be freed. If it is
 * a loader, `*module` is the program among its arguments. */
int executable_find(struct module_store *modules, const struct target *target, char **path,
                    const struct module **module);
/* Gives the error for an exec of that path which has failed with this number. */
int executable_explain_refusal(struct module_store *modules, const char *path, int number);
