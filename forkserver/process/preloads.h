/* What hwcov preloads is handed down to the programs that the target starts, and may not suit them.
 */
#pragma once

#include "forkserver/process/state.h"

/* Just after an exec, with the session but not its lock. Gives the program the heap checker of its
 * own width, and takes out what its loader would refuse, or what would kill it. */
int preloads_adapt(struct session *session, struct tracee *tracee);
