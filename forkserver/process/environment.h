/* The target's environment. */
#pragma once

#include "base/vec.h"

struct environment {
    text_list variables;
    text_list owned;
};

/* From these variables, or NULL for the caller's, with AFL_PRELOAD and AFL_TARGET_ENV applied. */
int environment_init(struct environment *environment, const char *const *variables);
void environment_finish(struct environment *environment);

/* Takes a variable out, and gives its value or "". */
const char *environment_take(struct environment *environment, const char *name);
/* Adds a new "NAME=VALUE" string, which the environment then owns. */
int environment_add(struct environment *environment, char *assignment);
/* Puts a library first in LD_PRELOAD. */
int environment_preload(struct environment *environment, const char *path);
/* Adds to the end of a variable that is a list with colons. */
int environment_append(struct environment *environment, const char *name, const char *item);
/* Ends the list with NULL. No change may follow. */
int environment_complete(struct environment *environment);
