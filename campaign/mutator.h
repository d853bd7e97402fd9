/* A custom mutator for afl-fuzz that moves whole messages of --socket, and leaves their bytes to
 * havoc. It is a shared object of its own, with the functions that afl-fuzz looks up by name. */
#pragma once

#include "base/util.h"

#define MUTATOR_LIBRARY "hwcov-messages.so"
#define MUTATOR_EXPORT __attribute__((visibility("default")))

struct mutator;

MUTATOR_EXPORT struct mutator *afl_custom_init(void *afl, unsigned seed);
/* `other` is another entry of the queue, or NULL. Gives the size of `*result`, which is borrowed
 * until the next call; afl-fuzz runs nothing for 0. */
MUTATOR_EXPORT size_t afl_custom_fuzz(struct mutator *mutator, const uint8_t *input, size_t size,
                                      const uint8_t **result, const uint8_t *other,
                                      size_t other_size, size_t max_size);
MUTATOR_EXPORT void afl_custom_deinit(struct mutator *mutator);
