/* These tests build their programs themselves. */
#pragma once

#include "tests/support/support.h"

/* Debian keeps the kernel's headers for both widths in one folder, where -m32 does not look. */
#define CC_I386 "cc -m32 -idirafter /usr/include/x86_64-linux-gnu"

static inline const char *must(struct outcome outcome)
{
    cr_assert_eq(outcome.code, 0, "%s%s", outcome.out, outcome.err);
    return outcome.out;
}

/* `words` start with a source in tests/. Gives the path of the result. */
static inline const char *build(const char *name, const char *words)
{
    must(shell(CC_I386 " -w -D_GNU_SOURCE -I" SOURCE_ROOT " -o %s " SOURCE_ROOT "/tests/%s", name,
               words));
    return scratch(name);
}
