/* Whether an input that passes shows that its fault is gone. */
#pragma once

#include "triage/store.h"

/* Sets `doubt` to why it does not, as static text, or else to NULL. */
int proof_find_doubt(struct examiner *examiner, const struct bucket *bucket,
                     const struct testcase *input, const char **doubt);
