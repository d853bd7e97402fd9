/* Go's function table, pclntab. The runtime needs it, so it outlasts stripping. */
#pragma once

#include "image/module.h"

/* `name` is borrowed from the module, and empty if the table is damaged. */
typedef int (*go_table_visitor)(void *context, const struct module *module, struct range offsets,
                                const char *name);

/* Stops at the first error. A module that Go did not link has no functions. */
int go_table_each(const struct module *module, go_table_visitor visit, void *context);
