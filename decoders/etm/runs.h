/* The tuned decoder's fast path. Nearly all of a trace is runs of atom packets with an address
 * after them. A run that was followed from the same address before costs one look-up. */
#pragma once

#include "decoders/etm/follower.h"

/* Whether atoms mean the same whatever came before them, as the fast path needs. */
static inline bool etm_runs_apply(const struct etm_config *config)
{
    return !config->has_return_stack && !config->max_speculation;
}

/* Takes atoms and plain addresses, up to any other packet or the last few bytes before `end`.
 * The reader must be between packets, and the follower must be in AArch64. An observer
 * of the flow would miss what happens here. */
int etm_runs_take(struct etm_follower *follower, struct etm_reader *reader, const uint8_t **cursor,
                  const uint8_t *end);
