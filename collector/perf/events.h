/* The perf events of one run. A fresh event starts with a sync point, holds nothing of the
 * forkserver, and cannot be harmed by the overflow of an earlier run. */
#pragma once

#include "collector/perf/ring.h"

/* A zeroed one is closed. */
struct events {
    bool open;
    int trace; /* inherited by threads and children */
    int anchor;
};

/* Restricts a task (0: the calling thread) to one CPU. */
int events_pin(pid_t task, int cpu);

/* Pins `pid` to the PMU's CPU and opens its events, not yet enabled. */
int events_open(struct events *events, const struct pmu *pmu, const struct ring *ring, pid_t pid);
/* Replaces the filters, for all tasks of the run. False, with errno set, if the kernel refuses. */
bool events_filter(const struct events *events, const char *filters);
int events_enable(const struct events *events);
/* Starts tracing again after a full buffer has turned it off. */
void events_restart(const struct events *events);
/* Makes sure that `pid` stops sharing its events with a task of another address space. */
void events_set_apart(const struct pmu *pmu, pid_t pid);
/* Afterwards all of the run's trace is in the ring. True if a task has run where the event could
 * not follow it. */
bool events_close(struct events *events);
