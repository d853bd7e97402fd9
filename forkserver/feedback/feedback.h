/* What a run yields: the trace source's edges and the probes' findings, in one map. */
#pragma once

#include "collector/channel.h"
#include "forkserver/feedback/labels.h"
#include "forkserver/feedback/probes.h"

/* Where a run's coverage goes. */
struct run_coverage {
    uint8_t *map;
    struct edge_set edges, arrivals, stops; /* as in struct run_result */
};

struct feedback {
    const struct runner_options *options;
    const struct source_ops *ops;
    struct source_seat seat;
    struct source *source; /* NULL until the program has its libraries */
    struct numbering *numbering;
    struct probe_feedback probes;
    struct label_feedback labels;
    struct run_coverage output;
    uint8_t *own_map;
    struct run_coverage startup; /* what ran before runs start; with a map if it is added to each */
};

/* Chooses the source, and tells `context` what that means for the program's code. */
int feedback_init(struct feedback *feedback, const struct runner_options *options,
                  struct program_context *context);
void feedback_finish(struct feedback *feedback);
/* Numbers the edges of `space`. A target that is started again keeps what it has announced. */
int feedback_start(struct feedback *feedback, const struct space *space, enum isa isa,
                   struct channel *channel);
size_t feedback_map_size(const struct feedback *feedback);

/* Where runs start: drops what has run so far, or keeps it to count in each. */
int feedback_reach_start(struct feedback *feedback, const program_list *programs,
                         bool counts_startup);

/* These pass the calls of struct source_ops on, where the source has them. */
int feedback_before_fork(struct feedback *feedback, pid_t server, const struct space *space);
int feedback_begin(struct feedback *feedback, struct program *program, pid_t pid,
                   const struct space *space);
int feedback_code_changed(struct feedback *feedback, pid_t pid, const struct space *space);
int feedback_drain(struct feedback *feedback, uint32_t lane, bool ends);
int feedback_forget(struct feedback *feedback, const struct space *space);
/* Fills `output`, and points the result there. */
int feedback_collect(struct feedback *feedback, const program_list *programs,
                     struct run_result *result);

void run_coverage_finish_sets(struct run_coverage *coverage);
