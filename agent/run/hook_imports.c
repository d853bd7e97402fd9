/* The C library of a 64-bit hook in a 32-bit program. The supervisor binds the hook to these. A
 * hook's own messages go nowhere. */
#include "agent/run/run.h"

#define IMPORT(type, name, ...)                                                                \
    __attribute__((used)) type imported_##name(__VA_ARGS__) __asm__(HOOK_IMPORT_PREFIX #name); \
    type imported_##name(__VA_ARGS__)

#define MOVES(name)                                               \
    IMPORT(void *, name, void *to, const void *from, size_t size) \
    {                                                             \
        return memmove(to, from, size);                           \
    }

#define FILLS(name)                                        \
    IMPORT(void *, name, void *to, int value, size_t size) \
    {                                                      \
        return memset(to, value, size);                    \
    }

#define PRINTS(name)        \
    IMPORT(int, name, void) \
    {                       \
        return 0;           \
    }

#define ABORTS(name)         \
    IMPORT(void, name, void) \
    {                        \
        __builtin_trap();    \
    }

// clang-format off
MOVES(memcpy) MOVES(memmove) MOVES(__memcpy_chk) MOVES(__memmove_chk)
FILLS(memset) FILLS(__memset_chk)
PRINTS(printf) PRINTS(fprintf) PRINTS(__printf_chk) PRINTS(__fprintf_chk) PRINTS(puts)
PRINTS(fputs) PRINTS(putchar) PRINTS(fputc) PRINTS(fwrite) PRINTS(fflush)
ABORTS(abort) ABORTS(__assert_fail) ABORTS(__stack_chk_fail)

__attribute__((used)) void *imported_stdout __asm__(HOOK_IMPORT_PREFIX "stdout");
__attribute__((used)) void *imported_stderr __asm__(HOOK_IMPORT_PREFIX "stderr");
// clang-format on

/* Volatile, here and below, or the compiler would call the C library for the loop. */
IMPORT(size_t, strlen, const volatile char *text)
{
    size_t length = 0;
    while (text[length])
        length++;
    return length;
}

IMPORT(int, memcmp, const volatile uint8_t *left, const uint8_t *right, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (left[i] != right[i])
            return left[i] - right[i];
    return 0;
}
