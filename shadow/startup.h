/* The start of the process, and the end of each run. */
#pragma once

#include <stdbool.h>

/* For an allocation that comes before the constructor. False if there is no arena, or not yet. */
bool startup_early(void);
