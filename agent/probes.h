/* What the agent's files on probes share. */
#pragma once

#include "agent/agent.h"

/* comparisons.c: logs the operands, or marks how many of their bytes match. */
void comparisons_observe(const struct cpu_state *cpu, const struct probe_site *probe);
/* annotations.c */
void annotations_observe(const struct cpu_state *cpu, const struct probe_site *probe);
