/* Finds the old version of each of some modules, and compares the two. */
#pragma once

#include "coverage/versions/module_diff.h"

typedef VEC(const struct module *) module_list;

/* Must not move. A zeroed one is empty. */
struct versions {
    struct module_store *store;
    /* If the old version came with coverage; otherwise empty. */
    struct profile profile;
    struct analysis analysis;
    VEC(struct module_diff *) diffs; /* of the modules that differ */
    size_t identical;                /* modules */
};

/* Whether the path is a coverage file, or a folder that holds one. */
bool versions_is_coverage(const char *path);

/* Each of `olds` is a binary, a folder with binaries at any depth, or coverage, whose binaries are
 * found as by the option `binaries` of an analysis. Fails if it holds no version of any of `news`.
 * Finish `versions` whatever the result. */
int versions_init(struct versions *versions, const text_list *olds, const module_list *news,
                  const text_list *binaries);
/* The same, for the modules of an analysis. */
int versions_init_for(struct versions *versions, const text_list *olds, const struct analysis *new,
                      const text_list *binaries);
void versions_finish(struct versions *versions);
