/* The live status of `hwcov fuzz`. */
#pragma once

#include <signal.h>

#include "campaign/plan.h"

/* Runs the plan until its instances end, `seconds` pass (0: no limit), one of the rules holds or
 * `interrupted` is set. Gives an enum stop_reason. */
int fuzz_watch(const struct plan *plan, const struct plan_options *options, uint64_t seconds,
               const volatile sig_atomic_t *interrupted);
/* Prints the status once, on standard output. */
int fuzz_print_status(const char *folder);
