/* Decoding in full would take most of a translation's time, and a program has few different
 * instructions but for their numbers. */
#pragma once

#include "arch/codegen.h"

enum {
    OP_CACHE_BITS = 12
};

/* A zeroed one is empty. */
struct op_cache {
    uint64_t stems[1 << OP_CACHE_BITS]; /* a 1, then the bytes */
    struct op ops[1 << OP_CACHE_BITS];
};

/* As codegen_decode(). */
bool op_cache_decode(struct op_cache *cache, const uint8_t *bytes, size_t available, uint64_t pc,
                     struct op *op);
