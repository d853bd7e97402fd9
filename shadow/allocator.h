/* The allocator as the program sees it: the checked heap, and behind it the one that
 * it displaces, which is the C library's or that of a library such as jemalloc. */
#pragma once

#include "shadow/functions.h"
#include "shadow/heap.h"

/* Whether the program's calls of malloc() come straight here. False until the constructor runs,
 * and in a static program. */
extern bool malloc_is_ours;

/* Finds the displaced allocator of a dynamic program. */
void malloc_init(void);
void forks_init(void);

void *malloc_request(struct request request);
/* From the displaced allocator. */
void *malloc_unchecked(const struct request *request);
/* Whether that is not the C library's, and `function` is in its library. */
bool malloc_displaces(const void *function);
/* Takes any pointer. */
void malloc_release(void *pointer, enum family family, size_t size, uintptr_t caller);

/* Decides whether the C++ operators are ours or the program's. */
void operators_init(void);
