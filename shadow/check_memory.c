/* The mem* family, narrow and wide. Each function checks, then calls the real one. A _chk form is
 * checked first too, because its own abort would tell the user less. */
#include "shadow/checks.h"

static void check_copy(void *to, const void *from, size_t size)
{
    check_read(from, size);
    check_write(to, size);
}

/* `limit` is passed on to both forms; the plain one ignores it. */
#define COPY(name, family, unit)                                                            \
    REPLACE_AS(HEAP_UNLESS_ALIASED, void *, name, void *to, const void *from, size_t count, \
               size_t limit)                                                                \
    {                                                                                       \
        size_t size = times(count, unit);                                                   \
        check_copy(to, from, size);                                                         \
        check_apart(family, to, size, from, size, CALLER);                                  \
        return REAL(name)(to, from, count, limit);                                          \
    }

#define MOVE(name, unit)                                                          \
    REPLACE(void *, name, void *to, const void *from, size_t count, size_t limit) \
    {                                                                             \
        check_copy(to, from, times(count, unit));                                 \
        return REAL(name)(to, from, count, limit);                                \
    }

#define FILL(name, unit)                                                   \
    REPLACE(void *, name, void *to, int value, size_t count, size_t limit) \
    {                                                                      \
        check_write(to, times(count, unit));                               \
        return REAL(name)(to, value, count, limit);                        \
    }

/* All of both must exist, even if they differ early. The C library does not keep to that. */
#define COMPARE_MEMORY(name, unit)                                        \
    REPLACE(int, name, const void *left, const void *right, size_t count) \
    {                                                                     \
        if (!functions_called_by_libc(CALLER)) {                          \
            check_read(left, times(count, unit));                         \
            check_read(right, times(count, unit));                        \
        }                                                                 \
        return REAL(name)(left, right, count);                            \
    }

/* These stop at the first match, so the count may exceed the block if there is one. */
#define FIND(name, unit)                                                                   \
    REPLACE(void *, name, const void *memory, int value, size_t count)                     \
    {                                                                                      \
        void *found = REAL(name)(memory, value, MIN(count, bounds_room(memory) / (unit))); \
        if (!found)                                                                        \
            check_read(memory, MIN(times(count, unit), (size_t)PTRDIFF_MAX));              \
        return found;                                                                      \
    }

COPY(memcpy, "memcpy", 1)
COPY(__memcpy_chk, "memcpy", 1)
COPY(mempcpy, "mempcpy", 1)
COPY(__mempcpy, "mempcpy", 1)
COPY(__mempcpy_chk, "mempcpy", 1)
COPY(wmemcpy, "wmemcpy", WIDE)
COPY(__wmemcpy_chk, "wmemcpy", WIDE)
COPY(wmempcpy, "wmempcpy", WIDE)
COPY(__wmempcpy_chk, "wmempcpy", WIDE)
MOVE(__memmove_chk, 1)
MOVE(wmemmove, WIDE)
MOVE(__wmemmove_chk, WIDE)
FILL(memset, 1)
FILL(__memset_chk, 1)
FILL(wmemset, WIDE)
FILL(__wmemset_chk, WIDE)
COMPARE_MEMORY(memcmp, 1)
COMPARE_MEMORY(bcmp, 1)
COMPARE_MEMORY(__memcmpeq, 1)
COMPARE_MEMORY(wmemcmp, WIDE)
FIND(memchr, 1)
FIND(wmemchr, WIDE)

REPLACE(void *, memmove, void *to, const void *from, size_t size)
{
    check_copy(to, from, size);
    /* musl would jump to memcpy() for this, which takes it for the program's own call. */
    if (control.is_static && (uintptr_t)from - (uintptr_t)to < size)
        return (char *)bytes_copy(to, from, size) - size;
    return REAL(memmove)(to, from, size);
}

REPLACE(void, bcopy, const void *from, void *to, size_t size)
{
    check_copy(to, from, size);
    REAL(bcopy)(from, to, size);
}

/* Done here, as an old C library lacks some of them. */
#define ZERO(name)                                                          \
    REPLACE(void, name, void *to, size_t size)                              \
    {                                                                       \
        check_write(to, size);                                              \
        bytes_fill((struct range){(uintptr_t)to, (uintptr_t)to + size}, 0); \
    }

ZERO(bzero)
ZERO(explicit_bzero)

CHECKED_CALL(__explicit_bzero_chk, check_write(a, (size_t)b))

/* How many bytes are read up to the first `value`, that one included. */
static size_t check_search(const void *memory, int value, size_t limit)
{
    size_t room = MIN(limit, bounds_room(memory)), before = bytes_before(memory, value, room);
    size_t reach = MIN(before + 1, limit);
    check_read(memory, reach);
    return reach;
}

REPLACE(void *, memccpy, void *to, const void *from, int value, size_t size)
{
    check_write(to, check_search(from, value, size));
    return REAL(memccpy)(to, from, value, size);
}

REPLACE(void *, rawmemchr, const void *memory, int value)
{
    if (bounds_are_known(memory))
        check_search(memory, value, NO_LIMIT);
    return REAL(rawmemchr)(memory, value);
}

REPLACE(void *, memrchr, const void *memory, int value, size_t size)
{
    check_read(memory, size);
    return REAL(memrchr)(memory, value, size);
}

REPLACE(void *, memmem, const void *memory, size_t size, const void *wanted, size_t wanted_size)
{
    check_read(memory, size);
    check_read(wanted, wanted_size);
    return REAL(memmem)(memory, size, wanted, wanted_size);
}
