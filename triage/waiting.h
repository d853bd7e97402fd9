/* How long a thread has waited for a core, to tell a busy machine from a slow program. */
#pragma once

#include <sys/types.h>

#include "base/util.h"

/* Nanoseconds since the thread began; 0 where the kernel does not say. */
uint64_t waiting_time(pid_t tid);
