/* The buffer that --input-args passes to the looped function. */
#pragma once

#include <stddef.h>

/* A checked copy of `bytes`, which lives until the next call. NULL if the heap has no room. */
void *input_copy(const void *bytes, size_t size);
