/* Trace bytes in, edges out: the one door to the decoders, for live sources and for files.
 * A pipeline keeps its decoders' caches from run to run. One thread at a time may use it. */
#pragma once

#include "base/file.h"
#include "decoders/edges.h"

enum trace_protocol {
    TRACE_PT,
    TRACE_ETM, /* ETMv4 and ETE: the bytes of one trace ID, without frames */
};

enum {
    TRACE_PROTOCOL_COUNT = TRACE_ETM + 1
};

enum decoder_kind {
    DECODER_TUNED,
    DECODER_REFERENCE,
};

struct pt_format {
    uint16_t family; /* 0: the CPU is unknown */
    uint8_t model, stepping;
    bool no_return_compression; /* known to be off, which saves keeping a call stack */
};

struct etm_format {
    uint32_t trcconfigr, trctraceidr, trcidr0, trcidr1, trcidr2, trcidr8, trcdevarch;
};

/* What a decoder must know about the unit that wrote a stream. */
struct trace_format {
    enum trace_protocol protocol;
    struct pt_format pt;
    struct etm_format etm;
};

struct pipeline_options {
    enum decoder_kind decoder;
    /* Count an edge only if both ends are in placements in scope: the rule for programs that hwcov
     * runs. Otherwise every decision in the trace counts. */
    bool scoped;
    const struct numbering *numbering; /* borrowed; needed for a map or a recording */
    const char *record_folder;         /* if set, all that is fed is also saved there */
    bool count_packets;                /* for pipeline_packet_counts() */
    bool keep_tails;                   /* for pipeline_last_edges() */
    size_t cache_limit;                /* entries kept for one space, or 0 for the default */
    /* With more than 1, a large trace is decoded on that many. Decoding may then be put off until
     * the next collection, and until then no space may grow. Not with recording or tails. */
    size_t threads;
    size_t section_size; /* bytes that a thread takes at a time, or 0 for the default */
    /* Told where the flow went, each time that counts as missing code. May be NULL. */
    void (*on_missing_code)(void *context, const struct space *space, uint64_t address);
    void *context;
};

/* What was not decoded since the last collection. */
struct trace_losses {
    uint64_t overflows;    /* the trace unit dropped packets */
    uint64_t truncations;  /* pipeline_lose(): a buffer dropped bytes */
    uint64_t damage;       /* bytes that make no sense, or do not fit the code */
    uint64_t missing_code; /* the flow went where the space has no code */
};

static inline uint64_t trace_losses_total(const struct trace_losses *losses)
{
    return losses->overflows + losses->truncations + losses->damage + losses->missing_code;
}

static inline void trace_losses_add(struct trace_losses *sum, const struct trace_losses *losses)
{
    sum->overflows += losses->overflows;
    sum->truncations += losses->truncations;
    sum->damage += losses->damage;
    sum->missing_code += losses->missing_code;
}

struct pipeline;
/* The bytes of one thread, CPU or trace ID, in order. Several may be open at once. */
struct trace_stream;

int pipeline_create(const struct pipeline_options *options, struct pipeline **pipeline);
/* Also closes any open stream. */
void pipeline_destroy(struct pipeline *pipeline);

/* Decoding starts at the first sync point. `space` must live until it is forgotten or the pipeline
 * is destroyed, and may grow. Cheap enough for every run. `task` is a thread id, or 0. */
int pipeline_open(struct pipeline *pipeline, const struct trace_format *format,
                  const struct space *space, uint32_t task, struct trace_stream **stream);
/* Any split of the bytes gives the same result. Damage is counted, and is no error. */
int pipeline_feed(struct trace_stream *stream, const uint8_t *bytes, size_t size);
/* Until the next call, bytes of this mapped file stay readable after they are fed, so threads need
 * no copy. Their pages are dropped from memory once they are decoded. It may be empty. */
int pipeline_lend(struct pipeline *pipeline, struct file_view file);
/* Bytes are missing here: nothing is joined across, and decoding waits for a sync point. */
int pipeline_lose(struct trace_stream *stream);
/* The stream goes on in another space, as after exec, without waiting for a sync point. Call it
 * while tracing is off. */
int pipeline_switch(struct trace_stream *stream, const struct space *space);

enum trace_position {
    TRACE_AT_REST,     /* between packets, with tracing off; or the protocol does not tell */
    TRACE_UNDER_WAY,   /* in a packet, or with tracing on */
    TRACE_OUT_OF_SYNC, /* waiting for a sync point */
};

/* Where the bytes so far end. Only for a pipeline of one thread. */
enum trace_position pipeline_position(const struct trace_stream *stream);
int pipeline_close(struct trace_stream *stream);
/* Counts lost bytes that fall between streams. */
void pipeline_count_truncation(struct pipeline *pipeline);
/* Lets `space` be destroyed; no open stream may be in it. Its counts are kept for the next
 * collection, so its modules must live until then, or until a recording is saved. */
int pipeline_forget(struct pipeline *pipeline, const struct space *space);

/* Adds what was decoded since the last collection to `map` (modulo 256), `edges` and `losses`.
 * Each may be NULL. The cost follows the edges that ran, not the size of the caches. */
int pipeline_collect(struct pipeline *pipeline, uint8_t *map, struct edge_set *edges,
                     struct trace_losses *losses);
/* Completes the recording, with copies of the code, so that it decodes on another machine. */
int pipeline_save_recording(struct pipeline *pipeline);

enum {
    PACKET_KINDS_MAX = 32
};

struct packet_counts {
    const char *const *names; /* ends with NULL */
    uint64_t counts[PACKET_KINDS_MAX];
    uint64_t bytes, streams;
};

/* All that was fed in that protocol since the pipeline was created; NULL if there was nothing.
 * Only `bytes` and `streams` are counted without `count_packets`. */
const struct packet_counts *pipeline_packet_counts(const struct pipeline *pipeline,
                                                   enum trace_protocol protocol);

enum {
    PIPELINE_TAIL_SIZE = 64
};

/* Writes the last branches of thread `task`, up to `limit` and oldest first, and gives their
 * number. They are the decisions and returns that start in scope, wherever they go. Task 0 stands
 * for the stream that branched last. Needs `keep_tails`, which makes decoding several times slower.
 * Tails last until the first stream is opened after a collection, so call this once a run is over.
 */
int pipeline_last_edges(struct pipeline *pipeline, uint32_t task, struct edge *edges, size_t limit);
