#pragma once

#include <stdint.h>

/* The address that a pointer leads to. Pointers carry no tags here. */
static inline uintptr_t pointer_address(const void *pointer)
{
    return (uintptr_t)pointer;
}

/* Nor are return addresses signed. */
static inline uint64_t pointer_signature_bits(void)
{
    return 0;
}
