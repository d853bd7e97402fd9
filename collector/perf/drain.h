/* The threads that keep a ring from filling while the target runs. */
#pragma once

#include <pthread.h>

#include "collector/perf/ring.h"

struct drain_options {
    const struct pmu *pmu;
    struct pmu_request request; /* the reader avoids the target's CPU if this has another */
    /* Called on the reader's thread when the ring may have something new. */
    void (*on_trace)(void *context);
    void *context;
};

struct drain {
    struct ring ring;
    struct drain_options options;
    pthread_t reader, pacer;
    bool has_reader, has_pacer, stopping;
    int wake_fd, timer_fd;
};

/* Maps the ring and starts the threads. Call drain_finish() whatever the result. */
int drain_init(struct drain *drain, const struct drain_options *options);
void drain_finish(struct drain *drain);

/* Says whether a run is under way. */
void drain_set_running(struct drain *drain, bool running);
/* Asks for another call of `on_trace`. */
void drain_wake(struct drain *drain);
