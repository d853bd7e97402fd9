/* A part of a stream between two sync points, and the pipeline of a thread that decodes such. */
#pragma once

#include "decoders/stream.h"

struct missing_visit {
    const struct space *space;
    uint64_t address;
};

struct section {
    struct trace_stream *stream;
    struct trace_format format;
    const struct space *space; /* at its start */
    const uint8_t *sync;       /* the sync point that ends where it starts */
    size_t sync_size, size;
    VEC(struct stream_action) actions; /* feeds and switches */
    bool is_whole;                     /* it ends with a sync point */
    void *state;                       /* of the stream's section_ops */
    /* Found by decoding it: */
    struct trace_losses losses;
    VEC(struct missing_visit) visits;
    enum {
        SECTION_UNJUDGED,
        SECTION_ACCEPTED,
        SECTION_REJECTED, /* it started from a wrong guess */
    } verdict;
};

/* Set `options`, and zero the rest. It must not move. */
struct section_decoder {
    const struct pipeline_options *options;
    struct pipeline *pipeline; /* or NULL */
    struct section *section;   /* being decoded */
    bool is_undoing;
    struct edge_set edges; /* counts wrap below 0 where it undid another thread's section */
};

/* With `undo`, the section's edges are counted negatively. */
int section_decode(struct section_decoder *decoder, struct section *section, bool undo);
/* Moves the pipeline's counts to `edges`. */
int section_decoder_collect(struct section_decoder *decoder);
void section_decoder_finish(struct section_decoder *decoder);
void section_finish(struct section *section);
