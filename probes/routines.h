/* The library functions that are known to compare, or known not to. */
#pragma once

#include "abi/boot.h"

enum {
    NO_ARGUMENT = UINT8_MAX
};

struct routine {
    const char *name;
    uint8_t traits;         /* enum probe_trait */
    uint8_t second, length; /* arguments, from 0; the first pointer is always the first */
};

/* How to read a call of `name`, which may be NULL. A function that nothing is known of is a guess;
 * one that only copies, prints or frees gives NULL. */
const struct routine *routine_find(const char *name);
