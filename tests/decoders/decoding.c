#include "tests/decoders/decoding.h"

const char *text_of(const struct edge_set *edges)
{
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    assert_ok(edge_set_write(edges, stream));
    fclose(stream);
    const char *kept = format("%s", text);
    free(text);
    return kept;
}

struct decoded collect(struct pipeline *pipeline)
{
    struct decoded decoded = {0};
    struct edge_set edges = {0};
    assert_ok(pipeline_collect(pipeline, NULL, &edges, &decoded.losses));
    decoded.edges = text_of(&edges);
    edge_set_finish(&edges);
    return decoded;
}

struct decoded decode(const struct pipeline_options *options, const struct pt_format *format,
                      const struct space *space, const struct pt_writer *trace)
{
    struct pipeline *pipeline;
    struct trace_stream *stream;
    assert_ok(pipeline_create(options, &pipeline));
    assert_ok(
        pipeline_open(pipeline, &(struct trace_format){TRACE_PT, *format}, space, 0, &stream));
    assert_ok(pipeline_feed(stream, trace->bytes.items, trace->bytes.count));
    assert_ok(pipeline_close(stream));
    struct decoded decoded = collect(pipeline);
    pipeline_destroy(pipeline);
    return decoded;
}
