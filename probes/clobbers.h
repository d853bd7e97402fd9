/* A compiler that sees all of a function may keep its caller's values in any register that the
 * function leaves alone, whatever the ABI says (gcc's -fipa-ra, which -O2 turns on). */
#pragma once

#include "arch/probing.h"
#include "image/module.h"

/* False if the function at `offset` calls code that no compiler could see, so that callers rely on
 * the ABI alone. */
bool clobbers_find(const struct module *module, uint64_t offset, struct clobbers *clobbers);
