/* What has changed between two builds of one module. */
#pragma once

#include "coverage/versions/matching.h"

enum function_fate {
    FATE_CHANGED,
    FATE_NEW,
    FATE_REMOVED,
    FATE_SAME,
    FATE_COUNT,
};

/* In the order above. */
extern const char *const function_fate_names[FATE_COUNT];

struct function_diff {
    enum function_fate fate;
    const struct function *versions[2]; /* by enum version; NULL where there is none */
    bool is_by_symbol;
};

struct module_diff {
    struct shapes sides[2];
    struct matching matching;
    VEC(struct function_diff) functions; /* the new build's in their order, then the removed */
    bool *is_changed;                    /* for each block of the new build */
};

/* Destroy `created` whatever the result. */
int module_diff_create(const struct module *old, const struct module *new,
                       struct module_diff **created);
void module_diff_destroy(struct module_diff *diff);
