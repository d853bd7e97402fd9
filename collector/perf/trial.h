/* Whether a trace unit works for this user: some refusals come only when tracing starts. */
#pragma once

#include "collector/perf/backlog.h"

struct trial_outcome {
    bool filters_refused;
    bool has_trace;
};

struct trial {
    struct pmu pmu;
    size_t buffer_size; /* what the kernel granted */
    struct trial_outcome outcome;
};

/* Discovers the unit and traces the calling thread for an instant. An error has the cause and
 * the remedy. */
int trial_run(pmu_discover discover, struct trial *trial);

/* The tracing alone, into a ring that another thread has opened, and that nothing else writes. */
int trial_trace_self(const struct pmu *pmu, struct ring *ring, struct trial_outcome *outcome);

/* Sets the message for failed starts, or else for suppressed trace, and gives the error; 0 if
 * there is neither. */
int trial_explain(const struct pmu *pmu, const struct backlog_faults *faults);
