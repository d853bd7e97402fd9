/* What the replaced functions use to check their arguments. A failed check does not return. */
#pragma once

#include <sys/types.h>
#include <wchar.h>

#include "shadow/bounds.h"
#include "shadow/functions.h"
#include "shadow/options.h"

#define WIDE sizeof(wchar_t)
#define NO_LIMIT SIZE_MAX
/* Takes the brackets off a macro's argument. */
#define LIST(...) __VA_ARGS__

static inline void check_access(const void *pointer, size_t size, enum access access)
{
    if (UNLIKELY(size > bounds_room(pointer)))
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

static inline void check_string_write(const void *pointer, size_t size)
{
    if (UNLIKELY(size > bounds_string_room(pointer)))
        report_range(pointer, size, ACCESS_WRITE);
}

/* A copy onto itself is what compilers make of `a = a`. The C library's own calls are its affair.
 */
static inline void check_apart(const char *function, const void *to, size_t to_size,
                               const void *from, size_t from_size, uintptr_t caller)
{
    struct range written = {pointer_address(to), pointer_address(to) + to_size};
    struct range read = {pointer_address(from), pointer_address(from) + from_size};
    if (UNLIKELY(range_overlaps(written, read)) && to != from && to_size && from_size &&
        options.overlap && !functions_called_by_libc(caller))
        report_overlap(function, written, read);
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

/* The same, when the length is not wanted. Strings of unknown bounds are left unread. */
static inline void check_string(const void *string, size_t limit, size_t unit)
{
    if (bounds_are_known(string))
        check_length(string, limit, unit);
}

/* Strings that differ within their bounds need no terminator. */
void check_comparison(const void *left, const void *right, size_t limit, size_t unit,
                      bool ignores_case);

/* Defines a function whose arguments are all words, so that one type passes them on, and any
 * whole number back. `checks` calls them a to f. */
#define CHECKED_CALL(name, checks)                                               \
    REPLACE(int64_t, name, void *a, void *b, void *c, void *d, void *e, void *f) \
    {                                                                            \
        checks;                                                                  \
        return REAL(name)(a, b, c, d, e, f);                                     \
    }

#define STRING(argument) check_string(argument, NO_LIMIT, 1)

/* Asking for more than a buffer holds is no fault until that much arrives. But the kernel would
 * stop quietly at a guard, so such a read lands in memory of its own, and is judged there. */
struct landing {
    void *buffer, *place;
    size_t room, size;
};

struct landing landing_begin(void *buffer, size_t size);
/* `arrived` may be negative, for nothing. */
void landing_end(const struct landing *landing, ssize_t arrived);
