/* Code that the compiler and the linker add to every program. Its branches lead nowhere. */
#pragma once

#include "coverage/analysis/analysis.h"

/* Whether the branch that ends `block` is such code, or leads only to it at `blocked`. */
bool stubs_hold(const struct module_analysis *module, const struct block *block, uint64_t blocked);
