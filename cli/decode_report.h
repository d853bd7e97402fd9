/* What `hwcov decode` says about a trace. */
#pragma once

#include "include/hwcov.h"

/* Edges, and gaps with their remedies, on standard error. */
void decode_print_summary(const struct hwcov_coverage *coverage,
                          const struct hwcov_trace_info *info);
