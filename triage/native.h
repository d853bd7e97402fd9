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
