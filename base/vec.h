/* Growable arrays. A zeroed one is empty. Growth can fail, as the library never exits. */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define VEC(type)               \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

/* Borrowed strings, such as the values of a repeated option. */
typedef VEC(const char *) text_list;

int vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size);

/* Both give 0 or -ERROR_MEMORY. */
#define vec_reserve(vec, wanted) \
    ((wanted) <= (vec)->capacity \
         ? 0                     \
         : vec_grow(&(vec)->items, &(vec)->capacity, wanted, sizeof(__typeof__(*(vec)->items))))
#define vec_push(vec, ...)              \
    (vec_reserve(vec, (vec)->count + 1) \
         ?: ((vec)->items[(vec)->count] = (__VA_ARGS__), (vec)->count++, 0))

#define vec_finish(vec) \
    (free((void *)(vec)->items), (vec)->items = NULL, (void)((vec)->count = (vec)->capacity = 0))

#define vec_each(item, vec)                              \
    for (__typeof__(*(vec)->items) *item = (vec)->items; \
         item && item < (vec)->items + (vec)->count; item++)

#define vec_sort(vec, compare)                                                                    \
    ((vec)->count ? qsort((vec)->items, (vec)->count, sizeof(__typeof__(*(vec)->items)), compare) \
                  : (void)0)
