/* Findings of memory checkers: the heap checker's record, and the report that a build with a
 * sanitizer prints. Both functions give 1 if there is a finding, which then names the crash. */
#pragma once

#include "triage/crash.h"

int sanitizers_read_record(struct crash *crash, const struct runner_crash *state);
/* The last report of that process in the crash's output, if it is whole. */
int sanitizers_read_report(struct crash *crash, const struct runner_crash *state);
