/* How a campaign is doing, from the files that its instances write, on whatever machine. */
#pragma once

#include "base/util.h"

enum {
    STATUS_WORD_SIZE = 16
};

/* What is not known yet is zero, or empty. */
struct campaign_status {
    size_t instances, active; /* active: has written its figures lately */
    uint64_t runs, lost_runs;
    double speed;          /* runs a second, of the active instances */
    double stability;      /* the lowest, in percent */
    uint64_t edges, queue; /* the most that any instance has */
    uint64_t crashes, hangs;
    uint64_t checked_runs, checked_crashes;
    bool has_solver;
    uint64_t solver_finds, solver_imports, solver_crashes; /* imports: that afl-fuzz has kept */
    char source[STATUS_WORD_SIZE], reset[STATUS_WORD_SIZE];
};

int campaign_status_read(const char *folder, struct campaign_status *status);

struct campaign_progress {
    uint64_t discoveries; /* inputs in the queues that had a new edge */
    uint64_t crashes;
    uint64_t last_update; /* the sum of the times at which afl-fuzz has written its figures */
};

int campaign_progress_read(const char *folder, struct campaign_progress *progress);
