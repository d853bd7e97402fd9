/* The live status of `hwcov fuzz`. */
#pragma once

#include <signal.h>

#include "campaign/plan.h"

/* Runs the plan until its instances end, `seconds` pass (0: no limit) or `interrupted` is set. */
int fuzz_watch(const struct plan *plan, const char *folder, uint64_t seconds,
               const volatile sig_atomic_t *interrupted);
/* Prints the status once, on standard output. */
int fuzz_print_status(const char *folder);
