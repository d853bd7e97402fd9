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

static int trace_self(struct trial *trial, struct ring *ring)
{
    const struct pmu *pmu = &trial->pmu;
    struct events events;
    int result = events_open(&events, pmu, ring, gettid());
    if (result < 0)
        return result;
    struct filters nothing = {0};
    filters_cover(&nothing, 1);
    trial->filters_refused = pmu->filter_count && !events_filter(&events, nothing.text);
    result = events_enable(&events);
    events_close(&events);

    struct backlog backlog;
    backlog_init(&backlog, &pmu->format);
    result = result ?: backlog_fill(&backlog, ring, true);
    result = result ?: trial_explain(pmu, &backlog.faults);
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
    result = drain_init(&drain, &options) ?: trace_self(trial, &drain.ring);
    trial->buffer_size = drain.ring.trace_size;
    sched_setaffinity(0, sizeof options.request.cpus, &options.request.cpus);
    drain_finish(&drain);
    return result;
}
