/* Whether a bucket's input also fails without hwcov, which may itself be the cause. */
#pragma once

#include "triage/store.h"

#define NATIVE_FAILS "fails"
#define NATIVE_PASSES "passes"
#define NATIVE_NOT_RUN "not-run" /* only hwcov can give this input, or limit this run */
#define UNREPLACED_DIFFERS "fails-otherwise"
#define UNREPLACED_NO_START "does-not-start"

/* Replays the bucket, and keeps the outcome in its member "native". `examiner` must have the target
 * without its --replace; if it had any, "unreplaced" gets the outcome under hwcov. */
int native_replay(const struct store *store, struct bucket *bucket, const struct target *target,
                  struct examiner *examiner);

/* Whether a shell can start the program so that it gets this input. */
bool native_has_command(const struct target *target, const struct testcase *input,
                        const struct examiner *examiner);
/* What that command has to set in the environment, as assignments of a POSIX shell, each after a
 * space. False if one cannot be written. */
bool native_write_variables(FILE *stream);
/* The arguments of that command, for a POSIX shell, each after a space. `input` is a shell word
 * that gives the path of the input. False if one cannot be written. */
bool native_write_arguments(FILE *stream, const struct target *target, const char *input);
