/* Counts the tasks that a run starts and ends. The kernel records an exit only on the traced CPU,
 * so a task that is gone without a record has run elsewhere. The times of the run's event tell of
 * every other escape, but some kernels leave this one out of them. */
#pragma once

#include "base/table.h"
#include "collector/perf/ring.h"

/* A zeroed one is empty. */
struct task_counts {
    uint32_t first_task; /* set by the owner */
    bool first_task_ended;
    struct table tasks;    /* by process: how many have no exit yet */
    struct table observed; /* by process: how many task_counts_observe() saw */
};

/* Takes any record. */
int task_counts_add(struct task_counts *counts, const struct ring_record *record);
/* Looks at the processes that should still have tasks. */
int task_counts_observe(struct task_counts *counts);
/* Count the records that were written up to the end of task_counts_observe() first. */
bool task_counts_has_missing(const struct task_counts *counts);
void task_counts_clear(struct task_counts *counts);
void task_counts_finish(struct task_counts *counts);
