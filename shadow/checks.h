/* What the replaced functions use to check their arguments. A failed check does not return. */
#pragma once

#include <sys/types.h>
#include <wchar.h>

#include "shadow/heap.h"

#define WIDE sizeof(wchar_t)
#define NO_LIMIT SIZE_MAX
/* Takes the brackets off a macro's argument. */
#define LIST(...) __VA_ARGS__

static inline void check_access(const void *pointer, size_t size, enum access access)
{
    if (UNLIKELY(size > heap_room(pointer)))
        report_range(pointer, size, access);
}

static inline void check_read(const void *pointer, size_t size)
{
    check_access(pointer, size, ACCESS_READ);
}

static inline void check_write(const void *pointer, size_t size)
{
    check_access(pointer, size, ACCESS_WRITE);
}

/* Sizes saturate, so that an absurd count is still out of bounds. */
static inline size_t times(size_t count, size_t unit)
{
    size_t size;
    return __builtin_mul_overflow(count, unit, &size) ? SIZE_MAX : size;
}

/* The length of a string of `unit`-byte characters, up to `limit`. Reports one that runs out of
 * its block before that. */
size_t check_length(const void *string, size_t limit, size_t unit);

/* The same, when the length is not wanted. Strings outside the heap are left unread. */
static inline void check_string(const void *string, size_t limit, size_t unit)
{
    if (arena_holds(pointer_address(string)))
        check_length(string, limit, unit);
}

/* Asking for more than a buffer holds is no fault until that much arrives. But the kernel would
 * stop quietly at a guard, so such a read lands in memory of its own, and is judged there. */
struct landing {
    void *buffer, *place;
    size_t room, size;
};

struct landing landing_begin(void *buffer, size_t size);
/* `arrived` may be negative, for nothing. */
void landing_end(const struct landing *landing, ssize_t arrived);
