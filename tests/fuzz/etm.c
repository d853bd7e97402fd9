/* Any bytes as an ETM trace, raw or in frames, of which the first three choose the trace unit and
 * the size of the feeds. The result must not depend on that size. */
#include <string.h>

#include "decoders/etm/frames.h"
#include "decoders/etm/unit.h"
#include "tests/fuzz/traces.h"

enum {
    HEADER_SIZE = 3,
    CODE_WORDS = 1024,
};

struct result {
    struct trace_losses losses;
    uint64_t checksum;
};

static const struct space *code_space(void)
{
    static const uint32_t words[] = {0xd503201f, 0x54000060, 0x34ffffa0, 0x14000005,
                                     0x97fffffa, 0xd61f0000, 0x54ffff81, 0xd63f0000,
                                     0xd65f03c0, 0xd5033fdf, 0xd503207f, 0x0a000001};
    static uint32_t code[CODE_WORDS];
    static struct space *space;
    if (space)
        return space;
    for (size_t i = 0; i < CODE_WORDS; i++)
        code[i] = words[(i * i / 3 + i) % COUNT_OF(words)];
    struct placement placement = {{0x1000, 0x1000 + sizeof(code)}, (const uint8_t *)code};
    if (space_create(&space) < 0 || space_add(space, &placement) < 0)
        abort();
    return space;
}

static struct trace_format choose_format(const uint8_t *header)
{
    struct trace_format format = {TRACE_ETM, .etm = etm_usual_format};
    format.etm.trcconfigr |= (header[0] & 1) << 12;
    format.etm.trcdevarch = header[0] & 2 ? 0x47735a13 : 0;
    format.etm.trcidr0 ^= (header[0] >> 2 & 3U) << 29 | (header[0] >> 4 & 1) << 15;
    format.etm.trcidr2 |= (header[0] >> 5 & 1U) << 31;
    format.etm.trcidr8 = header[1];
    return format;
}

static int take_data(void *stream, UNUSED uint8_t trace_id, const uint8_t *bytes, size_t size)
{
    return pipeline_feed(stream, bytes, size);
}

static int take_barrier(void *stream)
{
    return pipeline_lose(stream);
}

static struct result decode(const uint8_t *bytes, size_t size, size_t piece)
{
    struct trace_format format = choose_format(bytes);
    struct pipeline *pipeline = NULL;
    struct trace_stream *stream = NULL;
    if (pipeline_create(&(struct pipeline_options){0}, &pipeline) < 0 ||
        pipeline_open(pipeline, &format, code_space(), 0, &stream) < 0)
        abort();
    struct etm_frames frames = {0};
    struct etm_frames_sink sink = {take_data, take_barrier, stream};
    for (size_t at = HEADER_SIZE; at < size; at += piece) {
        if (bytes[0] & 0x80)
            etm_frames_feed(&frames, bytes + at, MIN(piece, size - at), &sink);
        else
            pipeline_feed(stream, bytes + at, MIN(piece, size - at));
    }
    struct result result = {0};
    struct edge_set edges = {0};
    pipeline_close(stream);
    pipeline_collect(pipeline, NULL, &edges, &result.losses);
    vec_each (edge, &edges.edges)
        result.checksum +=
            (edge->from.address * 0x9e3779b97f4a7c15 ^ edge->to.address) * edge->count;
    edge_set_finish(&edges);
    pipeline_destroy(pipeline);
    return result;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (size < HEADER_SIZE)
        return 0;
    struct result whole = decode(bytes, size, size), split = decode(bytes, size, bytes[2] + 1);
    if (memcmp(&whole, &split, sizeof(whole)) != 0)
        abort();
    return 0;
}
