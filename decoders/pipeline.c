/* Streams come and go with every run, so two things outlive them. What a decoder has learnt about
 * the code is kept for each address space (flow_cache.c), and shared by its streams. A closed
 * stream goes to a spare list, as a decoder's state is too large to allocate for each run. */
#include "decoders/pipeline.h"

#include <string.h>

#include "base/error.h"
#include "decoders/backlog.h"
#include "decoders/flow_cache.h"
#include "decoders/recording/writer.h"
#include "decoders/tails.h"

enum {
    MAX_SPARE_STREAMS = 64
};

struct trace_stream {
    struct pipeline *pipeline;
    struct trace_format format;
    const struct protocol *protocol;
    const struct decoder_ops *ops;
    struct decoder *decoder;
    void *counter; /* or NULL */
    struct cached_flow *flow;
    struct recorded_stream *recorded; /* or NULL */
    uint32_t task;
};

typedef VEC(struct trace_stream *) stream_list;

struct pipeline {
    struct pipeline_options options;
    struct flow_cache cache;
    stream_list open, spare;
    struct trace_losses losses;
    struct packet_counts counts[TRACE_PROTOCOL_COUNT];
    struct recording_writer *writer; /* or NULL */
    struct tails tails;
    size_t current_tail;
    const struct space *current_space;
    bool was_collected;
    uint64_t fed;            /* bytes since the last collection */
    struct backlog *backlog; /* or NULL */
    struct file_view lent;
};

int pipeline_create(const struct pipeline_options *options, struct pipeline **pipeline)
{
    struct pipeline *created = calloc(1, sizeof *created);
    if (!created)
        return fail_memory();
    created->options = *options;
    created->cache.options = &created->options;
    int result = options->record_folder ? recording_writer_create(options, &created->writer) : 0;
    if (result < 0)
        pipeline_destroy(created);
    else
        *pipeline = created;
    return result;
}

static void destroy_stream(struct trace_stream *stream)
{
    if (stream->decoder && stream->ops->finish)
        stream->ops->finish(stream->decoder);
    free(stream->decoder);
    free(stream->counter);
    free(stream);
}

void pipeline_destroy(struct pipeline *pipeline)
{
    if (!pipeline)
        return;
    vec_each (stream, &pipeline->open)
        destroy_stream(*stream);
    vec_each (stream, &pipeline->spare)
        destroy_stream(*stream);
    vec_finish(&pipeline->open);
    vec_finish(&pipeline->spare);
    vec_finish(&pipeline->tails.list);
    backlog_destroy(pipeline->backlog);
    flow_cache_finish(&pipeline->cache);
    recording_writer_destroy(pipeline->writer);
    free(pipeline);
}

static int create_stream(struct pipeline *pipeline, const struct protocol *protocol,
                         struct trace_stream **stream)
{
    const struct decoder_ops *ops = protocol->decoders[pipeline->options.decoder];
    if (!ops)
        return fail(ERROR_UNSUPPORTED,
                    "this hwcov was built without %s; leave out --decoder reference",
                    protocol->reference_library);
    struct trace_stream *created = calloc(1, sizeof *created);
    if (!created)
        return fail_memory();
    *created = (struct trace_stream){.pipeline = pipeline, .protocol = protocol, .ops = ops};
    created->decoder = calloc(1, ops->size);
    if (pipeline->options.count_packets)
        created->counter = malloc(protocol->counter->size);
    if (!created->decoder || (pipeline->options.count_packets && !created->counter)) {
        destroy_stream(created);
        return fail_memory();
    }
    created->decoder->context = (struct decoder_context){
        .format = &created->format, .losses = &pipeline->losses, .options = &pipeline->options};
    *stream = created;
    return 0;
}

static int take_stream(struct pipeline *pipeline, enum trace_protocol kind,
                       struct trace_stream **stream)
{
    const struct protocol *protocol = protocol_get(kind);
    stream_list *spare = &pipeline->spare;
    for (size_t i = spare->count; i-- > 0;)
        if (spare->items[i]->protocol == protocol) {
            *stream = spare->items[i];
            spare->items[i] = spare->items[--spare->count];
            return 0;
        }
    return create_stream(pipeline, protocol, stream);
}

static void put_stream_back(struct trace_stream *stream)
{
    struct pipeline *pipeline = stream->pipeline;
    if (stream->flow)
        stream->flow->users--;
    stream->flow = NULL;
    if (pipeline->spare.count == MAX_SPARE_STREAMS || vec_push(&pipeline->spare, stream) < 0)
        destroy_stream(stream);
}

static void observe_branch(void *context, uint64_t from, uint64_t to, enum edge_kind kind)
{
    struct pipeline *pipeline = context;
    const struct space *space = pipeline->current_space;
    const struct placement *source = space_find(space, from);
    if (source && (source->in_scope || !pipeline->options.scoped))
        tails_add(&pipeline->tails, pipeline->current_tail,
                  &(struct edge){edge_end_at(space, from), edge_end_at(space, to), 1, kind});
}

