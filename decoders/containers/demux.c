#include "decoders/containers/demux.h"

#include <inttypes.h>

#include "base/error.h"

int demux_feed_id(struct demux *demux, uint8_t trace_id, const uint8_t *bytes, size_t size)
{
    struct trace_stream **stream = &demux->streams[trace_id];
    if (!*stream) {
        uint32_t wanted = demux->container->options.trace_id;
        struct trace_format format = {.protocol = TRACE_ETM};
        const struct space *space = NULL;
        if ((wanted && trace_id != wanted) ||
            !demux->describe(demux->context, trace_id, &format.etm, &space))
            return 0;
        int result = pipeline_open(demux->pipeline, &format, space, 0, stream);
        if (result < 0)
            return result;
    }
    return demux->feed ? demux->feed(demux->context, trace_id, *stream, bytes, size)
                       : pipeline_feed(*stream, bytes, size);
}

static int take_data(void *context, uint8_t trace_id, const uint8_t *bytes, size_t size)
{
    return demux_feed_id(context, trace_id, bytes, size);
}

static int take_barrier(void *context)
{
    struct demux *demux = context;
    int result = 0;
    for (size_t id = 0; id < ETM_ID_LIMIT && result >= 0; id++)
        result = demux->streams[id] ? pipeline_lose(demux->streams[id]) : 0;
    return result;
}

int demux_feed_frames(struct demux *demux, const uint8_t *bytes, size_t size)
{
    struct etm_frames_sink sink = {.data = take_data, .barrier = take_barrier, .context = demux};
    return etm_frames_feed(&demux->frames, bytes, size, &sink);
}

void demux_check_end(struct demux *demux, const char *path, uint64_t size)
{
    if (!demux->frames.filled)
        return;
    log_warning_once("%s is cut: the frame at offset %" PRIu64 " has only %u of its %d bytes", path,
                     size - demux->frames.filled, demux->frames.filled, ETM_FRAME_SIZE);
    pipeline_count_truncation(demux->pipeline);
}

int demux_close(struct demux *demux)
{
    int result = 0;
    for (size_t id = 0; id < ETM_ID_LIMIT; id++) {
        int closed = demux->streams[id] ? pipeline_close(demux->streams[id]) : 0;
        result = result ?: closed;
        demux->streams[id] = NULL;
    }
    demux->frames = (struct etm_frames){0};
    return result;
}
