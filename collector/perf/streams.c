#include "collector/perf/streams.h"

#include "base/error.h"
#include "decoders/etm/frames.h"

struct stream {
    struct trace_stream *trace;
    const struct space *space;
    struct ring_sample origin;
    struct etm_frames frames;
    uint8_t trace_id;
    bool has_begun;
    bool has_own, has_foreign; /* frames have held bytes of this ID, and of others */
};

static int open_stream(struct streams *streams, const struct piece *piece, uint8_t trace_id)
{
    struct stream stream = {.space = piece->space ?: streams->first_space,
                            .origin = piece->origin,
                            .trace_id = trace_id};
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

/* PT's driver stops the unit from the kernel, which is not traced, so every piece ends with tracing
 * off. After an output error it does not, and the driver clears that error without a word. */
static int check_end(struct streams *streams, struct stream *stream, const struct piece *piece)
{
    enum trace_position position = pipeline_position(stream->trace);
    bool is_cut =
        position == TRACE_UNDER_WAY || (position == TRACE_OUT_OF_SYNC && !stream->has_begun);
    stream->has_begun = true;
    if (!is_cut || piece->gap_before || piece->gap_after)
        return 0;
    streams->cuts++;
    return lose(stream);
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
        if (result == 0 && stream)
            result = check_end(streams, stream, piece);
        backlog_drop_first(backlog);
    }
    return result;
}

int streams_close(struct streams *streams, uint32_t spared_task)
{
    int result = 0;
    size_t kept = 0;
    table_clear(&streams->by_event);
    vec_each (stream, &streams->open) {
        int outcome;
        if (spared_task && stream->origin.tid == spared_task) {
            outcome = table_set(&streams->by_event, stream->origin.event, 0, kept);
            streams->open.items[kept++] = *stream;
        } else {
            streams->dropped += stream->has_foreign && !stream->has_own;
            outcome = pipeline_close(stream->trace);
        }
        result = result ?: outcome;
    }
    streams->open.count = kept;
    return result;
}

void streams_finish(struct streams *streams)
{
    vec_finish(&streams->open);
    table_finish(&streams->by_event);
}
