/* What the agent has to tell the user. */
#pragma once

#include <stdint.h>

/* Logs an enum agent_notice, once. */
void notices_warn(uint64_t notice);
/* Gives the error for an enum agent_failure. */
int notices_fail(uint64_t failure, uint64_t detail);
