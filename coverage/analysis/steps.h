/* The steps of analysis_init() for one module, in order. */
#pragma once

#include "coverage/analysis/analysis.h"

/* Sets `module`, or leaves it NULL, with a warning, if there is no such file. */
int binaries_open(struct analysis *analysis, struct module_analysis *module,
                  const text_list *binaries);
int functions_find(struct module_analysis *module);
/* Also counts all but lines, and drops functions that hold no code in scope. */
int blocks_cut(struct module_analysis *module);
/* Adds the switches whose jump tables can be read. */
int switches_read(struct module_analysis *module);
/* Makes each cold part, which was a function until now, a part of its owner. */
int cold_parts_join(struct module_analysis *module);
/* Adds the other switches, in functions that ran. */
int switches_guess(struct module_analysis *module);
int role_find(const struct analysis *analysis, struct module_analysis *module);
/* Takes [MODULE=]FILE. It needs the functions of every module, to see which the file is of. */
int names_take(struct analysis *analysis, const char *argument);
/* Broken DWARF is a warning, not an error. */
int lines_read(struct module_analysis *module, struct sources *sources);
/* For all modules at once, when the sources are settled. */
int filter_apply(struct analysis *analysis, const struct analysis_options *options);
