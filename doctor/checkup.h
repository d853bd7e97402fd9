/* Tries a target on one input, in each way that hwcov can run it: what `hwcov doctor` reports. */
#pragma once

#include "doctor/differences.h"

enum {
    CHECKUP_TIME_LIMIT_MS = 5000 /* of one run */
};

struct checkup_trial {
    bool was_tried;
    int status;
    bool timed_out, read_input;
    uint64_t slots;   /* of the map, that the first run hit */
    double stability; /* the share of hit slots that were the same in every run */
    double runs_per_second;
    uint64_t lost_runs;
    bool keeps_process;                /* most runs needed no fork */
    uint64_t map_hash, first_map_hash; /* of the last run, and of the first, in a fresh fork */
    run_output output;                 /* of the last run */
    text_list variation;               /* how its runs differ from each other */
};

struct checkup {
    enum source_kind source;
    bool loops; /* over a function */
    struct numbering_layout layout;
    text_list modules; /* in scope */
    struct checkup_trial fork, snapshot, untraced, later, from_entry, without_clean_up;
    const char *start; /* these two are as in struct runner_stats */
    char start_obstacle[SYSCALL_NAME_SIZE];
    char *no_snapshot; /* why not, or NULL */
    char *why_retired; /* why runs from a snapshot could not be undone, or NULL */
    text_list snapshot_differences, untraced_differences; /* from forked runs */
    char *socket_advice; /* if it has used a socket, and not its input */
    char *teardown;      /* where --exit auto ends runs before exit(), or NULL */
    char *later_entry;   /* a function that is running when the input is first touched, or NULL */
};

/* Fails only if the target cannot be run at all. */
int checkup_init(struct checkup *checkup, const struct target *target, const void *input,
                 size_t size);
void checkup_finish(struct checkup *checkup);

/* The same status and output; with `maps`, the same map too. */
bool checkup_agree(const struct checkup_trial *a, const struct checkup_trial *b, bool maps);
