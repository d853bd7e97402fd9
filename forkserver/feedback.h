/* What probes add to a run: the log of comparisons, and the parts of the map that follow the edges.
 *
 *     [edges] [compare coverage] [IJON's set and inc] [IJON's 512 extremes] */
#pragma once

#include "agent/shared.h"
#include "collector/source.h"

struct runner;

struct feedback {
    int fd; /* of `findings`, or 0 if no probe reports anything */
    struct findings *findings;
    uint32_t matched_size, annotated_size, extremes_size;
};

enum {
    FEEDBACK_MAX_SIZE = MATCHED_CAPACITY + ANNOTATED_CAPACITY + EXTREMES_CAPACITY * sizeof(uint64_t)
};

/* The source to ask for. */
enum source_kind feedback_source(const struct runner *runner);
/* Once the source is chosen. */
int feedback_prepare(struct runner *runner);
void feedback_finish(struct feedback *feedback);
/* At the entry point: sizes the parts, and gives the limit that is left for edges, or 0. */
uint32_t feedback_divide_map(struct runner *runner);
int feedback_begin(struct runner *runner, pid_t pid);
int feedback_collect(struct runner *runner, struct source_output *output);
