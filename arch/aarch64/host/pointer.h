#pragma once

#include <stdint.h>

/* The address that a pointer leads to. Loads and stores ignore the top byte, so programs may keep
 * a tag there. */
static inline uintptr_t pointer_address(const void *pointer)
{
    return (uintptr_t)pointer & (UINTPTR_MAX >> 8);
}

/* The bits in which a return address may have a signature. They depend on the address space. */
static inline uint64_t pointer_signature_bits(void)
{
    const uint64_t highest = UINT64_MAX >> 9;
    register uint64_t link __asm__("x30") = highest;
    __asm__("hint 7 /* xpaclri */" : "+r"(link));
    return ~link;
}
