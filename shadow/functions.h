/* The functions that the checker replaces. In a dynamic program the loader binds their names to the
 * checker; in a static one hwcov redirects the originals, by the table that these macros fill. */
#pragma once

#include "shadow/runtime.h"

/* For REAL() ahead of the definition. */
#define DECLARE_REPLACED(type, name, ...)                      \
    EXPORTED type replaced_##name(__VA_ARGS__) __asm__(#name); \
    extern struct heap_function function_##name

/* Defines the exported function `name`. The C name differs, so that the C library's headers, with
 * their inline versions and redirections, have no say. */
#define REPLACE_AS(reach_, type, name_, ...)                                                    \
    DECLARE_REPLACED(type, name_, __VA_ARGS__);                                                 \
    __attribute__((section("hwcov_functions"), used)) struct heap_function function_##name_ = { \
        .name_pointer = #name_, .replacement_pointer = replaced_##name_, .reach = reach_};      \
    type replaced_##name_(__VA_ARGS__)

/* Such a function may call its own original, and no other: a static program may have no other. Its
 * callers there include the C library. */
#define REPLACE(...) REPLACE_AS(HEAP_EVERYWHERE, __VA_ARGS__)
/* One for dynamic programs alone. */
#define INTERPOSE(...) REPLACE_AS(HEAP_IF_DYNAMIC, __VA_ARGS__)

/* The original. Where the C library lacks it, one that fails with ENOSYS: a program that tests for
 * it by a weak reference has found ours. */
#define REAL(name)                                                         \
    ((__typeof__(&replaced_##name))(LIKELY(function_##name.original)       \
                                        ? (void *)function_##name.original \
                                        : functions_resolve(&function_##name)))
#define HAS_REAL(name) ((void *)REAL(name) != (void *)functions_missing)

void *functions_resolve(struct heap_function *function);
long functions_missing(void);
/* So that no run has to, and no signal handler. */
void functions_resolve_all(void);
/* The next definition of a name, or NULL. Leaves no trace in errno or dlerror(). */
void *functions_find(const char *name);
/* Whether the program's calls of `name` come straight to this library. */
bool functions_are_ours(const char *name);
/* Whether an original is the C library's, and not that of another library. */
bool functions_are_libcs(const void *original);
bool functions_are_glibcs(const void *original);

static inline bool functions_called_by_libc(uintptr_t caller)
{
    return range_holds(control.libc, caller);
}
