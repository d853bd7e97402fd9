/* The one place where a checked function asks what it may access. report_range() explains a no. */
#pragma once

#include "shadow/heap.h"
#include "shadow/objects.h"

/* How many bytes may be accessed from `pointer` on, or UNBOUNDED if nothing is known. */
static inline size_t bounds_room(const void *pointer)
{
    if (arena_holds(pointer_address(pointer)))
        return heap_room(pointer);
    return objects_may_hold(pointer) ? objects_room(pointer, false) : UNBOUNDED;
}

/* The same for a string, which has to stay within its member of a struct too. */
static inline size_t bounds_string_room(const void *pointer)
{
    return objects_may_hold(pointer) ? objects_room(pointer, true) : bounds_room(pointer);
}

/* False spares a check the work of measuring what is there. */
static inline bool bounds_are_known(const void *pointer)
{
    return arena_holds(pointer_address(pointer)) || objects_may_hold(pointer);
}
