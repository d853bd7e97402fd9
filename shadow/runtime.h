/* The checker lives in someone else's process. Its rules:
 *
 * - It needs no C library, and has no thread-local data. See libc.h for what it uses if it is
 * there.
 * - It takes no memory from the heap and uses no stdio stream, until it reports a fault.
 * - It preserves errno, and exports only what it replaces, the control block and note_new_block().
 * - One lock guards the allocator. A thread may take it twice, and it is held across fork().
 *   Bounds are read without it.
 * - Any function may be called before the constructor has run.
 * - Records of blocks are kept away from the blocks, where an overflow cannot reach them. */
#pragma once

#include "abi/heap.h"
#include "base/util.h"

#define EXPORTED __attribute__((visibility("default")))
#define HIDDEN __attribute__((visibility("hidden")))
/* Not cold: the call would move out of its function's exported symbol, and have no name in reports.
 */
#define NORETURN __attribute__((noreturn))
#define FORMAT_LIKE(index) __attribute__((format(printf, index, (index) + 1)))
#define CALLER ((uintptr_t)__builtin_return_address(0))

extern struct heap_control control __asm__(HEAP_CONTROL_SYMBOL);
/* From the linker. */
extern const char __ehdr_start[] HIDDEN;

/* Set before the heap starts. */
extern size_t runtime_page_size;
/* Without one, a thread is known by its id. */
extern bool runtime_has_thread_pointer;
/* For a C library that is about to set it up. The next thread to show up is the main one. */
void runtime_use_thread_pointer(void);

void runtime_lock(void);
void runtime_unlock(void);
/* Whether this thread has it, as when it was interrupted inside the allocator. */
bool runtime_holds_lock(void);
/* Threads are numbered as they first show up; the main thread is 0. Needs the lock. */
uint32_t runtime_thread(void);
bool runtime_owns_code(uintptr_t pc);
/* Dies of SIGABRT, with no core file. */
NORETURN void runtime_abort(void);

/* Writes to standard error, or to the log file. It knows %s, %d, %u and %x, with the flags # and 0,
 * a width, a precision for strings, and the sizes l and z. */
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
