#pragma once

#include "agent/core/core.h"

/* In the first thread. Returns once all the others are the agent's. */
void adoption_admit(const struct thread *thread);
/* In each of the others. The agent may not be relocated yet. */
_Noreturn void adoption_join(const struct boot_thread *found);
