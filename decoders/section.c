#include "decoders/section.h"

#include "base/error.h"
#include "decoders/flow_cache.h"

static void note_visit(void *context, const struct space *space, uint64_t address)
{
    struct section *section = ((struct section_decoder *)context)->section;
    /* Without memory, the visit is still counted as a loss. */
    (void)vec_push(&section->visits, (struct missing_visit){space, address});
}

/* Caches are recycled between sections only, so that decoding one twice gives the same twice. */
static int create_pipeline(struct section_decoder *decoder)
{
    struct pipeline_options options = {.decoder = decoder->options->decoder,
                                       .scoped = decoder->options->scoped,
                                       .cache_limit = SIZE_MAX,
                                       .on_missing_code = note_visit,
                                       .context = decoder};
    return pipeline_create(&options, &decoder->pipeline);
}

int section_decoder_collect(struct section_decoder *decoder)
{
    if (!decoder->pipeline)
        return 0;
    if (!decoder->is_undoing)
        return pipeline_collect(decoder->pipeline, NULL, &decoder->edges, NULL);
    struct edge_set undone = {0};
    int result = pipeline_collect(decoder->pipeline, NULL, &undone, NULL);
    vec_each (edge, &undone.edges) {
        edge->count = -edge->count;
        result = result ?: edge_set_add(&decoder->edges, edge);
    }
    edge_set_finish(&undone);
    return result;
}

/* Gives 1 if a cache is past its limit. */
static int decode_in(const struct section_decoder *decoder, struct trace_stream *stream)
{
    struct section *section = decoder->section;
    const struct section_ops *ops = stream_section_ops(stream);
    struct decoder *own = stream_decoder(stream);
    bool is_full = false;
    int result = ops->begin(own, section->sync, section->sync_size, section->state);
    /* The sync point belongs to what came before. */
    *own->context.losses = (struct trace_losses){0};
    section->visits.count = 0;
    vec_each (action, &section->actions) {
        result = result ?: stream_perform(stream, action);
        is_full |= flow_is_stale(own->context.flow, flow_cache_limit(decoder->options));
    }
    if (result < 0)
        return result;
    ops->end(own, section->state);
    section->losses = *own->context.losses;
    return is_full;
}

int section_decode(struct section_decoder *decoder, struct section *section, bool undo)
{
    int result = undo == decoder->is_undoing ? 0 : section_decoder_collect(decoder);
    decoder->is_undoing = undo;
    decoder->section = section;
    if (result == 0 && !decoder->pipeline)
        result = create_pipeline(decoder);
    struct trace_stream *stream = NULL;
    result =
        result ?: pipeline_open(decoder->pipeline, &section->format, section->space, 0, &stream);
    if (result != 0)
        return result;
    int is_full = decode_in(decoder, stream);
    result = pipeline_close(stream) ?: MIN(is_full, 0);
    if (result < 0 || !is_full)
        return result;
    result = section_decoder_collect(decoder);
    pipeline_destroy(decoder->pipeline);
    decoder->pipeline = NULL;
    return result;
}

void section_decoder_finish(struct section_decoder *decoder)
{
    pipeline_destroy(decoder->pipeline);
    edge_set_finish(&decoder->edges);
}

void section_finish(struct section *section)
{
    vec_finish(&section->actions);
    vec_finish(&section->visits);
    free(section->state);
}
