/* How --source auto earns its choice where a trace unit and `soft` both work: the first inputs run
 * under both, and the hardware is kept only if it gives the same maps, and sooner. Nothing here
 * fails: what keeps a side from running is left for the real runner to meet. */
#pragma once

#include <limits.h>

#include "forkserver/input/corpus.h"
#include "forkserver/runner.h"

enum contest_outcome {
    CONTEST_NOT_HELD, /* there is no choice to make */
    CONTEST_HARDWARE_IS_FASTER,
    CONTEST_SOFT_FAILS,
    /* From here on, `soft` is used. */
    CONTEST_SOFT_IS_FASTER,
    CONTEST_UNPROVEN, /* the program gives nothing to check the hardware by */
    CONTEST_HARDWARE_DIFFERS,
};

struct contest_verdict {
    enum contest_outcome outcome;
    char explanation[PATH_MAX + RUNNER_REASON_SIZE]; /* as it was logged, or empty */
};

static inline bool contest_chose_soft(const struct contest_verdict *verdict)
{
    return verdict->outcome >= CONTEST_SOFT_IS_FASTER;
}

struct contest;

/* Whether there is a choice to make, given what SOURCE_AUTO has come to. */
bool contest_is_due(const struct target *target, enum source_kind found);
/* The sides run like a runner with these options, whose target and environment are borrowed. */
int contest_create(const struct runner_options *options, enum source_kind hardware,
                   uint64_t timeout_ms, struct contest **created);
/* Gives true once no more inputs are needed. `path` is as for runner_name_input(), or NULL. */
bool contest_try(struct contest *contest, const char *path, const void *input, size_t size);
/* Logs the verdict on the inputs so far. */
void contest_decide(struct contest *contest, struct contest_verdict *verdict);
void contest_destroy(struct contest *contest);

/* A whole contest on the first inputs of a corpus, or else on the placeholder, if one is due. It
 * leaves its result in `prefers_soft` of the target. `verdict` may be NULL. */
int contest_hold(struct target *target, struct runner_options options, const struct corpus *corpus,
                 uint64_t timeout_ms, struct contest_verdict *verdict);
