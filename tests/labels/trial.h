/* Labelled runs of the programs that use programs/show.h, judged by what they print natively. */
#pragma once

#include "forkserver/runner.h"
#include "tests/support/support.h"
#include "translator/label_trace.h"

#define LABELLED(name) BUILD_ROOT "/tests/labels/labelled-" name
#define LABELLED_I386(name) BUILD_ROOT "/tests/programs/i386/labelled-" name

struct trial {
    struct target target;
    struct runner *runner;
    int output;
    struct run_result result;
    const struct label_trace *trace;
    const char *printed; /* by the last run */
};

/* `target` has the options, and `argv` must last. */
void trial_begin(struct trial *trial);
void trial_end(struct trial *trial);
/* Checks that each node has the value that its operands give. */
void trial_label(struct trial *trial, const void *input, size_t size, uint64_t timeout_ms);
/* What the program prints without hwcov. */
const char *trial_run_natively(const struct trial *trial, const void *input, size_t size);
/* The value of each node of the last run, for another input. To be freed. */
uint64_t *trial_evaluate(const struct trial *trial, const uint8_t *input, size_t size);
/* The last run's expressions must give each value that is `shown` for another input. A value that
 * had no label must be what it was. */
void trial_predict(const struct trial *trial, const void *input, size_t size, const char *shown);
/* The same, with a native run for `shown`. */
void trial_predict_native(const struct trial *trial, const void *input, size_t size);
