/* Heap lifetimes as coverage: which site freed which site's block. */
#pragma once

#include <stdint.h>

/* Counts the pair in the map of struct heap_news. Call it without the lock. */
void lifetime_count(uintptr_t allocated_at, uintptr_t freed_at);
