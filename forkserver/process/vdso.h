/* hwcov sees system calls only, so the vDSO's functions have to make them. */
#pragma once

#include "image/module.h"

/* `vdso` keeps the module from one call to the next, and starts as NULL. Before the loader has run,
 * `includes_random` must be false: the loader asks that function for its terms. */
int vdso_divert(struct module_store *modules, const struct module **vdso, pid_t pid,
                uint64_t address, bool includes_random);
