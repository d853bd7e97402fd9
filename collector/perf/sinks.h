/* CoreSight sinks that serve one tracer at a time: all but TRBE. */
#pragma once

#include "collector/perf/pmu.h"
#include "collector/source.h"

/* Names the sink that gets the trace of `cpu`, if that is such a sink. `wanted` may be NULL. */
bool sinks_find_shared(const struct pmu *pmu, const char *wanted, int cpu, char name[NAME_MAX + 1]);

/* As `take_seat` and `count_seats` of struct source_ops. */
bool sinks_take_seat(const struct pmu_request *request, struct source_seat *seat);
size_t sinks_count_seats(const struct pmu_request *request);
