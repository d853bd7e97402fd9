/* The operations of struct source_ops that all hardware sources share. */
#pragma once

#include "collector/perf/pmu.h"
#include "collector/source.h"

int capture_create(const struct source_ops *ops, pmu_discover discover,
                   const struct source_config *config, struct source **source);
void capture_destroy(struct source *source);
int capture_before_fork(struct source *source, pid_t server, const struct space *space);
int capture_begin(struct source *source, pid_t pid, const struct space *space);
int capture_code_changed(struct source *source, pid_t pid, const struct space *space);
int capture_end(struct source *source, struct source_output *output);
int capture_last_branches(struct source *source, pid_t tid, struct edge *edges, size_t limit);
int capture_forget(struct source *source, const struct space *space);
int capture_save_recording(struct source *source);
