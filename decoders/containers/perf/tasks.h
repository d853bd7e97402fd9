/* Which process ran where and when, and with what code. */
#pragma once

#include "decoders/containers/perf/layouts.h"

/* Orders records: those of different CPUs are not stored by time, and some files have no times. */
struct perf_moment {
    uint64_t time;
    uint64_t order; /* in the file */
};

enum perf_change_kind {
    PERF_CHANGE_MAP,
    PERF_CHANGE_EXEC,
    PERF_CHANGE_FORK,
};

struct perf_change {
    struct perf_moment moment;
    struct perf_mapping mapping;
    uint32_t pid, parent;
    enum perf_change_kind kind;
};

/* From `moment` on, `key` has `value`. */
struct perf_turn {
    struct perf_moment moment;
    uint32_t key, value;
};

typedef VEC(struct perf_turn) perf_timeline;

/* Zeroed, it is empty. Fill in the first group in any order, then call perf_tasks_replay(). */
struct perf_tasks {
    VEC(struct perf_change) changes;
    perf_timeline switches; /* a CPU runs a pid */
    struct table pid_by_tid;

    perf_timeline moves; /* a pid has a layout */
};

int perf_tasks_replay(struct perf_tasks *tasks, struct perf_layouts *layouts);
void perf_tasks_finish(struct perf_tasks *tasks);

/* Both give `otherwise` if it is not known. */
uint32_t perf_tasks_pid_on(const struct perf_tasks *tasks, uint32_t cpu, struct perf_moment moment,
                           uint32_t otherwise);
uint32_t perf_tasks_pid_of(const struct perf_tasks *tasks, uint32_t tid, uint32_t otherwise);
/* The index of the process's layout. */
uint32_t perf_tasks_layout(const struct perf_tasks *tasks, uint32_t pid, struct perf_moment moment);
