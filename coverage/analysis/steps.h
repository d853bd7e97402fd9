/* The steps of analysis_init() for one module, in order. */
#pragma once

#include "coverage/analysis/analysis.h"

/* Sets `module`, or leaves it NULL, with a warning, if there is no such file. */
int binaries_open(struct analysis *analysis, struct module_analysis *module,
                  const text_list *binaries);
int functions_find(struct module_analysis *module);
/* Also counts all but lines, and drops functions that hold no code in scope. */
int blocks_cut(struct module_analysis *module);
/* Broken DWARF is a warning, not an error. */
int lines_read(struct module_analysis *module, struct sources *sources);
