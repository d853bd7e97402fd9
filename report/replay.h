/* Replays a corpus through one runner a core. */
#pragma once

#include "forkserver/runner.h"
#include "report/corpus.h"

enum {
    REPLAY_MAX_JOBS = 1024
};

/* One finished run. All is borrowed until the callback returns. */
struct replay_run {
    size_t worker; /* below replay_job_count() */
    size_t index;  /* in the corpus; each worker sees its inputs in rising order */
    const struct corpus_input *input;
    const uint8_t *bytes;
    size_t size;
    struct runner *runner; /* the callback may run more inputs on it, which outdates `result` */
    struct run_result result;
};

struct replay_options {
    /* For every worker. Its `on_crash` and `context` are replaced by those below. */
    struct runner_options runner;
    size_t jobs;         /* 0: one for each core that this process may use */
    uint64_t timeout_ms; /* for each input; 0 for none */
    /* May be NULL. Once it is set, no more runs start, and those under way are dropped. */
    const volatile sig_atomic_t *cancelled;

    /* Each may be NULL. Workers call them at the same time, except for `on_progress`. An error
     * from `on_run` or `on_worker_end` ends the replay, and becomes its result and message. */
    int (*on_run)(void *context, const struct replay_run *run);
    void (*on_crash)(void *context, size_t worker, const struct runner_crash *crash);
    /* The worker's runner, and so every module that its results pointed to, is about to go. */
    int (*on_worker_end)(void *context, size_t worker, struct runner *runner);
    void (*on_progress)(void *context, size_t done, size_t total);
    void *context;
};

struct replay_totals {
    size_t runs, crashes, timeouts;
    size_t skipped; /* those of the corpus, and those that could not be read now */
    bool cancelled; /* some inputs never ran */
};

/* How many workers replay_corpus() will use: at least 1. */
size_t replay_job_count(const struct corpus *corpus, const struct replay_options *options);
/* Cancellation is no error. */
int replay_corpus(const struct corpus *corpus, const struct replay_options *options,
                  struct replay_totals *totals);
