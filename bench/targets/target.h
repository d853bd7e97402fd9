/* A benchmark target is one function around a library, linked to one of the two main files. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Gives a checksum of the result, or 0 for bad input. Keeps no state between calls. */
uint64_t process(const uint8_t *data, size_t size);

#ifdef __cplusplus
}
#endif

static inline uint64_t checksum(const void *bytes, size_t size)
{
    uint64_t sum = size;
    for (size_t i = 0; i < size; i += 64)
        sum = sum * 31 + ((const uint8_t *)bytes)[i];
    return sum;
}
