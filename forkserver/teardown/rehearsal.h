/* Runs of a private copy of the target that record each allocation and free, in order. */
#pragma once

#include "forkserver/runner.h"

enum event_kind {
    EVENT_END = VISIT_END, /* of the process, which has not come by a known exit() */
    EVENT_ALLOCATION,
    EVENT_FREE,
    EVENT_EXIT,
    EVENT_SITE, /* plus the index of one that rehearsal_watch_sites() was given */
};

struct event {
    uint32_t kind;
    uint32_t branches; /* in scope, since the last event; counted from the first site on */
    bool ends_work;    /* the input was read since the last event, or this is another thread's */
};

typedef VEC(struct event) event_list;
typedef VEC(uint64_t) site_list; /* offsets of calls in the executable */

struct rehearsal {
    struct runner *runner;
    event_list events; /* of the last run */
    /* If set, it sees each event of the main thread while that stands. */
    int (*on_event)(void *context, const struct event *event, size_t index,
                    const struct runner_crash *thread);
    void *context;

    pid_t worker;
    uint8_t *counters; /* as they were at the last event */
    bool counts_branches;
    int failure;
};

/* `rehearsal` must not move. Finish it whatever the result. */
int rehearsal_init(struct rehearsal *rehearsal, const struct target *target,
                   const char *const *environment, const char *input_path);
void rehearsal_finish(struct rehearsal *rehearsal);
int rehearsal_watch_sites(struct rehearsal *rehearsal, const site_list *sites);
/* 1 if the run came to exit() within the limits, so that `events` is whole; otherwise 0. */
int rehearsal_run(struct rehearsal *rehearsal, const void *input, size_t size);

static inline const struct module *rehearsal_executable(const struct rehearsal *rehearsal)
{
    return space_at(runner_space(rehearsal->runner), 0)->module;
}

/* How much an event speaks for teardown, where frees far outnumber allocations. */
static inline int event_weight(const struct event *event)
{
    return event->kind == EVENT_ALLOCATION ? -4 : event->kind == EVENT_FREE;
}
