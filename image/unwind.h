/* The functions that a module's own run-time tables list: .eh_frame, and Go's pclntab. */
#pragma once

#include "image/module.h"

struct listed_function {
    struct range offsets;
    bool has_landing_pads; /* the runtime enters it at places to which no branch leads */
};

typedef VEC(struct listed_function) listed_functions;

/* Fills an empty list: sorted, disjoint, and each within the code of one segment. A damaged table
 * gives fewer functions, and is no error. */
int unwind_list_functions(const struct module *module, listed_functions *functions);
