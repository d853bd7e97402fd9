/* The meaning of the operations on integers, for both sides. */
#pragma once

#include "abi/labels.h"

static inline uint64_t label_mask(unsigned width)
{
    return width < 64 ? (UINT64_C(1) << width) - 1 : UINT64_MAX;
}

static inline int64_t label_signed(uint64_t value, unsigned width)
{
    return (int64_t)(value << (64 - width)) >> (64 - width);
}

static inline uint64_t label_divide_signed(int64_t dividend, int64_t divisor)
{
    if (!divisor)
        return dividend < 0 ? 1 : UINT64_MAX;
    return divisor == -1 ? -(uint64_t)dividend : (uint64_t)(dividend / divisor);
}

static inline uint64_t label_remainder_signed(int64_t dividend, int64_t divisor)
{
    if (!divisor)
        return (uint64_t)dividend;
    return divisor == -1 ? 0 : (uint64_t)(dividend % divisor);
}

/* From LABEL_ADD to LABEL_LESS. The result is not masked. */
static inline uint64_t label_compute(enum label_op op, uint64_t a, uint64_t b, unsigned width)
{
    int64_t signed_a = label_signed(a, width), signed_b = label_signed(b, width);
    switch (op) {
    case LABEL_ADD:
        return a + b;
    case LABEL_SUBTRACT:
        return a - b;
    case LABEL_MULTIPLY:
        return a * b;
    case LABEL_MULTIPLY_HIGH:
        return (uint64_t)((unsigned __int128)a * b >> width);
    case LABEL_MULTIPLY_HIGH_SIGNED:
        return (uint64_t)((__int128)signed_a * signed_b >> width);
    case LABEL_DIVIDE:
        return b ? a / b : UINT64_MAX;
    case LABEL_DIVIDE_SIGNED:
        return label_divide_signed(signed_a, signed_b);
    case LABEL_REMAINDER:
        return b ? a % b : a;
    case LABEL_REMAINDER_SIGNED:
        return label_remainder_signed(signed_a, signed_b);
    case LABEL_AND:
        return a & b;
    case LABEL_OR:
        return a | b;
    case LABEL_XOR:
        return a ^ b;
    case LABEL_SHIFT_LEFT:
        return b < width ? a << b : 0;
    case LABEL_SHIFT_RIGHT:
        return b < width ? a >> b : 0;
    case LABEL_SHIFT_RIGHT_SIGNED:
        return (uint64_t)(signed_a >> (b < width ? b : width - 1));
    case LABEL_EQUAL:
        return a == b;
    case LABEL_BELOW:
        return a < b;
    default:
        return signed_a < signed_b;
    }
}
