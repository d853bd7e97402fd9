/* A runner's parts. Each owns its state; repeat.c and review.c work them together. */
#pragma once

#include <limits.h>

#include "forkserver/harness/harness.h"
#include "forkserver/input/history.h"
#include "forkserver/runner/policy.h"

enum review_kind {
    REVIEW_NONE,
    REVIEW_CRASH,    /* whether it recurs in a fresh process */
    REVIEW_SNAPSHOT, /* whether a fork gives the same */
};

struct review {
    enum review_kind due;
    struct history history;   /* of the worker; its newest input is the last run's */
    uint64_t next_comparison; /* a count of runs */
    int status;
    uint64_t duration, fingerprint;
    bool threads_ran;
    uint8_t *map;         /* for the repeats */
    uint8_t *crash_slots; /* a byte a slot: whether crashes have hit it, and have missed it */
};

struct patch_trial {
    uint64_t patches_tried, next_run, crashes; /* counts */
    uint8_t *map, *crash_slots;                /* as a review's */
};

struct runner {
    struct runner_options options;
    struct target target;
    char sysroot[PATH_MAX]; /* the target's, made canonical */
    struct harness harness;
    struct delivery delivery;
    struct feedback feedback;
    struct session *session;
    struct policy policy;
    struct review review;
    struct patch_trial patch_trial;
    struct runner_stats stats;
    bool has_chosen_end;
    char *standard_input; /* as read for --socket; or NULL */
    char socket_advice[2 * ENDPOINT_LIST_SIZE];
};

/* An input, and its latest execution. */
struct job {
    const void *input;
    size_t size;
    struct attempt attempt;
    bool was_repeated;
};

/* repeat.c */
/* Runs the job once, in the worker that waits. */
int run_once(struct runner *runner, struct job *job);
/* Runs it again, with a time limit that suits the attempt which that replaces. */
int run_again(struct runner *runner, struct job *job, bool fresh);
/* Repeats a job that has run for as long as its result says nothing of its input. */
int repeat_until_settled(struct runner *runner, struct job *job);
bool is_crash_status(const struct runner *runner, int status);
/* A hash of the status and the map, by which to compare a run with its repeats. */
uint64_t run_fingerprint(const struct runner *runner, int status, bool threads_ran);

/* patch_trial.c */
/* After a run: replaces its result if patches of system calls have brought that about. */
int patch_trial_settle(struct runner *runner, struct job *job);
void patch_trial_finish(struct patch_trial *trial);

/* review.c */
/* Before a run. */
int review_note_input(struct runner *runner, const void *input, size_t size);
/* After it: decides what is due. */
int review_note_result(struct runner *runner, const struct attempt *attempt);
int review_last_run(struct runner *runner);
void review_finish(struct review *review);
