/* hwcov-status.json in afl-fuzz's output folder: what only the forkserver knows of a campaign. */
#pragma once

#include "forkserver/runner.h"

#define AFL_STATUS_NAME "hwcov-status.json"
#define AFL_STATUS_VERSION 1

/* A campaign does not end over this file, so a failure is only logged. `speed` is in runs a
 * second, since the last call. */
void afl_status_write(const char *folder, struct runner *runner, uint64_t speed, uint64_t date,
                      uint64_t checked_runs);
