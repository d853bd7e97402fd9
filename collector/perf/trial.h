/* Whether a trace unit works for this user: some refusals come only when tracing starts. */
#pragma once

#include "collector/perf/backlog.h"

struct trial {
    struct pmu pmu;
    size_t buffer_size; /* what the kernel granted */
    bool filters_refused;
};

/* Discovers the unit and traces the calling thread for an instant. An error has the cause and
 * the remedy. */
int trial_run(pmu_discover discover, struct trial *trial);

/* Sets the message for failed starts, or else for suppressed trace, and gives the error; 0 if
 * there is neither. */
int trial_explain(const struct pmu *pmu, const struct backlog_faults *faults);