static int enter_space(struct trace_stream *stream, const struct space *space)
{
    struct pipeline *pipeline = stream->pipeline;
    struct cached_flow *flow;
    int result =
        flow_cache_acquire(&pipeline->cache, &stream->format, space, stream->ops->classify, &flow);
    if (result < 0)
        return result;
    if (stream->flow)
        stream->flow->users--;
    stream->flow = flow;
    stream->decoder->context.flow = &flow->flow;
    flow->flow.observer = pipeline->options.keep_tails ? observe_branch : NULL;
    flow->flow.observer_context = pipeline;
    return 0;
}

static void reset_counter(struct trace_stream *stream)
{
    if (stream->counter)
        memset(stream->counter, 0, stream->protocol->counter->size);
}

int pipeline_open(struct pipeline *pipeline, const struct trace_format *format,
                  const struct space *space, uint32_t task, struct trace_stream **stream)
{
    struct trace_stream *opened;
    int result = vec_reserve(&pipeline->open, pipeline->open.count + 1)
                     ?: take_stream(pipeline, format->protocol, &opened);
    if (result != 0)
        return result;
    opened->format = *format;
    opened->task = task;
    reset_counter(opened);
    result = enter_space(opened, space) ?: opened->ops->start(opened->decoder);
    if (result == 0 && pipeline->writer)
        result = recording_open_stream(pipeline->writer, format, space, task, &opened->recorded);
    if (result < 0) {
        put_stream_back(opened);
        return result;
    }
    if (pipeline->was_collected)
        pipeline->tails.list.count = 0;
    pipeline->was_collected = false;
    pipeline->counts[format->protocol].names = opened->protocol->counter->names;
    pipeline->counts[format->protocol].streams++;
    *stream = pipeline->open.items[pipeline->open.count++] = opened;
    return 0;
}

static void release_flow(struct trace_stream *stream)
{
    if (stream->ops->release)
        stream->ops->release(stream->decoder);
}

/* Comes before anything that may decode. */
static int prepare(struct trace_stream *stream)
{
    struct pipeline *pipeline = stream->pipeline;
    if (pipeline->options.keep_tails) {
        int tail = tails_find(&pipeline->tails, stream->task);
        if (tail < 0)
            return tail;
        pipeline->current_tail = tail;
        pipeline->current_space = stream->flow->flow.space;
    }
    if (LIKELY(!flow_cache_is_stale(&pipeline->cache, stream->flow)))
        return 0;
    vec_each (other, &pipeline->open)
        if ((*other)->flow == stream->flow)
            release_flow(*other);
    return flow_cache_recycle(&pipeline->cache, stream->flow);
}

static int call_if_present(struct trace_stream *stream, int (*operation)(struct decoder *))
{
    if (!operation)
        return 0;
    return prepare(stream) ?: operation(stream->decoder);
}

static int decode_bytes(struct trace_stream *stream, const uint8_t *bytes, size_t size)
{
    int result = stream->recorded ? recording_add_bytes(stream->recorded, bytes, size) : 0;
    for (size_t done = 0; done < size && result == 0; done += FLOW_MAX_FEED)
        result = prepare(stream)
                     ?: stream->ops->feed(stream->decoder, bytes + done,
                                          MIN(size - done, (size_t)FLOW_MAX_FEED));
    return result;
}

static int lose_bytes(struct trace_stream *stream)
{
    /* A packet that is cut here is part of the same gap. */
    uint64_t truncations = stream->pipeline->losses.truncations + 1;
    int result = call_if_present(stream, stream->ops->end) ?: stream->ops->start(stream->decoder);
    stream->pipeline->losses.truncations = truncations;
    return result == 0 && stream->recorded ? recording_add_loss(stream->recorded) : result;
}

static int switch_space(struct trace_stream *stream, const struct space *space)
{
    if (space == stream->flow->flow.space)
        return 0;
    int result = call_if_present(stream, stream->ops->leave_space);
    if (result < 0)
        return result;
    release_flow(stream);
    result = enter_space(stream, space);
    return result == 0 && stream->recorded ? recording_add_switch(stream->recorded, space) : result;
}

enum trace_position pipeline_position(const struct trace_stream *stream)
{
    return stream->ops->position ? stream->ops->position(stream->decoder) : TRACE_AT_REST;
}

static int close_stream(struct trace_stream *stream)
{
    int result = call_if_present(stream, stream->ops->end);
    if (stream->recorded)
        result = recording_close_stream(stream->recorded) ?: result;
    stream->recorded = NULL;
    stream_list *open = &stream->pipeline->open;
    for (size_t i = open->count; i-- > 0;)
        if (open->items[i] == stream) {
            open->items[i] = open->items[--open->count];
            break;
        }
    put_stream_back(stream);
    return result;
}

