/* What a backlog needs of the pipeline's streams. */
#pragma once

#include "decoders/decoder.h"

/* One call of pipeline_feed(), pipeline_lose(), pipeline_switch() or pipeline_close(). */
struct stream_action {
    enum {
        STREAM_FEED,
        STREAM_LOSE,
        STREAM_SWITCH,
        STREAM_CLOSE,
    } kind;
    const uint8_t *bytes;
    size_t size;
    const struct space *space;
    bool is_lent; /* the bytes; see pipeline_lend() */
};

/* Does it at once, and counts no bytes or packets. */
int stream_perform(struct trace_stream *stream, const struct stream_action *action);
struct decoder *stream_decoder(const struct trace_stream *stream);
/* NULL if the stream cannot be cut into sections. */
const struct section_ops *stream_section_ops(const struct trace_stream *stream);
