#include "collector/perf/census.h"

#include <string.h>

#include "base/error.h"
#include "base/process.h"

int census_count(struct census *census, const struct ring_record *record)
{
    uint64_t *tasks;
    if (record->header.type == PERF_RECORD_EXIT) {
        tasks = table_find(&census->tasks, record->fork.pid, 0);
        if (tasks && *tasks)
            --*tasks;
        census->first_task_ended |= record->fork.tid == census->first_task;
    } else if (record->header.type == PERF_RECORD_FORK) {
        tasks = table_insert(&census->tasks, record->fork.pid, 0);
        if (!tasks)
            return -ERROR_MEMORY;
        /* The run's first process is met only when it starts a thread. */
        *tasks = record->fork.pid == record->fork.parent ? MAX(*tasks, 1) + 1 : 1;
    }
    return 0;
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

int census_observe(struct census *census)
{
    int result = 0;
    table_each (process, &census->tasks)
        if (process->value && result == 0)
            result = table_set(&census->observed, process->first, process->value,
                               living_tasks(process->first));
    return result;
}

bool census_has_missing(const struct census *census)
{
    table_each (seen, &census->observed) {
        /* A task that has started or ended since then is in only one of the two counts. */
        uint64_t before = seen->second, after = *table_find(&census->tasks, seen->first, 0);
        if (MIN(before, after) > seen->value)
            return true;
    }
    return false;
}

void census_clear(struct census *census)
{
    census->first_task_ended = false;
    table_clear(&census->tasks);
    table_clear(&census->observed);
}

void census_finish(struct census *census)
{
    table_finish(&census->tasks);
    table_finish(&census->observed);
}
