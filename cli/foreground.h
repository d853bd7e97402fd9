/* A single run that stands in for hwcov itself: signals to hwcov go to the program. */
#pragma once

#include "forkserver/runner.h"

/* As runner_run(). Afterwards those signals are ignored, so that the results get written. */
int foreground_run(struct runner *runner, uint64_t timeout_ms, struct run_result *outcome);
