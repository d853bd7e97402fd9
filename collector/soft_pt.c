/* `soft-pt`: lanes hold rings of Intel PT packets, for the decoders of the hardware path. */
#include "arch/x86_64/pt_packets.h"
#include "base/error.h"
#include "collector/soft.h"

struct soft_pt {
    struct source source;
    struct source_config config;
    struct pipeline *pipeline;
    VEC(struct trace_stream *) streams; /* by lane; NULL until it has bytes */
    bool in_run;
    uint64_t untraced;
};

static void destroy(struct source *source)
{
    struct soft_pt *soft = (struct soft_pt *)source;
    pipeline_destroy(soft->pipeline);
    vec_finish(&soft->streams);
    free(soft);
}

static int create(const struct source_config *config, struct source **source)
{
    struct soft_pt *soft = calloc(1, sizeof *soft);
    if (!soft)
        return fail_memory();
    *soft = (struct soft_pt){{&source_soft_pt_ops}, *config};
    struct pipeline_options options = {.decoder = config->decoder,
                                       .scoped = true,
                                       .keep_tails = config->keep_tails,
                                       .numbering = config->numbering,
                                       .record_folder = config->record_folder};
    int result = pipeline_create(&options, &soft->pipeline);
    if (result < 0)
        destroy(&soft->source);
    else
        *source = &soft->source;
    return result;
}

static int open_stream(struct soft_pt *soft, uint32_t index)
{
    const struct lane_owner *lane = &soft->config.channel->lanes.items[index];
    struct trace_format format = {TRACE_PT, .pt.no_return_compression =
                                                !soft->config.soft_pt.return_compression};
    int result = 0;
    while (result == 0 && soft->streams.count <= index)
        result = vec_push(&soft->streams, NULL);
    if (result < 0 || soft->streams.items[index])
        return result;
    return pipeline_open(soft->pipeline, &format, lane->space, lane->tid,
                         &soft->streams.items[index]);
}

static int feed_ring(struct trace_stream *stream, const uint8_t *ring, uint64_t tail, uint64_t head)
{
    /* Only a target that wrote over its lane can cause this. */
    if (head - tail > PT_RING_SIZE)
        return pipeline_lose(stream);
    size_t start = tail % PT_RING_SIZE, first = MIN(head - tail, PT_RING_SIZE - start);
    return pipeline_feed(stream, ring + start, first)
               ?: pipeline_feed(stream, ring, head - tail - first);
}

/* What a trace unit does with its last outcomes when it is turned off. */
static int feed_outcomes(struct trace_stream *stream, uint64_t bits)
{
    uint8_t packets[PT_PACKED_OUTCOMES_SIZE];
    return pipeline_feed(stream, packets, pt_pack_outcomes(packets, bits) - packets);
}

static int feed_lane(struct soft_pt *soft, uint32_t index, const struct lane *state, bool ends)
{
    const struct lane_owner *lane = &soft->config.channel->lanes.items[index];
    int result = open_stream(soft, index);
    if (result < 0)
        return result;
    struct trace_stream *stream = soft->streams.items[index];
    /* Killed while it moved its bits into the ring: they are still where they were. */
    uint64_t head = state->head_before && state->bits != 1 ? state->head_before - 1 : state->head;
    result = feed_ring(stream, lane->memory->data, state->tail, head);
    if (!ends)
        return result;
    soft->untraced += state->untraced != 0;
    soft->streams.items[index] = NULL;
    result = result ?: feed_outcomes(stream, state->bits);
    int closed = pipeline_close(stream);
    return result ?: closed;
}

static int drain(struct source *source, uint32_t index, bool ends)
{
    struct soft_pt *soft = (struct soft_pt *)source;
    const struct lane_owner *lane = &soft->config.channel->lanes.items[index];
    struct lane state = *lane->memory;
    bool is_open = index < soft->streams.count && soft->streams.items[index];
    int result = 0;
    if (soft->in_run && lane->space && (is_open || state.head || state.untraced))
        result = feed_lane(soft, index, &state, ends);
    if (ends)
        *lane->memory = (struct lane){.bits = 1};
    else
        lane->memory->tail = state.head;
    return result;
}

static int drain_all(struct source *source)
{
    const struct channel *channel = ((struct soft_pt *)source)->config.channel;
    int result = 0;
    for (uint32_t i = 0; result == 0 && i < channel->lanes.count; i++)
        if (channel->lanes.items[i].tid)
            result = drain(source, i, true);
    return result;
}

static int begin(struct source *source, UNUSED pid_t pid, UNUSED const struct space *space)
{
    ((struct soft_pt *)source)->in_run = true;
    return 0;
}

static int end(struct source *source, struct source_output *output)
{
    struct soft_pt *soft = (struct soft_pt *)source;
    int result =
        drain_all(source)
            ?: pipeline_collect(soft->pipeline, output->map, output->edges, &output->losses);
    output->losses.missing_code += soft->untraced;
    soft->untraced = 0;
    soft->in_run = false;
    return result;
}

static int last_branches(struct source *source, pid_t tid, struct edge *edges, size_t limit)
{
    return pipeline_last_edges(((struct soft_pt *)source)->pipeline, tid, edges, limit);
}

static int forget(struct source *source, const struct space *space)
{
    return pipeline_forget(((struct soft_pt *)source)->pipeline, space);
}

static int save_recording(struct source *source)
{
    return pipeline_save_recording(((struct soft_pt *)source)->pipeline);
}

const struct source_ops source_soft_pt_ops = {
    .kind = SOURCE_SOFT_PT,
    .translates = true,
    .check = soft_check,
    .create = create,
    .destroy = destroy,
    .begin = begin,
    .end = end,
    .last_branches = last_branches,
    .drain = drain,
    .discard = drain_all,
    .forget = forget,
    .save_recording = save_recording,
};
