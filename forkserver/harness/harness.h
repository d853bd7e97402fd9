/* Targets that are a function: a library's, or that of a libFuzzer executable. Each is turned into
 * a program with --persistent and --input-args, which is all that the rest of hwcov sees. */
#pragma once

#include "forkserver/process/environment.h"
#include "forkserver/runner.h"

/* What the changed target borrows. */
struct harness {
    text_list argv; /* owned */
    char *library;
    char address[sizeof "0x0123456789abcdef"]; /* of a harness with no symbol */
    text_list modules, excludes;
    struct environment environment;
    int folder_fd; /* or 0 */
};

/* Changes `target` and `options`, unless it is an ordinary program. Finish it whatever the result.
 */
int harness_init(struct harness *harness, struct target *target, struct runner_options *options);
void harness_finish(struct harness *harness);
