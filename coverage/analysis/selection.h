/* Choosing source files and functions by the user's globs. */
#pragma once

#include "base/table.h"
#include "base/vec.h"

/* Borrowed. A name is kept if it matches no `exclude`, and one `include` if there are any. */
struct globs {
    text_list include, exclude;
};

static inline bool globs_are_given(const struct globs *globs)
{
    return globs->include.count || globs->exclude.count;
}

/* Set `globs`, and zero the rest. */
struct selection {
    const struct globs *globs;
    struct table matched; /* the globs that have, by their addresses */
};

/* A glob may match the whole path, or any run of its parts. */
bool selection_keeps_path(struct selection *selection, const char *path);
/* A glob may match the symbol, or the name in the source with or without its scopes and parameters.
 */
bool selection_keeps_function(struct selection *selection, const char *symbol);
/* Warns of each glob that has matched nothing. `kind` ends the names of the options. */
void selection_finish(struct selection *selection, const char *kind);
