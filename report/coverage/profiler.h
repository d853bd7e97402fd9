/* Profiles a corpus, or one command. Each function fills an empty profile. */
#pragma once

#include "report/coverage/profile.h"
#include "report/replay.h"

/* Of the callbacks in `options`, only `on_progress` is used. A cancelled replay gives the profile
 * of the runs that had ended. */
int profile_corpus(struct profile *profile, const struct corpus *corpus,
                   const struct replay_options *options);
/* `run` is the last result of `runner`, which must be exact. */
int profile_run(struct profile *profile, const struct target *target, const struct runner *runner,
                const struct run_result *run);
