/* Gives each trace ID in a CoreSight buffer a stream of its own. */
#pragma once

#include "decoders/containers/container.h"
#include "decoders/etm/frames.h"

/* Fill in the first group and zero the rest. */
struct demux {
    const struct container *container;
    struct pipeline *pipeline;
    /* Says how to decode an ID. False passes over its bytes. */
    bool (*describe)(void *context, uint8_t trace_id, struct etm_format *format,
                     const struct space **space);
    /* Takes the place of pipeline_feed(). May be NULL. */
    int (*feed)(void *context, uint8_t trace_id, struct trace_stream *stream, const uint8_t *bytes,
                size_t size);
    void *context;

    struct etm_frames frames;
    struct trace_stream *streams[ETM_ID_LIMIT];
};

int demux_feed_frames(struct demux *demux, const uint8_t *bytes, size_t size);
/* For bytes without frames. `trace_id` is below ETM_ID_LIMIT. */
int demux_feed_id(struct demux *demux, uint8_t trace_id, const uint8_t *bytes, size_t size);
/* Counts a gap, with a warning, if the frames so far end in the middle of one. */
void demux_check_end(struct demux *demux, const char *path, uint64_t size);
/* Closes the streams. What is fed next starts afresh. */
int demux_close(struct demux *demux);
