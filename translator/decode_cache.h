/* Decoding in full would take most of a translation's time, and a program has few different
 * instructions but for their numbers. So forms are kept, by the bytes that decide them. */
#pragma once

#include "arch/instruction.h"

enum {
    DECODE_CACHE_BITS = 12
};

/* A zeroed one is empty. */
struct decode_cache {
    uint64_t keys[1 << DECODE_CACHE_BITS]; /* a 1, then the bytes */
    struct instruction_form forms[1 << DECODE_CACHE_BITS];
};

/* As instruction_decode(), without operands. A cache serves one instruction set. */
bool decode_cache_get(struct decode_cache *cache, enum isa isa, const uint8_t *bytes,
                      size_t available, uint64_t pc, struct instruction *op);
