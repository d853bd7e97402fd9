/* Binary search in an array or a vector. It needs no C library. */
#pragma once

#include <stddef.h>

/* The number of leading items for which `is_before`, an expression in the pointer `item`, holds.
 * It must hold for no item after those. */
#define array_partition(items, count, item, is_before)            \
    ({                                                            \
        size_t low_ = 0, high_ = (count);                         \
        while (low_ < high_) {                                    \
            size_t middle_ = low_ + (high_ - low_) / 2;           \
            const __typeof__(*(items)) *item = &(items)[middle_]; \
            if (is_before)                                        \
                low_ = middle_ + 1;                               \
            else                                                  \
                high_ = middle_;                                  \
        }                                                         \
        low_;                                                     \
    })

#define vec_partition(vec, item, is_before) \
    array_partition((vec)->items, (vec)->count, item, is_before)
