/* Splits CoreSight formatter frames into the bytes of each trace ID (CoreSight Architecture
 * Specification, "Trace Formatter"). */
#pragma once

#include "base/util.h"

enum {
    ETM_FRAME_SIZE = 16,
    ETM_ID_LIMIT = 0x70, /* trace sources have IDs from 1 up to, but not including, this */
};

/* A negative result from either function stops the splitter, which returns it. */
struct etm_frames_sink {
    /* `bytes` is borrowed for the call. Padding and reserved IDs never arrive. */
    int (*data)(void *context, uint8_t trace_id, const uint8_t *bytes, size_t size);
    /* A frame made of four frame syncs, which Linux writes where a buffer has wrapped: every ID
     * may have lost bytes here. A trace port has no barriers: it sends syncs while it is idle. */
    int (*barrier)(void *context);
    void *context;
};

/* A zeroed splitter is at the start of a frame, and drops data until a frame names an ID. Zero it
 * again wherever bytes are missing. */
struct etm_frames {
    uint8_t frame[ETM_FRAME_SIZE];
    uint8_t filled; /* not 0 at the end of the trace: the last frame is cut */
    uint8_t trace_id;
    uint8_t syncs;  /* frame syncs in a row */
    bool half_sync; /* the first half of a frame sync has been seen */
    bool from_port; /* set by the caller, or by any sync that is no part of a barrier */
};

/* Any split of the bytes gives the same data. All whole frames are passed on before it returns.
 * The sync words that a trace port adds are dropped. */
int etm_frames_feed(struct etm_frames *frames, const uint8_t *bytes, size_t size,
                    const struct etm_frames_sink *sink);
