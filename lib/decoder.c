/* hwcov_decoder: a container and a pipeline, behind a stable interface. */
#include <string.h>

#include "decoders/containers/container.h"
#include "decoders/etm/unit.h"
#include "lib/common.h"

_Static_assert((int)HWCOV_FORMAT_ETM_FRAMES == CONTAINER_ETM_FRAMES,
               "formats are passed on as they are");

struct hwcov_decoder {
    struct string_store strings;
    struct container_options options;
    bool has_edges;
    struct container *container;
    struct numbering *own_numbering;
    const struct numbering *numbering;
    struct pipeline *pipeline;
    struct trace_stream *stream; /* of the bytes being fed */
    uint8_t *map;
    struct edge_set edges;
    struct public_coverage coverage;
};

static int open_parts(struct hwcov_decoder *decoder, enum decoder_kind kind)
{
    int result = decoder->options.path
                     ? container_open(&decoder->options, &decoder->container)
                     : container_open_code(&decoder->options, &decoder->container);
    if (result < 0)
        return result;
    const struct container *container = decoder->container;
    if (!container->numbering &&
        (result = numbering_create(container->space, 0, &decoder->own_numbering)) < 0)
        return result;
    decoder->numbering = container->numbering ?: decoder->own_numbering;
    decoder->map = malloc(numbering_layout(decoder->numbering)->size);
    struct pipeline_options options = {kind, container->scoped, decoder->numbering};
    return decoder->map ? pipeline_create(&options, &decoder->pipeline) : fail_memory();
}

int hwcov_decoder_create(const struct hwcov_decoder_options *options,
                         struct hwcov_decoder **decoder)
{
    struct hwcov_decoder_options known;
    int result = options_copy(&known, sizeof known, options);
    if (result < 0)
        return result;
    if (known.format > (known.trace ? HWCOV_FORMAT_ETM_FRAMES : HWCOV_FORMAT_ETM) ||
        (known.flags & ~(HWCOV_DECODE_REFERENCE | HWCOV_DECODE_MAP_ONLY)) ||
        known.trace_id > INT8_MAX)
        return fail(ERROR_USAGE, "the format, flags or trace ID are not possible here");
    struct hwcov_decoder *handle = calloc(1, sizeof *handle);
    if (!handle)
        return fail_memory();
    struct string_store *strings = &handle->strings;
    handle->has_edges = !(known.flags & HWCOV_DECODE_MAP_ONLY);
    handle->options = (struct container_options){.path = strings_keep(strings, known.trace),
                                                 .format = known.format,
                                                 .pages = strings_keep(strings, known.pages),
                                                 .sysroot = strings_keep(strings, known.sysroot),
                                                 .trace_id = known.trace_id};
    strings_keep_list(strings, known.images, &handle->options.images);
    result = strings->result
                 ?: open_parts(handle, known.flags & HWCOV_DECODE_REFERENCE ? DECODER_REFERENCE
                                                                            : DECODER_TUNED);
    if (result < 0)
        hwcov_decoder_destroy(handle);
    else
        *decoder = handle;
    return result;
}

void hwcov_decoder_destroy(struct hwcov_decoder *decoder)
{
    if (!decoder)
        return;
    pipeline_destroy(decoder->pipeline);
    numbering_destroy(decoder->own_numbering);
    container_close(decoder->container);
    edge_set_finish(&decoder->edges);
    vec_finish(&decoder->coverage.edges);
    vec_finish(&decoder->options.images);
    strings_finish(&decoder->strings);
    free(decoder->map);
    free(decoder);
}

int hwcov_decoder_feed(struct hwcov_decoder *decoder, const void *bytes, size_t size)
{
    if (decoder->options.path)
        return fail(ERROR_USAGE, "this decoder reads %s; create one without a trace to feed it",
                    decoder->options.path);
    struct trace_format format = {TRACE_PT};
    if (decoder->options.format == CONTAINER_ETM)
        format = (struct trace_format){TRACE_ETM, .etm = etm_usual_format};
    int result = decoder->stream ? 0
                                 : pipeline_open(decoder->pipeline, &format,
                                                 decoder->container->space, 0, &decoder->stream);
    return result ?: pipeline_feed(decoder->stream, bytes, size);
}

int hwcov_decoder_collect(struct hwcov_decoder *decoder, const struct hwcov_coverage **coverage)
{
    int fed = decoder->options.path ? container_feed(decoder->container, decoder->pipeline)
              : decoder->stream     ? pipeline_close(decoder->stream)
                                    : 0;
    decoder->stream = NULL;
    *coverage = NULL;
    if (fed < 0 && fed != -ERROR_INPUT)
        return fed;
    struct trace_losses losses = {0};
    struct edge_set *edges = decoder->has_edges ? &decoder->edges : NULL;
    memset(decoder->map, 0, numbering_layout(decoder->numbering)->size);
    edge_set_clear(&decoder->edges);
    int result = pipeline_collect(decoder->pipeline, decoder->map, edges, &losses)
                     ?: public_coverage_set(&decoder->coverage, decoder->map, decoder->numbering,
                                            edges, trace_losses_total(&losses));
    if (result == 0)
        *coverage = &decoder->coverage.view;
    return result ?: fed;
}
