/* Finds where a program begins to tear its state down, ahead of exit(), for --exit auto. */
#pragma once

#include "forkserver/target.h"

struct teardown {
    uint64_t site;  /* the offset of a call in the executable, or 0 if none is safe */
    uint64_t frees; /* from there to exit(), on this input */
    uint64_t exit;  /* the offset of exit(), if the executable has it without a symbol; or 0 */
};

/* Runs a private copy of the target a few times, on the input and on variations of it.
 * `input_path`, which may be NULL, gives the copy's input its name. */
int teardown_search(const struct target *target, const char *const *environment,
                    const char *input_path, const void *input, size_t size, struct teardown *found);
