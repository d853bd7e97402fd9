/* The perf events of a task, which its threads and descendants inherit. Opening them takes locks
 * that the whole machine shares, so they serve as many runs as they can. */
#pragma once

#include "collector/perf/ring.h"

/* A zeroed one is closed. */
struct events {
    bool open;
    pid_t owner; /* the task that they were opened on */
    int trace;   /* inherited by threads and children */
    int anchor;
};

/* Sums over all tasks: the time that they ran anywhere, and the time that they were traced. */
struct event_times {
    uint64_t enabled, running;
};

/* Restricts a task (0: the calling thread) to one CPU. */
int events_pin(pid_t task, int cpu);

/* Pins `pid` to the PMU's CPU and opens its events, not yet enabled. */
int events_open(struct events *events, const struct pmu *pmu, const struct ring *ring, pid_t pid);
/* Replaces the filters, for all tasks of the run. False, with errno set, if the kernel refuses. */
bool events_filter(const struct events *events, const char *filters);
int events_enable(const struct events *events);
/* Afterwards all trace is in the ring. */
void events_disable(const struct events *events);
/* Starts tracing again after a full buffer has turned it off. */
void events_restart(const struct events *events);
/* Makes sure that `pid` stops sharing its events with a task of another address space. */
void events_set_apart(const struct pmu *pmu, pid_t pid);
/* Brings all trace so far into the ring, and leaves tracing on. Cheap if no task is on a CPU. */
struct event_times events_flush(const struct events *events);
struct event_times events_read(const struct events *events);
/* Whether a task has run where the event could not follow it, given a recent reading. */
bool events_were_escaped(const struct events *events, struct event_times times);
void events_close(struct events *events);
