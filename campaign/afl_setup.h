/* What afl-fuzz's own settings say about the target: -e, -f and AFL_CRASH_EXITCODE, and the like
 * options of the `hwcov afl` that it ran. Options that the target has already are left as they are.
 */
#pragma once

#include <wordexp.h>

#include "forkserver/input/name.h"
#include "forkserver/target.h"

/* Owns what the target borrows. A zeroed one is empty. */
struct afl_setup {
    char *input_name;
    wordexp_t words;
    bool ran_hwcov;
    struct shared_name seeds;
};

/* Takes -e and -f out of options for afl-fuzz, since hwcov does their job for every instance. */
int afl_setup_adopt(struct afl_setup *setup, text_list *words, struct target *target);
/* From the record that afl-fuzz has left, if `path` is an output folder, an instance or within
 * one. */
int afl_setup_read(struct afl_setup *setup, const char *path, struct target *target);
void afl_setup_finish(struct afl_setup *setup);
