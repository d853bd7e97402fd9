/* hwcov sees system calls only, so the vDSO's functions have to make them. */
#pragma once

#include "abi/boot.h"
#include "forkserver/process/tracee.h"

/* For the loader and the constructors. It leaves the function for random bytes alone, as the loader
 * asks that for its terms. */
void vdso_divert_early(const struct tracee *tracee);
/* Diverts all if the clock is fixed, and tells the agent what it has to know of the vDSO. */
int vdso_prepare(const struct tracee *tracee, struct agent_boot *boot);
