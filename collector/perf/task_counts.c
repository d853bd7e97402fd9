#include "collector/perf/task_counts.h"

#include <string.h>

#include "base/error.h"
#include "base/process.h"

int task_counts_add(struct task_counts *counts, const struct ring_record *record)
{
    uint64_t *tasks;
    if (record->header.type == PERF_RECORD_EXIT) {
        tasks = table_find(&counts->tasks, record->fork.pid, 0);
        if (tasks && *tasks)
            --*tasks;
        counts->first_task_ended |= record->fork.tid == counts->first_task;
    } else if (record->header.type == PERF_RECORD_FORK) {
        tasks = table_insert(&counts->tasks, record->fork.pid, 0);
        if (!tasks)
            return -ERROR_MEMORY;
        counts->has_others |= record->fork.tid != counts->process;
        /* The run's first process may be met only when it starts a thread. */
        *tasks = record->fork.pid == record->fork.parent ? MAX(*tasks, 1) + 1 : 1;
    }
    return 0;
}

int task_counts_expect_process(struct task_counts *counts)
{
    return table_set(&counts->tasks, counts->process, 0, 1);
}

uint64_t task_counts_living(const struct task_counts *counts, bool process_waits)
{
    uint64_t sum = 0;
    table_each (process, &counts->tasks)
        sum +=
            process->value - (process_waits && process->value && process->first == counts->process);
    return sum;
}

static uint64_t living_tasks(uint64_t pid)
{
    char *status;
    if (process_read_file((pid_t)pid, "status", 64 * KIB, &status, NULL) < 0)
        return 0;
    const char *threads = strstr(status, "\nThreads:");
    uint64_t count = threads ? strtoul(threads + strlen("\nThreads:"), NULL, 10) : 0;
    count -= count && strstr(status, "\nState:\tZ");
    free(status);
    return count;
}

int task_counts_observe(struct task_counts *counts)
{
    int result = 0;
    table_each (process, &counts->tasks)
        if (process->value && result == 0)
            result = table_set(&counts->observed, process->first, process->value,
                               living_tasks(process->first));
    return result;
}

bool task_counts_has_missing(const struct task_counts *counts)
{
    table_each (seen, &counts->observed) {
        /* A task that has started or ended since then is in only one of the two counts. */
        uint64_t before = seen->second, after = *table_find(&counts->tasks, seen->first, 0);
        if (MIN(before, after) > seen->value)
            return true;
    }
    return false;
}

void task_counts_clear(struct task_counts *counts)
{
    counts->first_task_ended = counts->has_others = false;
    table_clear(&counts->tasks);
    table_clear(&counts->observed);
}

void task_counts_finish(struct task_counts *counts)
{
    table_finish(&counts->tasks);
    table_finish(&counts->observed);
}
