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

struct case_result {
    const char *name, *report;
    int code;
};

struct outcome run_case(const char *way, const char *program, const char *name);
/* Runs each of a program's cases. The last result has no name. */
const struct case_result *run_cases(const char *way, const char *program);
/* The word after "SUMMARY: AddressSanitizer:", or "". */
const char *kind_in(const char *report);

void expect_clean(const struct case_result *result);
void expect_finding(const struct case_result *result, const char *kind);

void assert_clean(const char *way, const char *program, const char *name);
/* Returns the report. */
const char *assert_finding(const char *way, const char *program, const char *name,
                           const char *kind);

void require_musl(void);
