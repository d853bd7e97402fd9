/* The options of the commands that replay crashes. */
#pragma once

#include "cli/cli.h"
#include "cli/progress.h"
#include "forkserver/input/corpus.h"
#include "triage/replay_pool.h"

enum {
    REPLAY_MAX_RUNS = 10000,
    REPLAY_MAX_MEMORY_MIB = 1 << 30,
};

/* The first member of the settings of a command that lists REPLAY_OPTIONS. */
struct replay_settings {
    uint64_t jobs, timeout_ms, runs, memory_mib;
    bool no_heap;
};

#define REPLAY_AT(field) offsetof(struct replay_settings, field)
// clang-format off
#define REPLAY_OPTIONS(timeout_help)                                                               \
    {"jobs", 'j', OPTION_NUMBER, REPLAY_AT(jobs), "N", "inputs at a time; by default one a core",  \
     .most = POOL_MAX_JOBS},                                                                       \
    {"timeout", 't', OPTION_NUMBER, REPLAY_AT(timeout_ms), "MS", timeout_help,                     \
     .most = CORPUS_MAX_TIMEOUT_MS},                                                               \
    {"runs", 0, OPTION_NUMBER, REPLAY_AT(runs), "N", "of each input; by default 3",                \
     .most = REPLAY_MAX_RUNS},                                                                     \
    REPLAY_CHECK_OPTIONS
#define REPLAY_CHECK_OPTIONS                                                                       \
    {"memory", 0, OPTION_NUMBER, REPLAY_AT(memory_mib), "MIB", "for one run; by default 2048",     \
     .most = REPLAY_MAX_MEMORY_MIB},                                                               \
    {"no-heap", 0, OPTION_FLAG, REPLAY_AT(no_heap), NULL, "do not try the heap checker"}
// clang-format on

/* Tries the target, and catches Ctrl-C. Destroy `runner`, which has the target at its entry point.
 * `progress` is borrowed. */
int replay_prepare(const struct replay_settings *settings, const struct target *target,
                   struct progress *progress, struct replay_pool *jobs, struct runner **runner);
