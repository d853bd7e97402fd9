/* One bucket's input, run as it was when it failed. */
#pragma once

#include "cli/replay_options.h"
#include "cli/saved_target.h"
#include "triage/store.h"

/* A zeroed one is empty. */
struct bucket_replay {
    struct store store;
    struct bucket *bucket;
    struct stored_input input;
    struct saved_target saved;
    struct progress progress;
    struct replay_pool jobs;
    struct examiner *examiner;
    struct verdict verdict;
    const struct crash *crash; /* NULL if the input passes */
};

/* Runs the bucket that the command's operand names, and prints what the program wrote to standard
 * error and how it failed. Finish `replay` whatever the result. */
int bucket_replay_init(struct bucket_replay *replay, const struct cli_command *command,
                       struct cli_arguments *arguments, const struct replay_settings *settings);
void bucket_replay_finish(struct bucket_replay *replay);
/* The name that the input's file has to have. */
const char *bucket_replay_input_name(const struct bucket_replay *replay);

// clang-format off
#define BUCKET_REPLAY_OPTIONS                                                                      \
    {"timeout", 't', OPTION_NUMBER, REPLAY_AT(timeout_ms), "MS",                                   \
     "for one run; by default the bucket's own", .most = CORPUS_MAX_TIMEOUT_MS},                   \
    REPLAY_CHECK_OPTIONS
// clang-format on
