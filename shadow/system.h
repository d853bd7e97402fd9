/* The kernel, with no C library in between: errno stays as it is, and no call cancels the thread.
 */
#pragma once

#include <sys/syscall.h>

#include "abi/own_calls.h"
#include "arch/fault.h"

/* The marks of abi/own_calls.h. In 32 bits, the mark is the whole argument. */
#if UINTPTR_MAX == UINT32_MAX
#define SYSTEM_MMAP SYS_mmap2
#define SYSTEM_NO_FILE OWN_CALL_MARK
#define SYSTEM_OWN_CALL OWN_CALL_MARK
#else
#define SYSTEM_MMAP SYS_mmap
#define SYSTEM_NO_FILE OWN_CALL_NO_FILE
#define SYSTEM_OWN_CALL OWN_CALL_ARGUMENT
#endif

/* Bits of /proc/self/pagemap. */
#define PAGEMAP_IN_USE (3ULL << 62) /* present or swapped */
#define PAGEMAP_GUARD (1ULL << 58)

/* Gives a negative error number on failure. */
#define sys(...) SYS_WITH_SIX(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYS_WITH_SIX(number, a, b, c, d, e, f, ...)                                           \
    fault_system_call(number, (uintptr_t)(a), (uintptr_t)(b), (uintptr_t)(c), (uintptr_t)(d), \
                      (uintptr_t)(e), (uintptr_t)(f))

/* For a call that gives an address, which may look negative. */
static inline bool system_failed(long result)
{
    return (unsigned long)result > -4096UL;
}

/* Zeroed memory that costs nothing until it is touched, or NULL. */
void *system_map(size_t size, int protection);
void system_unmap(void *memory, size_t size);
long system_open(const char *path);
/* Reads up to `size` - 1 bytes of a file, ends them with a NUL, and gives their number. */
size_t system_read_file(const char *path, char *text, size_t size);
/* Installs a handler, or SIG_DFL or SIG_IGN, and unblocks the signal. */
void system_handle(int signal, void (*handler)(int));
