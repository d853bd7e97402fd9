/* Where mappings clash, the process of a piece of trace comes from the TSC and MTC packets and
 * the switch records (PT), from the context packets (ETM), or else from the AUX record. Only the
 * first places an exec or a replaced library exactly. The others decode a whole AUX record with
 * the mappings that held at its end. */
#include "decoders/containers/perf/tasks.h"

#include <string.h>

#include "base/error.h"
#include "base/search.h"

#define MAX_LIVE_MAPPINGS (16 * MIB)

struct process {
    perf_mapping_list live;
    uint32_t layout;
};

struct replay {
    struct perf_layouts *layouts;
    VEC(struct process) processes;
    struct table by_pid; /* the index, plus 1 */
    size_t inherited;    /* mappings copied by forks */
};

static int compare_moments(struct perf_moment a, struct perf_moment b)
{
    return COMPARE(a.time, b.time) ?: COMPARE(a.order, b.order);
}

static int compare_changes(const void *a, const void *b)
{
    return compare_moments(((const struct perf_change *)a)->moment,
                           ((const struct perf_change *)b)->moment);
}

static int compare_turns(const void *first, const void *second)
{
    const struct perf_turn *a = first, *b = second;
    return COMPARE(a->key, b->key) ?: compare_moments(a->moment, b->moment);
}

/* Borrowed until the next call. NULL if memory ran out. */
static struct process *find_process(struct replay *replay, uint32_t pid)
{
    uint64_t *index = table_insert(&replay->by_pid, pid, 0);
    if (!index || (!*index && vec_push(&replay->processes, (struct process){0}) < 0))
        return NULL;
    *index = *index ?: replay->processes.count;
    return &replay->processes.items[*index - 1];
}

static int inherit(struct replay *replay, struct process *child, uint32_t parent_pid)
{
    const uint64_t *index = table_find(&replay->by_pid, parent_pid, 0);
    const struct process *parent = index ? &replay->processes.items[*index - 1] : child;
    if (parent == child || !parent->live.count)
        return 0;
    replay->inherited += parent->live.count;
    if (replay->inherited > MAX_LIVE_MAPPINGS)
        return fail(ERROR_LIMIT, "the processes inherit more than %zu mappings; record fewer",
                    MAX_LIVE_MAPPINGS);
    if (vec_reserve(&child->live, parent->live.count) < 0)
        return -ERROR_MEMORY;
    memcpy(child->live.items, parent->live.items, parent->live.count * sizeof(*child->live.items));
    child->live.count = parent->live.count;
    child->layout = parent->layout;
    return 0;
}

static int apply(struct perf_tasks *tasks, struct replay *replay, const struct perf_change *change)
{
    struct process *process = find_process(replay, change->pid);
    if (!process)
        return -ERROR_MEMORY;
    uint32_t before = process->layout;
    int result = 0;
    if (change->kind == PERF_CHANGE_MAP)
        result =
            perf_layouts_add(replay->layouts, change->mapping, &process->live, &process->layout);
    else
        process->live.count = 0;
    if (change->kind == PERF_CHANGE_FORK)
        result = inherit(replay, process, change->parent);
    if (result < 0 || process->layout == before)
        return result;
    return vec_push(&tasks->moves,
                    (struct perf_turn){change->moment, change->pid, process->layout});
}

int perf_tasks_replay(struct perf_tasks *tasks, struct perf_layouts *layouts)
{
    struct replay replay = {.layouts = layouts};
    int result = 0;
    vec_sort(&tasks->changes, compare_changes);
    vec_each (change, &tasks->changes)
        result = result ?: apply(tasks, &replay, change);
    vec_sort(&tasks->switches, compare_turns);
    vec_sort(&tasks->moves, compare_turns);
    vec_each (process, &replay.processes)
        vec_finish(&process->live);
    vec_finish(&replay.processes);
    table_finish(&replay.by_pid);
    vec_finish(&tasks->changes);
    return result;
}

static uint32_t value_at(const perf_timeline *timeline, uint32_t key, struct perf_moment moment,
                         uint32_t otherwise)
{
    struct perf_turn wanted = {moment, key};
    size_t low = vec_partition(timeline, turn, compare_turns(turn, &wanted) <= 0);
    return low && timeline->items[low - 1].key == key ? timeline->items[low - 1].value : otherwise;
}

uint32_t perf_tasks_pid_on(const struct perf_tasks *tasks, uint32_t cpu, struct perf_moment moment,
                           uint32_t otherwise)
{
    return value_at(&tasks->switches, cpu, moment, otherwise);
}

uint32_t perf_tasks_pid_of(const struct perf_tasks *tasks, uint32_t tid, uint32_t otherwise)
{
    const uint64_t *pid = table_find(&tasks->pid_by_tid, tid, 0);
    return pid ? *pid : otherwise;
}

uint32_t perf_tasks_layout(const struct perf_tasks *tasks, uint32_t pid, struct perf_moment moment)
{
    return value_at(&tasks->moves, pid, moment, 0);
}

void perf_tasks_finish(struct perf_tasks *tasks)
{
    vec_finish(&tasks->changes);
    vec_finish(&tasks->switches);
    vec_finish(&tasks->moves);
    table_finish(&tasks->pid_by_tid);
}
