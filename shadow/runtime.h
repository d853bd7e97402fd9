/* The heap checker lives in someone else's process. Its rules:
 *
 * - It takes no memory from the heap and uses no stdio stream, until it reports a fault.
 * - It preserves errno, and exports only what it replaces and the control block.
 * - One lock guards the allocator. A thread may take it twice, and it is held across fork().
 *   Bounds are read without it.
 * - Any function may be called before the constructor has run.
 * - Records of blocks are kept away from the blocks, where an overflow cannot reach them. */
#pragma once

#include "abi/heap.h"
#include "base/util.h"

/* Bits of /proc/self/pagemap. */
#define PAGEMAP_IN_USE (3ULL << 62) /* present or swapped */
#define PAGEMAP_GUARD (1ULL << 58)

#define EXPORTED __attribute__((visibility("default")))
/* Not cold: the call would move out of its function's exported symbol, and have no name in reports.
 */
#define NORETURN __attribute__((noreturn))
#define FORMAT_LIKE(index) __attribute__((format(printf, index, (index) + 1)))
#define CALLER ((uintptr_t)__builtin_return_address(0))

/* Defines the exported function `name`. The C name differs, so that the C library's headers, with
 * their inline versions and redirections, have no say. */
#define REPLACE(type, name, ...)                               \
    EXPORTED type replaced_##name(__VA_ARGS__) __asm__(#name); \
    type replaced_##name(__VA_ARGS__)

struct real_function {
    const char *name;
    void *address;
};

/* The next definition of a function that this file replaces, or NULL. They are all looked up at the
 * start, so that no run has to. */
#define REAL(function)                                                                     \
    ({                                                                                     \
        static struct real_function real                                                   \
            __attribute__((section("hwcov_real"), used)) = {.name = #function};            \
        (__typeof__(&replaced_##function))(LIKELY(real.address) ? real.address             \
                                                                : runtime_resolve(&real)); \
    })

void *runtime_resolve(struct real_function *function);
void runtime_resolve_all(void);

extern struct heap_control control __asm__(HEAP_CONTROL_SYMBOL);

void runtime_lock(void);
void runtime_unlock(void);
/* Whether this thread was interrupted inside the allocator. */
bool runtime_holds_lock(void);
/* Threads are numbered as they first show up; the main thread is 0. */
uint32_t runtime_thread(void);
bool runtime_owns_code(uintptr_t pc);
/* Whether the program's calls of `function` come straight to this library. */
bool runtime_provides(const char *function);

/* Zeroed memory that costs nothing until it is touched, or NULL. */
void *runtime_map(size_t size, int protection);
void runtime_unmap(void *memory, size_t size);
/* Reads up to `size` - 1 bytes of a small file, and ends them with a NUL. */
void runtime_read_file(const char *path, char *text, size_t size);

/* Writes to standard error, or to the log file. */
void say(const char *pattern, ...) FORMAT_LIKE(1);
/* Says something that is not a finding, the first time only. */
#define NOTE_ONCE(...)                       \
    do {                                     \
        static bool noted;                   \
        if (!noted) {                        \
            noted = true;                    \
            say("hwcov-heap: " __VA_ARGS__); \
        }                                    \
    } while (0)

/* The same for a limit that weakens the checks, which the supervisor hears of too. */
#define NOTE_LIMIT(...)                                               \
    do {                                                              \
        if (control.news)                                             \
            ((struct heap_news *)control.news)->reached_limit = true; \
        NOTE_ONCE(__VA_ARGS__);                                       \
    } while (0)
