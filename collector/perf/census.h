/* Counts the tasks that a run starts and ends. The kernel records an exit only on the traced CPU,
 * so a task that is gone without a record has run elsewhere. The times of the run's event tell of
 * every other escape, but some kernels leave this one out of them. */
#pragma once

#include "base/table.h"
#include "collector/perf/ring.h"

/* A zeroed one is empty. */
struct census {
    uint32_t first_task; /* set by the owner */
    bool first_task_ended;
    struct table tasks;    /* by process: how many have no exit yet */
    struct table observed; /* by process: how many census_observe() saw */
};

/* Takes any record. */
int census_count(struct census *census, const struct ring_record *record);
/* Looks at the processes that should still have tasks. */
int census_observe(struct census *census);
/* Count the records that were written up to the end of census_observe() first. */
bool census_has_missing(const struct census *census);
void census_clear(struct census *census);
void census_finish(struct census *census);
