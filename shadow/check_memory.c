/* The mem* family, narrow and wide. Each function checks, then calls the real one. A _chk form is
 * checked first too, because its own abort would tell the user less. */
#include <string.h>
#include <wchar.h>

#include "shadow/checks.h"

static void check_copy(void *to, const void *from, size_t size)
{
    check_read(from, size);
    check_write(to, size);
}

/* `limit` is passed on to both forms; the plain one ignores it. */
#define COPY(name, unit)                                                          \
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

#define ZERO(name)                                           \
    REPLACE(void, name, void *to, size_t size, size_t limit) \
    {                                                        \
        check_write(to, size);                               \
        REAL(name)(to, size, limit);                         \
    }

/* All of both must exist, even if they differ early. */
#define COMPARE_MEMORY(name, unit)                                        \
    REPLACE(int, name, const void *left, const void *right, size_t count) \
    {                                                                     \
        check_read(left, times(count, unit));                             \
        check_read(right, times(count, unit));                            \
        return REAL(name)(left, right, count);                            \
    }

/* These stop at the first match, so the count may exceed the block if there is one. */
#define FIND(name, unit)                                                                 \
    REPLACE(void *, name, const void *memory, int value, size_t count)                   \
    {                                                                                    \
        void *found = REAL(name)(memory, value, MIN(count, heap_room(memory) / (unit))); \
        if (!found)                                                                      \
            check_read(memory, MIN(times(count, unit), (size_t)PTRDIFF_MAX));            \
        return found;                                                                    \
    }

COPY(memcpy, 1)
COPY(memmove, 1)
COPY(mempcpy, 1)
COPY(__mempcpy, 1)
COPY(__memcpy_chk, 1)
COPY(__memmove_chk, 1)
COPY(__mempcpy_chk, 1)
COPY(wmemcpy, WIDE)
COPY(wmemmove, WIDE)
COPY(wmempcpy, WIDE)
COPY(__wmemcpy_chk, WIDE)
COPY(__wmemmove_chk, WIDE)
COPY(__wmempcpy_chk, WIDE)
FILL(memset, 1)
FILL(__memset_chk, 1)
FILL(wmemset, WIDE)
FILL(__wmemset_chk, WIDE)
ZERO(bzero)
ZERO(explicit_bzero)
ZERO(__explicit_bzero_chk)
COMPARE_MEMORY(memcmp, 1)
COMPARE_MEMORY(bcmp, 1)
COMPARE_MEMORY(__memcmpeq, 1)
COMPARE_MEMORY(wmemcmp, WIDE)
FIND(memchr, 1)
FIND(wmemchr, WIDE)

REPLACE(void, bcopy, const void *from, void *to, size_t size)
{
    check_copy(to, from, size);
    REAL(bcopy)(from, to, size);
}

REPLACE(void *, memccpy, void *to, const void *from, int value, size_t size)
{
    const char *last = replaced_memchr(from, value, size);
    check_write(to, last ? (size_t)(last + 1 - (const char *)from) : size);
    return REAL(memccpy)(to, from, value, size);
}

REPLACE(void *, rawmemchr, const void *memory, int value)
{
    size_t room = heap_room(memory);
    return room == UNBOUNDED ? REAL(rawmemchr)(memory, value)
                             : replaced_memchr(memory, value, room + 1);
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

void fill_unchecked(struct range range, uint8_t value)
{
    if (range.start != range.end)
        REAL(memset)((void *)range.start, value, range.end - range.start, 0);
}

uintptr_t find_changed_byte(struct range range, uint8_t value)
{
    const uint8_t *bytes = (const uint8_t *)range.start;
    size_t size = range.end - range.start;
    /* Bytes are all alike if each equals the next. */
    if (!size || (bytes[0] == value && REAL(memcmp)(bytes, bytes + 1, size - 1) == 0))
        return 0;
    for (size_t i = 0; i < size; i++)
        if (bytes[i] != value)
            return range.start + i;
    return 0;
}
