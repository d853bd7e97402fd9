/* The one place where a checked function asks what it may access. report_range() explains a no. */
#pragma once

#include "shadow/heap.h"

/* How many bytes may be accessed from `pointer` on, or UNBOUNDED if nothing is known. */
static inline size_t bounds_room(const void *pointer)
{
    return arena_holds(pointer_address(pointer)) ? heap_room(pointer) : UNBOUNDED;
}

/* False spares a check the work of measuring what is there. */
static inline bool bounds_are_known(const void *pointer)
{
    return arena_holds(pointer_address(pointer));
}