int stream_perform(struct trace_stream *stream, const struct stream_action *action)
{
    switch (action->kind) {
    case STREAM_FEED:
        return decode_bytes(stream, action->bytes, action->size);
    case STREAM_LOSE:
        return lose_bytes(stream);
    case STREAM_SWITCH:
        return switch_space(stream, action->space);
    default:
        return close_stream(stream);
    }
}

struct decoder *stream_decoder(const struct trace_stream *stream)
{
    return stream->decoder;
}

const struct section_ops *stream_section_ops(const struct trace_stream *stream)
{
    return stream->ops->sections;
}

/* Once this holds for a stream, it does until the next collection. */
static bool is_shared_out(const struct trace_stream *stream)
{
    const struct pipeline *pipeline = stream->pipeline;
    const struct pipeline_options *options = &pipeline->options;
    return options->threads > 1 && stream->ops->sections && !pipeline->writer &&
           !options->keep_tails && pipeline->fed > backlog_threshold(options);
}

static int act(struct trace_stream *stream, const struct stream_action *action)
{
    struct pipeline *pipeline = stream->pipeline;
    if (!is_shared_out(stream))
        return stream_perform(stream, action);
    int result = pipeline->backlog ? 0 : backlog_create(&pipeline->options, &pipeline->backlog);
    return result ?: backlog_add(pipeline->backlog, stream, action);
}

static int catch_up(struct pipeline *pipeline)
{
    return pipeline->backlog ? backlog_drain(pipeline->backlog, &pipeline->cache.spilled) : 0;
}

int pipeline_feed(struct trace_stream *stream, const uint8_t *bytes, size_t size)
{
    struct packet_counts *counts = &stream->pipeline->counts[stream->format.protocol];
    counts->bytes += size;
    stream->pipeline->fed += size;
    if (stream->counter && size)
        stream->protocol->counter->feed(stream->counter, &stream->format, bytes, size,
                                        counts->counts);
    const struct file_view *lent = &stream->pipeline->lent;
    bool is_lent = (uintptr_t)bytes - (uintptr_t)lent->bytes < lent->size;
    return act(stream, &(struct stream_action){STREAM_FEED, bytes, size, .is_lent = is_lent});
}

int pipeline_lend(struct pipeline *pipeline, struct file_view file)
{
    bool may_hold_bytes = pipeline->lent.size && pipeline->backlog;
    pipeline->lent = file;
    return may_hold_bytes ? backlog_run(pipeline->backlog) : 0;
}

int pipeline_lose(struct trace_stream *stream)
{
    reset_counter(stream);
    return act(stream, &(struct stream_action){STREAM_LOSE});
}

int pipeline_switch(struct trace_stream *stream, const struct space *space)
{
    return act(stream, &(struct stream_action){STREAM_SWITCH, .space = space});
}

int pipeline_close(struct trace_stream *stream)
{
    return act(stream, &(struct stream_action){STREAM_CLOSE});
}

void pipeline_count_truncation(struct pipeline *pipeline)
{
    pipeline->losses.truncations++;
}

int pipeline_forget(struct pipeline *pipeline, const struct space *space)
{
    int result = catch_up(pipeline);
    if (result == 0 && pipeline->backlog)
        result = backlog_forget(pipeline->backlog, space);
    result = result ?: flow_cache_forget(&pipeline->cache, space);
    return result == 0 && pipeline->writer ? recording_save_space(pipeline->writer, space) : result;
}

int pipeline_collect(struct pipeline *pipeline, uint8_t *map, struct edge_set *edges,
                     struct trace_losses *losses)
{
    if (map && !pipeline->options.numbering)
        return fail(ERROR_USAGE, "a map needs a numbering");
    int result = catch_up(pipeline);
    pipeline->fed = 0;
    vec_each (stream, &pipeline->open)
        result = call_if_present(*stream, (*stream)->ops->flush) ?: result;
    result = flow_cache_collect(&pipeline->cache, map, edges) ?: result;
    if (losses)
        trace_losses_add(losses, &pipeline->losses);
    pipeline->losses = (struct trace_losses){0};
    pipeline->was_collected = true;
    return result;
}

int pipeline_save_recording(struct pipeline *pipeline)
{
    return pipeline->writer ? recording_save(pipeline->writer) : 0;
}

const struct packet_counts *pipeline_packet_counts(const struct pipeline *pipeline,
                                                   enum trace_protocol protocol)
{
    return pipeline->counts[protocol].streams ? &pipeline->counts[protocol] : NULL;
}

int pipeline_last_edges(struct pipeline *pipeline, uint32_t task, struct edge *edges, size_t limit)
{
    return (int)tails_read(&pipeline->tails, task, edges, limit);
}
