/* What probes add to a run: the log of comparisons, and the parts of the map that follow the edges.
 *
 *     [edges] [compare coverage] [IJON's set and inc] [IJON's 512 extremes] */
#pragma once

#include "forkserver/process/program.h"
#include "forkserver/runner.h"

struct probe_feedback {
    const struct runner_options *options;
    struct program_context *context;
    int fd; /* of `findings`, or 0 if no probe reports anything */
    struct findings *findings;
    /* IJON's, where runs start. */
    uint32_t start_state;
    uint64_t start_extremes[EXTREMES_CAPACITY];
    uint32_t matched_size, annotated_size, extremes_size;
};

enum {
    FEEDBACK_MAX_SIZE = MATCHED_CAPACITY + ANNOTATED_CAPACITY + EXTREMES_CAPACITY * sizeof(uint64_t)
};

/* Adds the probes that the options want to the context's plan. */
int probe_feedback_init(struct probe_feedback *feedback, const struct runner_options *options,
                        struct program_context *context);
void probe_feedback_finish(struct probe_feedback *feedback);
/* At the entry point: sizes the parts, and gives the limit that is left for edges, or 0. */
uint32_t probe_feedback_divide_map(struct probe_feedback *feedback);
uint32_t probe_feedback_size(const struct probe_feedback *feedback);
bool probe_feedback_has_extremes(const struct probe_feedback *feedback);
void probe_feedback_reach_start(struct probe_feedback *feedback);
int probe_feedback_begin(const struct probe_feedback *feedback, struct probe_set *probes,
                         pid_t pid);
int probe_feedback_collect(const struct probe_feedback *feedback, const program_list *programs,
                           const struct numbering *numbering, struct source_output *output);
