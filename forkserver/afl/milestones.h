/* afl-fuzz writes at most 31 bytes at a time, and keeps them only for new coverage. For a longer
 * comparison, the CmpLog server posts the inputs that would be a step further. The main server
 * gives each of them a byte of the map, and so needs no probes. */
#pragma once

#include "probes/steps.h"

enum {
    MILESTONES_CAPACITY = 256,
    MILESTONES_A_SITE = 32,
};

struct milestone_board;

/* Zeroed, it does nothing. */
struct milestones {
    struct milestone_board *board; /* which both servers map */
    VEC(struct step_goal) reached;
};

/* `folder` is that of the afl-fuzz instance. The main server `clears` what is there. */
int milestones_init(struct milestones *milestones, const char *folder, bool clears);
void milestones_finish(struct milestones *milestones);

/* Only the latest are kept: afl-fuzz works on an input right after it has been logged. */
void milestones_post(struct milestones *milestones, const struct step_goal *goal);
/* Marks those that the input has reached, from the end of `map` down. */
int milestones_mark(struct milestones *milestones, const uint8_t *input, size_t size, uint8_t *map,
                    size_t map_size);
