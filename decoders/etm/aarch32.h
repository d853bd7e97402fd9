/* Lets the tuned decoder leave AArch32 code to the reference decoder.
 *
 * Committed elements are written out again as the plainest of packets. OpenCSD therefore never sees
 * speculation or damage, which it does not always survive. */
#pragma once

#include "decoders/decoder.h"
#include "decoders/etm/packet.h"

/* Zeroed, it is closed. */
struct etm_aarch32 {
    struct decoder *reference; /* made on first use */
    struct trace_format format;
    bool is_open;
};

/* Opens a stream if need be, and counts the edges as `owner` would. */
int etm_aarch32_take(struct etm_aarch32 *aarch32, const struct decoder *owner,
                     const struct etm_packet *packet);
/* Ends the stream, if one is open. */
int etm_aarch32_close(struct etm_aarch32 *aarch32, const struct decoder *owner);
void etm_aarch32_finish(struct etm_aarch32 *aarch32);
