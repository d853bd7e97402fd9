/* Counts the tasks that a run starts and ends. The kernel records an exit only on the traced CPU,
 * so a task that is gone without a record has run elsewhere. The times of the run's event tell of
 * every other escape, but some kernels leave this one out of them. */
#pragma once

#include "base/table.h"
#include "collector/perf/ring.h"

/* A zeroed one is empty. */
struct task_counts {
    uint32_t first_task; /* whose events the others inherit; set by the owner */
    uint32_t process;    /* the run's first; set by the owner */
    bool first_task_ended;
    bool has_others;       /* the run has started a thread or a process */
    struct table tasks;    /* by process: how many have no exit yet */
    struct table observed; /* by process: how many task_counts_observe() saw */
};

/* Takes any record. */
int task_counts_add(struct task_counts *counts, const struct ring_record *record);
/* Counts the first task of `process`, which has started before the run. */
int task_counts_expect_process(struct task_counts *counts);
/* How many tasks have no exit yet. With `process_waits`, the one that waits is left out. */
uint64_t task_counts_living(const struct task_counts *counts, bool process_waits);
/* Looks at the processes that should still have tasks. */
int task_counts_observe(struct task_counts *counts);
/* Count the records that were written up to the end of task_counts_observe() first. */
bool task_counts_has_missing(const struct task_counts *counts);
void task_counts_clear(struct task_counts *counts);
void task_counts_finish(struct task_counts *counts);
