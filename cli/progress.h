/* What long commands share: a progress bar, and Ctrl-C as a request to stop. */
#pragma once

#include <signal.h>

#include "base/pool.h"
#include "base/util.h"

/* Drawn on standard error, if that is a terminal. Set `label`, and zero the rest. */
struct progress {
    const char *label;
    uint64_t started, drawn;
};

/* Cheap enough for every run. */
void progress_update(struct progress *progress, size_t done, size_t total);
/* Erases the bar. */
void progress_finish(struct progress *progress);

/* From now on, the first SIGINT or SIGTERM only sets the flag, to its number; a second one kills.
 */
const volatile sig_atomic_t *progress_catch_interrupts(void);
/* Threads that show their progress here, and stop at Ctrl-C. `progress` is borrowed. */
struct pool progress_pool(struct progress *progress, size_t jobs);
