/* Finds the code that has to do with constants. That is a small part of a module, and much quicker
 * to find than its comparisons. */
#pragma once

#include "base/ranges.h"
#include "image/module.h"

/* Both are offsets. */
struct address_load {
    uint64_t instruction, address;
};

/* A zeroed one is empty. */
struct constant_uses {
    range_list stretches; /* that use a magic number or constant data, or may */
    VEC(struct address_load) addresses;
};

/* Adds the uses within `offsets`. */
int constants_find_uses(const struct module *module, struct range offsets,
                        struct constant_uses *uses);
void constant_uses_finish(struct constant_uses *uses);
/* Data that the program cannot change, or NULL. */
const uint8_t *constants_data_at(const struct module *module, uint64_t offset, size_t *size);
