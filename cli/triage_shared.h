/* What fuzz, triage and regress share. */
#pragma once

#include "cli/cli.h"
#include "cli/progress.h"
#include "report/triage/crew.h"

/* The first member of the settings of a command that lists TRIAGE_REPLAY_OPTIONS. */
struct replay_settings {
    uint64_t jobs, timeout_ms, runs, memory_mib;
    bool no_heap;
};

#define REPLAY_AT(field) offsetof(struct replay_settings, field)
// clang-format off
#define TRIAGE_REPLAY_OPTIONS(timeout_help)                                                       \
    {"jobs", 'j', OPTION_NUMBER, REPLAY_AT(jobs), "N", "inputs at a time; by default one a core"}, \
    {"timeout", 't', OPTION_NUMBER, REPLAY_AT(timeout_ms), "MS", timeout_help},                   \
    {"memory", 0, OPTION_NUMBER, REPLAY_AT(memory_mib), "MIB", "for one run; by default 2048"},   \
    {"runs", 0, OPTION_NUMBER, REPLAY_AT(runs), "N", "of each input; by default 3"},              \
    {"no-heap", 0, OPTION_FLAG, REPLAY_AT(no_heap), NULL, "do not try the heap checker"}
// clang-format on

/* Checks the settings, tries the target, and catches Ctrl-C. Destroy `runner`, which has the target
 * at its entry point. `progress` is borrowed. */
int triage_prepare_crew(const struct replay_settings *settings, const struct target *target,
                        struct progress *progress, struct crew *crew, struct runner **runner);

int triage_check_timeout(uint64_t timeout_ms);
/* Seconds, or a number with s, m, h or d. */
int triage_parse_duration(const char *option, const char *text, uint64_t *seconds);
/* Fails if there are more than `allowed`. */
int triage_refuse_operands(const struct cli_arguments *arguments, size_t allowed);
