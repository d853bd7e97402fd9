#include "tests/decoders/decoding.h"

struct decoded collect(struct pipeline *pipeline)
{
    struct decoded decoded = {0};
    struct edge_set edges = {0};
    assert_ok(pipeline_collect(pipeline, NULL, &edges, &decoded.losses));
    decoded.edges = edges_as_text(&edges);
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
