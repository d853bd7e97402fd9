/* For a shared object that `hwcov --replace LOCATION=FILE.so:SYMBOL` takes functions from. It needs
 * no library:
 *
 *     HWCOV_REPLACEMENT(int, lenient_check, (const char *key))
 *     {
 *         return key[0] == 'T' || HWCOV_ORIGINAL(lenient_check)(key);
 *     }
 *
 * A replacement that never calls the original can be any function, without this header. */
#ifndef HWCOV_REPLACE_H
#define HWCOV_REPLACE_H

#ifdef __cplusplus
#define HWCOV_REPLACE_EXTERN extern "C" __attribute__((visibility("default")))
#else
#define HWCOV_REPLACE_EXTERN extern __attribute__((visibility("default")))
#endif

/* The function that `name` replaces. hwcov sets this pointer, which it finds by its name. */
#define HWCOV_ORIGINAL(name) hwcov_original_##name

/* Begins the definition of `name`, which has the type of the function that it replaces. */
/* NOLINTBEGIN(bugprone-macro-parentheses): these are types and lists of parameters */
#define HWCOV_REPLACEMENT(result, name, parameters)                         \
    HWCOV_REPLACE_EXTERN result(*volatile HWCOV_ORIGINAL(name)) parameters; \
    result(*volatile HWCOV_ORIGINAL(name)) parameters;                      \
    HWCOV_REPLACE_EXTERN result name parameters;                            \
    result name parameters
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
