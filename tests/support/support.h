/* What all tests share. Each test is a process of its own, and what these functions return lives
 * until it ends. They fail the test rather than return an error. */
#pragma once

#include <criterion/criterion.h>

#include "base/error.h"
#include "base/util.h"

#define HWCOV BUILD_ROOT "/hwcov"

/* Where the programs of a folder's tests lie in the build. Some tests are built a second time, for
 * the same programs in 32 bits. */
#ifdef TESTS_I386
#define TARGETS_OF(folder) "/tests/i386/"
#else
#define TARGETS_OF(folder) "/tests/" folder "/"
#endif

/* Fails with the library's message if `call` gives an error. */
#define assert_ok(call) cr_assert_geq(call, 0, "%s: %s", #call, error_message())

struct outcome {
    int code; /* the exit code, or 128 plus the signal */
    const char *out, *err;
};

const char *format(const char *pattern, ...) PRINTF_LIKE(1);
/* Runs a shell command in this test's scratch folder, with no input and a time limit. */
struct outcome shell(const char *pattern, ...) PRINTF_LIKE(1);
/* A path in that folder, which is removed when the test ends. */
const char *scratch(const char *name);
/* `size` may be NULL. A NUL follows the content. */
const char *read_file(const char *path, size_t *size);
/* A path in the folder of real recordings (HWCOV_TRACES, or ../shared/traces beside the
 * checkout). Skips the test where it is absent. */
const char *recording_path(const char *name);
/* Skips the test unless the program is on PATH. */
void require_program(const char *name);

#define assert_contains(text, part) \
    cr_assert_not_null(strstr(text, part), "no '%s' in: %s", part, text)

/* The path at which the compiler finds a library, such as libc.so.6. Skips the test without it. */
const char *system_library(const char *name);

struct edge_set;
/* Lines of "0xFROM 0xTO COUNT", sorted, with the counts of equal addresses added up. */
const char *edges_as_text(const struct edge_set *edges);
