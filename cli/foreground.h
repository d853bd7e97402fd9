/* A single run that stands in for hwcov itself: signals to hwcov go to the program. */
#pragma once

#include "cli/cli.h"

/* Runs `target` once, with hwcov's own streams and any further `options`. Afterwards those signals
 * are ignored, so that the results get written. Destroy `*handle` whatever the result. */
int foreground_run(const struct target *target, struct hwcov_target_options options,
                   uint64_t timeout_ms, struct hwcov_target **handle, const struct hwcov_run **run);
