#pragma once

#include <stdint.h>

/* The address that a pointer leads to. Loads and stores ignore the top byte, so programs may keep
 * a tag there. */
static inline uintptr_t pointer_address(const void *pointer)
{
    return (uintptr_t)pointer & (UINTPTR_MAX >> 8);
}
