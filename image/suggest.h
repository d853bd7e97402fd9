/* What a module has, for an error about a name that it lacks. */
#pragma once

#include "image/module.h"

/* Adds the module's functions to the thread's error message, those most like `name` first. */
void suggest_functions(const struct module *module, const char *name);
