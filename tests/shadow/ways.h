/* The ways to run a program under the heap checker. */
#pragma once

#include "tests/support/support.h"

#define PROGRAMS BUILD_ROOT "/tests/shadow/"
#define LIBRARY BUILD_ROOT "/shadow/libhwcov-heap.so"

/* Prefixes for a shell command. */
#define PRELOADED(settings) "env HWCOV_HEAP=" settings " LD_PRELOAD='" LIBRARY "' "
#define UNDER(source) "'" HWCOV "' run --heap --source " source " -- "
#define NAMELESS "env HWCOV_HEAP=symbolize=0 " /* which is quicker */

enum {
    ABORTED = 134
};

struct outcome run_case(const char *way, const char *program, const char *name);
/* The names of a program's cases, ending with NULL. */
const char **list_cases(const char *program);
/* The word after "SUMMARY: AddressSanitizer:", or "". */
const char *kind_in(const char *report);

void assert_clean(const char *way, const char *program, const char *name);
/* Returns the report. */
const char *assert_finding(const char *way, const char *program, const char *name,
                           const char *kind);
