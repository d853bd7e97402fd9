/* Executable memory of one kind in a program. Processes that have the same file unchanged at the
 * same address share a region, and so its translations. */
#pragma once

#include "image/scope.h"

struct region {
    uint32_t id;
    /* With `bytes`, code that cannot change. Without, translations check the code as they run. */
    struct range addresses;
    const uint8_t *bytes;
    const struct module *module; /* or NULL */
    uint64_t base;
    bool is_guarded;  /* an indirect branch faults here, unless it lands on a mark for its kind */
    range_list scope; /* offsets */
    enum isa isa;
};
