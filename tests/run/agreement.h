/* hwcov's strongest claim: a program runs as it does natively, and every source sees the same. */
#pragma once

#include "tests/run/serving.h"

/* The same output and code as natively, where the code must be `code`, with every source. */
void assert_runs_as_native(const char *command, int code);
/* That, and the edges of single-stepping, and one map, in single runs and from the forkserver. */
void assert_sources_agree(const char *command, int code);

#define RUNS_AS_NATIVE(suite, name, command, code)     \
    Test(suite, name)                                  \
    {                                                  \
        assert_runs_as_native(PROGRAMS command, code); \
    }
#define AGREES(suite, name, command, code)            \
    Test(suite, name)                                 \
    {                                                 \
        assert_sources_agree(PROGRAMS command, code); \
    }
