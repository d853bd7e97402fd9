/* The option or variable that a branch tests, as far as the binary tells. A zeroed set is empty. */
#pragma once

#include "coverage/analysis/analysis.h"

enum {
    SETTING_NAME_SIZE = 96
};

struct setting_option;

struct settings_index {
    struct table modules;   /* that have been searched */
    struct table variables; /* by module and offset: an index in `options` */
    VEC(struct setting_option) options;
};

/* Such as "option --wide", or else "". `callee` is the function whose result it tests, or NULL. */
int settings_name(struct settings_index *index, const struct module_analysis *module,
                  const struct block *block, const char *callee, char name[SETTING_NAME_SIZE]);
void settings_finish(struct settings_index *index);
