/* When a campaign has done its job. The rules look only at the campaign's folder, so instances on
 * many machines come to the same answer. */
#pragma once

#include "campaign/status.h"

/* Zero means no such rule. */
struct stop_rules {
    uint64_t stall_seconds; /* in which no instance has found a new edge */
    uint64_t crashes;       /* saved in all, with those of earlier sessions */
};

enum stop_reason {
    STOP_NOT_YET,
    STOP_STALLED,
    STOP_CRASHED,
};

/* Set the first two, and zero the rest. */
struct stop_watch {
    const char *folder; /* borrowed */
    struct stop_rules rules;
    struct campaign_progress progress; /* at the last look */
    bool is_fuzzing;
    uint64_t next_look, last_news; /* by clock_now() */
};

/* Gives an enum stop_reason. It may be called at any rate, and looks only now and then. */
int stop_watch_check(struct stop_watch *watch);
