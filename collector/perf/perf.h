/* The hardware sources: Intel PT and Arm CoreSight through perf_event. */
#pragma once

#include "collector/source.h"

extern const struct source_ops source_pt_ops, source_etm_ops;
/* The same capture around a software event, which writes no trace: for measuring and testing. */
extern const struct source_ops source_traceless_ops;
