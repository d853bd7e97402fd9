/* Servers run with no privilege, in a network namespace that has only loopback. */
#pragma once

#include "tests/support/support.h"

#define NEXT "-=^..^=-"

/* As shell(). Each call has a new namespace, with hwcov and the test programs on PATH. Skips the
 * test if the system gives none. */
struct outcome isolated(const char *pattern, ...) PRINTF_LIKE(1);
/* Writes the file "seeds/input" in the scratch folder. */
void set_input_bytes(const void *bytes, size_t size);
void set_input(const char *text);
/* `hwcov run` with that input, which has to succeed. Gives the replies. */
const char *replies(const char *options, const char *command);
/* The same over a real socket. `peer` has the options and the place for real-peer. */
const char *real_replies(const char *peer, const char *command);
/* `hwcov doctor` has to find each way of running steady, and alike. */
void assert_steady(const char *options, const char *command, bool keeps_process);
