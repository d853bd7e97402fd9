/* A module's functions in groups that a reader would name. A function belongs to its C++ class, or
 * else to its source file. One with neither goes with the function through which alone it can be
 * reached, and that with others whose names start with the same two words. */
#pragma once

#include "coverage/analysis/analysis.h"

struct part {
    char *name;
    const struct function *head; /* if the part is named after it; or NULL */
    /* If it has a head, the one whose hint stands for all: the largest with strings, or the head.
     */
    const struct function *sample;
    const struct function *largest_unrun; /* or NULL */
    struct ratio functions;
    uint32_t unrun_blocks; /* in the functions that never ran */
};

struct parts {
    VEC(struct part) list;
    uint32_t *indexes;              /* in the list, for each function */
    VEC(const struct part *) unrun; /* those with such blocks, by their number */
};

/* Finish `parts` whatever the result. */
int parts_init(struct parts *parts, const struct module_analysis *module,
               const struct sources *sources);
void parts_finish(struct parts *parts);
