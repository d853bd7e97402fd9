/* The parts of `hwcov doctor` that concern a trace unit. */
#pragma once

#include "cli/cli.h"

/* What a working source found, such as "CPU 3, 2 address filters, ...", or NULL if the source is
 * not one of hardware or does not work. Borrowed until the next call. */
const char *doctor_describe_hardware(enum source_kind kind);
/* Runs the self-test, with a line on `stream` for each case. 0 or a negated error. */
int doctor_selftest(enum source_kind kind, FILE *stream);
