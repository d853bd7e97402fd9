/* The code of a module that can be proven to be code without running it. It needs no symbols,
 * and gives the same result with and without them: edge numbering rests on it. */
#pragma once

#include "image/module.h"

struct sweep {
    VEC(struct range) functions; /* offsets, sorted, never overlapping */
    VEC(uint32_t) branches;      /* offsets of conditional branches, sorted */
    uint8_t *starts;             /* a bit for each offset in `code` where an instruction starts */
    struct range code;
};

/* Sweeps on first use, unless the cache has the result. That belongs to the module. */
int sweep_get(const struct module *module, const struct sweep **sweep);
/* Whether an instruction is proven to start at `offset`: a breakpoint there harms no data. */
bool sweep_is_instruction(const struct sweep *sweep, uint64_t offset);
/* The function that holds `offset`, or NULL. */
const struct range *sweep_function_at(const struct sweep *sweep, uint64_t offset);
/* Whether `offset` lies in a proven instruction, past its first byte. */
bool sweep_is_inside_instruction(const struct module *module, const struct sweep *sweep,
                                 uint64_t offset);
