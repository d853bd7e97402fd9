/* The options with which triage and regress replay crashes. */
#pragma once

#include "cli/cli.h"
#include "cli/progress.h"
#include "forkserver/input/corpus.h"
#include "triage/crew.h"

enum {
    CREW_MAX_RUNS = 10000,
    CREW_MAX_MEMORY_MIB = 1 << 30,
};

/* The first member of the settings of a command that lists CREW_OPTIONS. */
struct crew_settings {
    uint64_t jobs, timeout_ms, runs, memory_mib;
    bool no_heap;
};

#define CREW_AT(field) offsetof(struct crew_settings, field)
// clang-format off
#define CREW_OPTIONS(timeout_help)                                                                \
    {"jobs", 'j', OPTION_NUMBER, CREW_AT(jobs), "N", "inputs at a time; by default one a core",   \
     .most = POOL_MAX_JOBS},                                                                      \
    {"timeout", 't', OPTION_NUMBER, CREW_AT(timeout_ms), "MS", timeout_help,                      \
     .most = CORPUS_MAX_TIMEOUT_MS},                                                              \
    {"memory", 0, OPTION_NUMBER, CREW_AT(memory_mib), "MIB", "for one run; by default 2048",      \
     .most = CREW_MAX_MEMORY_MIB},                                                                \
    {"runs", 0, OPTION_NUMBER, CREW_AT(runs), "N", "of each input; by default 3",                 \
     .most = CREW_MAX_RUNS},                                                                      \
    {"no-heap", 0, OPTION_FLAG, CREW_AT(no_heap), NULL, "do not try the heap checker"}
// clang-format on

/* Tries the target, and catches Ctrl-C. Destroy `runner`, which has the target at its entry point.
 * `progress` is borrowed. */
int crew_prepare(const struct crew_settings *settings, const struct target *target,
                 struct progress *progress, struct crew *crew, struct runner **runner);
