#include "collector/perf/streams.h"

#include "base/error.h"
#include "decoders/etm/frames.h"

struct stream {
    struct trace_stream *trace;
    const struct space *space;
    struct etm_frames frames;
    uint8_t trace_id;
    bool has_own, has_foreign; /* frames have held bytes of this ID, and of others */
};

static int open_stream(struct streams *streams, const struct piece *piece, uint8_t trace_id)
{
    struct stream stream = {.space = piece->space ?: streams->first_space, .trace_id = trace_id};
    struct trace_format format = streams->format;
    format.etm.trctraceidr = trace_id;
    int result = vec_reserve(&streams->open, streams->open.count + 1);
    result = result
                 ?: pipeline_open(streams->pipeline, &format, stream.space, piece->origin.tid,
                                  &stream.trace);
    result = result ?: vec_push(&streams->open, stream);
    return result ?: table_set(&streams->by_event, piece->origin.event, 0, streams->open.count - 1);
}

/* Streams go by event, not by thread id: it is an event that starts with a sync point, and the
 * kernel may hand one from thread to thread. `*stream` is NULL past the limit. */
static int find_stream(struct streams *streams, const struct piece *piece, uint8_t trace_id,
                       struct stream **stream)
{
    const uint64_t *index = table_find(&streams->by_event, piece->origin.event, 0);
    *stream = index ? &streams->open.items[*index] : NULL;
    if (index || streams->open.count == STREAMS_LIMIT)
        return 0;
    int result = open_stream(streams, piece, trace_id);
    if (result == 0)
        *stream = &streams->open.items[streams->open.count - 1];
    return result;
}

static int on_frame_data(void *context, uint8_t trace_id, const uint8_t *bytes, size_t size)
{
    struct stream *stream = context;
    if (trace_id != stream->trace_id) {
        stream->has_foreign = true;
        return 0;
    }
    stream->has_own = true;
    return pipeline_feed(stream->trace, bytes, size);
}

static int on_barrier(void *context)
{
    return pipeline_lose(((struct stream *)context)->trace);
}

static int lose(struct stream *stream)
{
    stream->frames = (struct etm_frames){0};
    return pipeline_lose(stream->trace);
}

static int move(struct stream *stream, const struct space *space)
{
    if (!space || space == stream->space)
        return 0;
    stream->space = space;
    return pipeline_switch(stream->trace, space);
}

static int start_piece(struct stream *stream, const struct piece *piece)
{
    int result = move(stream, piece->space);
    return result == 0 && piece->gap_before ? lose(stream) : result;
}

static int feed(struct stream *stream, const struct piece *piece, size_t size)
{
    const uint8_t *bytes = piece->bytes + piece->decoded;
    struct etm_frames_sink sink = {on_frame_data, on_barrier, stream};
    int result = piece->decoded ? 0 : start_piece(stream, piece);
    if (result == 0)
        result = piece->framed ? etm_frames_feed(&stream->frames, bytes, size, &sink)
                               : pipeline_feed(stream->trace, bytes, size);
    if (result == 0 && piece->gap_after && piece->decoded + size == piece->size)
        result = lose(stream);
    return result;
}

int streams_decode(struct streams *streams, struct backlog *backlog, size_t limit)
{
    struct piece *piece = backlog->first;
    size_t size = MIN(limit, piece->size - piece->decoded);
    struct stream *stream;
    int result = find_stream(streams, piece, backlog->trace_id, &stream);
    if (stream)
        result = feed(stream, piece, size);
    piece->decoded += size;
    if (piece->decoded == piece->size) {
        streams->dropped += !stream;
        backlog_drop_first(backlog);
    }
    return result;
}

int streams_close(struct streams *streams)
{
    int result = 0;
    vec_each (stream, &streams->open) {
        streams->dropped += stream->has_foreign && !stream->has_own;
        int closed = pipeline_close(stream->trace);
        result = result ?: closed;
    }
    streams->open.count = 0;
    table_clear(&streams->by_event);
    return result;
}

void streams_finish(struct streams *streams)
{
    vec_finish(&streams->open);
    table_finish(&streams->by_event);
}
