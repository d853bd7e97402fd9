#pragma once

#include <stdint.h>

/* The `width` bits, fewer than 32, that start at bit `lowest` of an instruction or register. */
static inline uint32_t bit_field(uint32_t word, unsigned lowest, unsigned width)
{
    return word >> lowest & ((1U << width) - 1);
}
