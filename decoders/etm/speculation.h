/* Holds back the elements of a trace until the trace unit commits them. The newest committed one
 * waits longer, as its outcome and its target may still be corrected. */
#pragma once

#include "decoders/etm/follower.h"

enum {
    ETM_MAX_UNCOMMITTED = 4096 /* packets; trace units allow a few hundred elements */
};

/* Zeroed, it is empty. */
struct etm_speculation {
    struct etm_packet *packets; /* a ring, oldest first, made on first use */
    uint32_t first, count;
    uint64_t depth;       /* the elements in them that await a Commit */
    bool holds_committed; /* one more element, before those */
};

/* Passes whatever is now certain to the follower, and gives a result as the follower does. */
int etm_speculation_take(struct etm_speculation *speculation, struct etm_follower *follower,
                         const struct etm_packet *packet);
/* Passes on the committed element that is held back. */
int etm_speculation_flush(struct etm_speculation *speculation, struct etm_follower *follower);
/* Starts again at a sync point, before which `unseen` elements were left uncommitted. */
int etm_speculation_restart(struct etm_speculation *speculation, uint32_t unseen);
void etm_speculation_finish(struct etm_speculation *speculation);
