/* What a decoder implements. One decoder reads one stream at a time; all that is worth keeping
 * from stream to stream is in the flow. */
#pragma once

#include "decoders/flow.h"
#include "decoders/pipeline.h"

/* All borrowed until the stream ends. */
struct decoder_context {
    const struct trace_format *format;
    struct flow *flow;           /* flow->tally.scoped tells which rule applies */
    struct trace_losses *losses; /* to add to; the pipeline counts pipeline_lose() */
    const struct pipeline_options *options;
};

/* The first member of each decoder's own state. */
struct decoder {
    struct decoder_context context; /* set by the pipeline before `start` */
};

/* In a run, code that the space lacks (the agent, generated code) is out of scope. With no return
 * stack, which hwcov never turns on, an ETM gives the address that it leaves for. */
static inline bool decoder_needs_all_code(const struct decoder *decoder)
{
    return !decoder->context.options->scoped;
}

/* Counts a visit to an address without code. */
static inline void decoder_report_missing_code(const struct decoder *decoder, uint64_t address)
{
    const struct decoder_context *context = &decoder->context;
    context->losses->missing_code++;
    if (context->options->on_missing_code)
        context->options->on_missing_code(context->options->context, context->flow->space, address);
}

/* For decoding a stream in sections, on several threads (backlog.c). A section runs from the end of
 * one sync point to the end of a later one, and has a state of `state_size` bytes. */
struct section_ops {
    size_t state_size;
    /* The offsets of the first sync point that lies whole in the bytes. */
    bool (*find_sync)(const uint8_t *bytes, size_t size, struct range *found);
    /* Notes what the section will take from the stream's own decoder, which is still far behind. */
    void (*guess)(const struct decoder *decoder, void *state);
    /* For the decoder of the section, which has just started, and is fed between the two. */
    int (*begin)(struct decoder *decoder, const uint8_t *sync, size_t size, void *state);
    void (*end)(struct decoder *decoder, void *state);
    /* The stream's own decoder is at the section's start. If it would do with the section just what
     * the other did, it takes the state at the end, and this gives true. */
    bool (*skip)(struct decoder *decoder, const void *state);
};

struct decoder_ops {
    size_t size;               /* of the state, which is zeroed once and then used again */
    block_classifier classify; /* for flow->blocks, or NULL */
    /* A stream begins, or goes on after lost bytes: forget everything, and wait for a sync point.
     * Called on every run, so it should be cheap. */
    int (*start)(struct decoder *decoder);
    /* Any split gives the same result. Damage is counted, and is no error. */
    int (*feed)(struct decoder *decoder, const uint8_t *bytes, size_t size);
    /* No more bytes follow: decodes whatever was held back. May be NULL. */
    int (*end)(struct decoder *decoder);
    /* A collection is due while the stream is open: counts what was held back. May be NULL. */
    int (*flush)(struct decoder *decoder);
    /* The flow is about to be emptied while the stream is open. A decoder that has this may keep
     * block ids between feeds until it is called. May be NULL. */
    void (*release)(struct decoder *decoder);
    /* The stream is about to go on with another space's flow, without a sync point: decodes what
     * was held back. `release` is called too. May be NULL. */
    int (*leave_space)(struct decoder *decoder);
    /* As pipeline_position(). May be NULL. */
    enum trace_position (*position)(const struct decoder *decoder);
    /* Frees what the state points to. May be NULL. */
    void (*finish)(struct decoder *decoder);
    const struct section_ops *sections; /* or NULL */
};

/* Counts packets for --stats, apart from decoding so that it costs nothing otherwise. */
struct packet_counter_ops {
    const char *const *names; /* of the counts, at most PACKET_KINDS_MAX, then NULL */
    size_t size;              /* of the state, which is zeroed at each start and after a loss */
    /* Adds to counts[i] for names[i], from the first sync point. Any split gives the same. */
    void (*feed)(void *state, const struct trace_format *format, const uint8_t *bytes, size_t size,
                 uint64_t *counts);
};

struct protocol {
    const char *name;                      /* "pt" or "etm", as in recordings */
    const struct decoder_ops *decoders[2]; /* by enum decoder_kind; NULL if not in this build */
    const char *reference_library;         /* its name, for the message if it is absent */
    const struct packet_counter_ops *counter;
};

/* The table is in protocols.c. */
const struct protocol *protocol_get(enum trace_protocol protocol);
