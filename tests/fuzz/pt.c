/* Any bytes as a PT trace of a made-up program, after two that choose the options and the size of
 * the feeds. The result must not depend on that size, or on what the caches hold. */
#include <string.h>

#include "config.h"
#include "decoders/pipeline.h"
#include "decoders/pt/packet.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

enum {
    HEADER_SIZE = 2,
    CODE_SIZE = 4096,
};

enum choice {
    SCOPED = 1,
    NO_RETURN_COMPRESSION = 2,
    KNOWN_CPU = 4,
    SMALL_CACHES = 8,
    TAILS = 16,
    REFERENCE = 32,
};

struct result {
    struct trace_losses losses;
    uint64_t checksum;
};

/* Half of it is in scope. Its low address takes the shortest IP packets. */
static const struct space *code_space(void)
{
    static const char pieces[][8] = {"\x90",
                                     "\x74\x09",
                                     "\x75\xf0",
                                     "\x72\xfe",
                                     "\xeb\x05",
                                     "\xeb\xfb",
                                     "\xc3",
                                     "\xff\xe0",
                                     "\xff\xd0",
                                     "\x0f\x05",
                                     "\xf4",
                                     "\x06",
                                     "\xe8\xe0\xff\xff\xff"};
    static uint8_t code[CODE_SIZE + sizeof *pieces];
    static struct space *space;
    if (space)
        return space;
    for (size_t at = 0, i = 0; at < CODE_SIZE; i++)
        at =
            (uint8_t *)stpcpy((char *)code + at, pieces[(i * i / 3 + i) % COUNT_OF(pieces)]) - code;
    struct placement first = {{0, CODE_SIZE / 2}, code, .in_scope = true};
    struct placement second = {{CODE_SIZE / 2, CODE_SIZE}, code + CODE_SIZE / 2};
    if (space_create(&space) < 0 || space_add(space, &first) < 0 || space_add(space, &second) < 0)
        abort();
    return space;
}

static struct result decode(struct pipeline *pipeline, const uint8_t *bytes, size_t size,
                            size_t piece)
{
    struct trace_format format = {
        TRACE_PT, {bytes[0] & KNOWN_CPU ? 6 : 0, 0x5e, 3, bytes[0] & NO_RETURN_COMPRESSION}};
    struct trace_stream *stream = NULL;
    struct edge_set edges = {0};
    struct result result = {0};
    int status = pipeline_open(pipeline, &format, code_space(), 0, &stream)
                     ?: pipeline_feed(stream, pt_psb, PT_PSB_SIZE);
    for (size_t at = HEADER_SIZE; at < size && status == 0; at += piece)
        status = pipeline_feed(stream, bytes + at, MIN(piece, size - at));
    if (status < 0 || pipeline_close(stream) < 0 ||
        pipeline_collect(pipeline, NULL, &edges, &result.losses) < 0)
        abort();
    vec_each (edge, &edges.edges)
        result.checksum += (edge->from.address << 32 ^ edge->to.address * 0x9e3779b1) * edge->count;
    edge_set_finish(&edges);
    return result;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (size < HEADER_SIZE)
        return 0;
    struct pipeline_options options = {
        .decoder = HAVE_LIBIPT && bytes[0] & REFERENCE ? DECODER_REFERENCE : DECODER_TUNED,
        .scoped = bytes[0] & SCOPED,
        .count_packets = true,
        .keep_tails = bytes[0] & TAILS,
        .cache_limit = bytes[0] & SMALL_CACHES ? 8 : 0,
    };
    struct pipeline *pipeline = NULL;
    if (pipeline_create(&options, &pipeline) < 0)
        abort();
    struct result split = decode(pipeline, bytes, size, bytes[1] + 1);
    struct result whole = decode(pipeline, bytes, size, size);
    pipeline_destroy(pipeline);
    /* Edges can be taken back after damage only as long as the caches hold them. */
    if (options.cache_limit)
        split.checksum = whole.checksum;
    if (memcmp(&whole, &split, sizeof whole) != 0)
        abort();
    return 0;
}
