/* perf_event_open is called directly, because libperf can neither map a trace buffer nor set a
 * filter. */
#include "collector/perf/events.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "base/error.h"

#define REREADINGS 3

int events_pin(pid_t task, int cpu)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    if (sched_setaffinity(task, sizeof cpus, &cpus) < 0)
        return fail_errno("cannot move the target to CPU %d, where it is traced", cpu);
    return 0;
}

/* Between two tasks whose events are all copies of each other, the kernel switches without
 * stopping the PMU, so that their trace runs together. An event that is not inherited prevents
 * that for a task and its children. */
static int open_anchor(const struct pmu *pmu, pid_t pid)
{
    struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY};
    return pmu_open(pmu, attr, pid);
}

static int open_trace(const struct pmu *pmu, const struct ring *ring, pid_t pid)
{
    struct perf_event_attr attr = pmu->attr;
    attr.inherit = attr.task = attr.sample_id_all = true;
    attr.sample_type = RING_SAMPLE_TYPE;
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    int fd = pmu_open(pmu, attr, pid);
    if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0)
        return fd;
    int result = fail_errno("cannot send the trace of %s to its buffer", pmu->name);
    close(fd);
    return result;
}

int events_open(struct events *events, const struct pmu *pmu, const struct ring *ring, pid_t pid)
{
    int anchor = events_pin(pid, pmu->cpu) ?: open_anchor(pmu, pid);
    if (anchor < 0)
        return anchor;
    int trace = open_trace(pmu, ring, pid);
    if (trace < 0) {
        close(anchor);
        return trace;
    }
    *events = (struct events){.open = true, .owner = pid, .trace = trace, .anchor = anchor};
    return 0;
}

bool events_filter(const struct events *events, const char *filters)
{
    return ioctl(events->trace, PERF_EVENT_IOC_SET_FILTER, filters) == 0;
}

int events_enable(const struct events *events)
{
    if (ioctl(events->trace, PERF_EVENT_IOC_ENABLE, 0) < 0)
        return fail_errno("cannot start tracing");
    return 0;
}

void events_disable(const struct events *events)
{
    ioctl(events->trace, PERF_EVENT_IOC_DISABLE, 0);
}

void events_restart(const struct events *events)
{
    /* Before Linux 6.16 a full buffer leaves the event on CPU 0 enabled, but stopped. */
    events_disable(events);
    ioctl(events->trace, PERF_EVENT_IOC_ENABLE, 0);
}

void events_set_apart(const struct pmu *pmu, pid_t pid)
{
    /* Adding an event ends the likeness for good, so it need not stay. */
    int anchor = open_anchor(pmu, pid);
    if (anchor >= 0)
        close(anchor);
}

struct event_times events_read(const struct events *events)
{
    struct {
        uint64_t count;
        struct event_times times;
    } reading;
    if (read(events->trace, &reading, sizeof reading) != sizeof reading)
        return (struct event_times){.enabled = UINT64_MAX};
    return reading.times;
}

/* Trace reaches the ring when its task leaves the CPU, and the times stand still once all have.
 * Reading them interrupts no other CPU then, as stopping the event would. */
struct event_times events_flush(const struct events *events)
{
    struct event_times before = events_read(events), times = events_read(events);
    if (times.enabled != before.enabled)
        events_restart(events);
    return times;
}

/* A reading may fall between the kernel's updates of the two times, but an escape stays in them. */
bool events_were_escaped(const struct events *events, struct event_times times)
{
    for (int i = 0; i < REREADINGS && times.enabled > times.running; i++)
        times = events_read(events);
    return times.enabled > times.running;
}

void events_close(struct events *events)
{
    if (!events->open)
        return;
    /* Closing would not do: a process that hwcov has just forked may hold a copy. */
    events_disable(events);
    close(events->trace);
    close(events->anchor);
    *events = (struct events){0};
}
