/* A runner whose target's output is kept, run by run. */
#pragma once

#include "forkserver/runner.h"
#include "tests/support/support.h"

#define RESET_PROGRAMS BUILD_ROOT TARGETS_OF("reset")
#define ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})

struct bed {
    struct target target;
    struct runner *runner;
    int output;
    struct run_result result;
    char text[64 * KIB]; /* what the last run wrote, less the name of its input */
};

/* Crashes that do not recur go to "unconfirmed" in the scratch folder. */
void bed_init(struct bed *bed, struct target target);
void bed_finish(struct bed *bed);
const char *bed_run_bytes(struct bed *bed, const void *input, size_t size);
const char *bed_run(struct bed *bed, const char *input);
/* Of the process that will do the next run. */
pid_t bed_pid(struct bed *bed);
