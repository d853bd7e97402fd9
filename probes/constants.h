/* Finds the code that has to do with constants. That is a small part of a module, and much quicker
 * to find than its comparisons. */
#pragma once

#include "base/ranges.h"
#include "image/module.h"

/* Adds the stretches of `offsets` that use a telling number or constant data, or may. */
int constants_find_uses(const struct module *module, struct range offsets, range_list *stretches);
/* Data that the program cannot change, or NULL. */
const uint8_t *constants_data_at(const struct module *module, uint64_t offset, size_t *size);
