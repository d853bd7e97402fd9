#include "collector/perf/trial.h"

#include <unistd.h>

#include "base/error.h"
#include "collector/perf/drain.h"
#include "collector/perf/events.h"
#include "collector/perf/filters.h"

int trial_explain(const struct pmu *pmu, const struct backlog_faults *faults)
{
    if (faults->failed_starts)
        return fail(
            ERROR_SYSTEM,
            "CoreSight could not start tracing on CPU %d, most likely because its sink is "
            "busy: an ETR or ETF serves one tracer at a time; stop the other one (also see "
            "enable_sink in /sys/bus/coresight/devices), or name another sink in HWCOV_SINK",
            pmu->cpu);
    if (faults->suppressed)
        return fail(ERROR_SYSTEM,
                    "this processor cannot trace while a hypervisor is active; stop the virtual "
                    "machines, and unload kvm_intel");
    return 0;
}

int trial_trace_self(const struct pmu *pmu, struct ring *ring, struct trial_outcome *outcome)
{
    cpu_set_t own;
    if (sched_getaffinity(0, sizeof own, &own) < 0)
        return fail_errno("cannot tell which CPUs hwcov may use");
    struct events events = {0};
    struct filters nothing = {0};
    filters_cover(&nothing, 1);
    int result = events_open(&events, pmu, ring, gettid());
    outcome->filters_refused =
        result == 0 && pmu->filter_count && !events_filter(&events, nothing.text);
    result = result ?: events_enable(&events);
    events_close(&events);
    sched_setaffinity(0, sizeof own, &own);

    struct backlog backlog;
    backlog_init(&backlog, &pmu->format);
    result = result ?: backlog_fill(&backlog, ring, true);
    result = result ?: trial_explain(pmu, &backlog.faults);
    outcome->has_trace = backlog.has_trace;
    backlog_finish(&backlog);
    return result;
}

static void ignore(void *context UNUSED)
{
}

int trial_run(pmu_discover discover, struct trial *trial)
{
    *trial = (struct trial){0};
    struct drain_options options = {.pmu = &trial->pmu, .on_trace = ignore};
    int result = pmu_request_init(&options.request) ?: discover(&options.request, &trial->pmu);
    if (result != 0)
        return result;
    /* The ring needs a thread of its own: one task cannot have two events of a trace unit. */
    struct drain drain;
    result =
        drain_init(&drain, &options) ?: trial_trace_self(&trial->pmu, &drain.ring, &trial->outcome);
    trial->buffer_size = drain.ring.trace_size;
    drain_finish(&drain);
    return result;
}
