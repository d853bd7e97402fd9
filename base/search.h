/* Binary search in a vector. */
#pragma once

#include <stddef.h>

/* The number of leading items for which `is_before`, an expression in the pointer `item`, holds.
 * It must hold for no item after those. */
#define vec_partition(vec, item, is_before)                                 \
    ({                                                                      \
        size_t low_ = 0, high_ = (vec)->count;                              \
        while (low_ < high_) {                                              \
            size_t middle_ = low_ + (high_ - low_) / 2;                     \
            const __typeof__(*(vec)->items) *item = &(vec)->items[middle_]; \
            if (is_before)                                                  \
                low_ = middle_ + 1;                                         \
            else                                                            \
                high_ = middle_;                                            \
        }                                                                   \
        low_;                                                               \
    })
