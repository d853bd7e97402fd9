/* System calls as they are, where the C library would choose a newer one. */
#pragma once

#include <sys/syscall.h>

#include "tests/programs/program.h"

#define RAW(name, ...) RAW_PADDED(SYS_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0, 0)
#define RAW_PADDED(number, a, b, c, d, e, f, ...) \
    with_error(syscall(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f)))
#define SHOW(value) say("%s: %lld\n", #value, (long long)(value))

#define NOWHERE ((void *)8)

enum {
    UNTOUCHED = 0x5a
};

static inline long with_error(long result)
{
    return result == -1 ? -errno : result;
}

static inline void show_bytes(const char *name, const void *bytes, size_t size)
{
    char text[1024] = "";
    for (size_t i = 0; i < size; i++)
        snprintf(text + 2 * i, 3, "%02x", ((const uint8_t *)bytes)[i]);
    say("%s: %s\n", name, text);
}

/* How many bytes a call has written to memory that was full of UNTOUCHED. */
static inline size_t written(const void *bytes, size_t size)
{
    while (size && ((const uint8_t *)bytes)[size - 1] == UNTOUCHED)
        size--;
    return size;
}
