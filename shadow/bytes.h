/* The checker's own routines on memory, which check nothing. A static program has only those of the
 * C library that it uses, and they may lead back to the checker. */
#pragma once

#include "base/util.h"

/* `to` may overlap `from` from below. Gives the end of the copy. */
void *bytes_copy(void *to, const void *from, size_t size);
void bytes_fill(struct range range, uint8_t value);
/* The first byte in `range` that is not `value`, or 0. */
uintptr_t bytes_find_other(struct range range, uint8_t value);
/* How many bytes come before the first `value`, up to `limit`. */
size_t bytes_before(const void *memory, uint8_t value, size_t limit);
/* How many bytes are alike at the start of both, up to `limit`. */
size_t bytes_in_common(const void *left, const void *right, size_t limit);

static inline size_t bytes_length(const char *text)
{
    return bytes_before(text, 0, SIZE_MAX);
}

static inline bool bytes_start_with(const char *text, const char *prefix)
{
    size_t length = bytes_length(prefix);
    return bytes_in_common(text, prefix, length) == length;
}

/* Where `part` first occurs, or NULL. */
const char *bytes_search(const char *text, const char *part);
/* Reads the digits at `*text`, and moves past them. Saturates. */
uint64_t bytes_number(const char **text, unsigned base);
