/* What --uninit asks of the other target options. */
#pragma once

#include "forkserver/target.h"

/* Does nothing without it. Chooses the source and the reset, or says why it cannot apply. */
int uninit_settle_target(struct target *target);
