/* The second pass over a perf.data file: gives the trace bytes to the decoder.
 *
 * A chunk is the bytes of one AUXTRACE record, as perf copied them. A piece is the range that one
 * AUX record describes, as the kernel wrote it. Their bounds differ, so chunks are cut at pieces.
 * - Where bytes are missing, the stream is closed: to join across a gap would invent edges.
 * - Bytes that no piece describes are still decoded, since AUX records can be lost.
 * - In snapshot mode, bytes that repeat the last chunk are skipped, so no edge counts twice. */
#include <inttypes.h>
#include <string.h>

#include "base/error.h"
#include "base/search.h"
#include "decoders/containers/perf/perf.h"
#include "decoders/etm/packet.h"

enum {
    MAX_PADDING = 7,
    OVERLAP_SAMPLE_SIZE = 512,
    LABEL_SIZE = 1024,
};

struct buffer_state {
    struct perf_buffer *buffer;
    uint64_t end;          /* the offset after the last chunk */
    struct file_view tail; /* the last bytes of that chunk, in snapshot mode */
    bool has_begun;
};

struct feeder {
    struct perf *perf;
    struct pipeline *pipeline;
    struct buffer_state *states;
    struct perf_inflater inflater;
    uint64_t done, total;
};

static void report(const struct feeder *feeder, const struct perf_buffer *buffer,
                   const struct perf_chunk *chunk, uint64_t offset, uint64_t size)
{
    const struct container_options *options = &feeder->perf->container.options;
    if (!options->on_piece)
        return;
    char label[LABEL_SIZE];
    bool by_cpu = chunk->cpu != PERF_NONE;
    size_t length =
        snprintf(label, sizeof(label), "%s=%u offset=%" PRIu64 " bytes=%" PRIu64,
                 by_cpu ? "cpu" : "tid", by_cpu ? chunk->cpu : chunk->tid, offset, size);
    if (feeder->perf->protocol->describe)
        feeder->perf->protocol->describe(buffer, label + length, sizeof(label) - length);
    options->on_piece(options->piece_context, label);
}

/* The buffer's first piece that ends after `offset`, or NULL. */
static struct perf_piece *find_piece(const struct perf *perf, uint32_t buffer, uint64_t offset)
{
    size_t low = vec_partition(&perf->pieces, piece,
                               piece->buffer < buffer ||
                                   (piece->buffer == buffer && piece->offsets.end <= offset));
    struct perf_piece *found = low < perf->pieces.count ? &perf->pieces.items[low] : NULL;
    return found && found->buffer == buffer && found->offsets.end > offset ? found : NULL;
}

/* Stands in for an AUX record that is lost, or that snapshot mode never writes. */
static struct perf_piece make_up_piece(const struct perf *perf, const struct perf_chunk *chunk)
{
    uint32_t pid = perf_tasks_pid_of(&perf->tasks, chunk->tid, chunk->tid);
    return (struct perf_piece){
        .offsets = {0, UINT64_MAX},
        .moment = chunk->moment,
        .pid = perf_tasks_pid_on(&perf->tasks, chunk->cpu, chunk->moment, pid),
        .cpu = chunk->cpu,
        .is_raw = perf->is_raw,
    };
}

static int break_stream(const struct feeder *feeder, struct perf_buffer *buffer, bool is_loss)
{
    if (is_loss)
        pipeline_count_truncation(feeder->pipeline);
    return feeder->perf->protocol->close(buffer);
}

static int feed_slices(struct feeder *feeder, struct perf_buffer *buffer, struct file_view bytes)
{
    const struct container *container = &feeder->perf->container;
    const struct file_view *file = &feeder->perf->file.view;
    bool is_in_file = !feeder->inflater.output.count;
    int result = 0;
    for (size_t at = 0; at < bytes.size && result >= 0; at += CONTAINER_PIECE_SIZE) {
        struct file_view slice = buffer->part.bytes = perf_slice(bytes, at, CONTAINER_PIECE_SIZE);
        result = feeder->perf->protocol->feed(buffer);
        if (is_in_file) {
            container_release(file, slice.bytes - file->bytes, slice.size);
            feeder->done += slice.size;
            container_report_progress(container, feeder->done, feeder->total);
        }
    }
    return result;
}

static int feed_part(struct feeder *feeder, struct perf_buffer *buffer, struct file_view bytes,
                     uint64_t offset)
{
    const struct perf_piece *piece = buffer->part.piece;
    bool stands_alone = feeder->perf->protocol->pieces_stand_alone;
    int result =
        stands_alone && offset == piece->offsets.start ? break_stream(feeder, buffer, false) : 0;
    result = result ?: feed_slices(feeder, buffer, bytes);
    if (result == 0 && stands_alone)
        report(feeder, buffer, buffer->part.chunk, offset, bytes.size);
    if (result == 0 && offset + bytes.size == piece->offsets.end &&
        (stands_alone || piece->lost_trace))
        result = break_stream(feeder, buffer, piece->lost_trace);
    return result;
}

/* Whether bytes that no piece describes are only the Ignore packets with which TRBE's driver aligns
 * each start, and then at most `zeros` of perf's own. */
static bool is_padding(const struct perf *perf, struct file_view bytes, size_t zeros)
{
    size_t ignores = 0;
    while (perf->is_raw && ignores < bytes.size && bytes.bytes[ignores] == ETM_HEADER_IGNORE)
        ignores++;
    return bytes.size - ignores <= zeros;
}

/* Feeds the chunk's bytes from `at` on. */
static int feed_pieces(struct feeder *feeder, struct perf_buffer *buffer,
                       const struct perf_chunk *chunk, struct file_view bytes, size_t at)
{
    struct perf_piece made_up = make_up_piece(feeder->perf, chunk);
    int result = 0;
    for (bool after_piece = false; at < bytes.size && result == 0;) {
        uint64_t offset = chunk->offset + at;
        struct perf_piece *piece = find_piece(feeder->perf, chunk->buffer, offset);
        bool is_inside = piece && piece->offsets.start <= offset;
        uint64_t end = UINT64_MAX;
        if (piece)
            end = is_inside ? piece->offsets.end : piece->offsets.start;
        struct file_view part = perf_slice(bytes, at, end - offset);
        at += part.size;
        if (!is_inside &&
            is_padding(feeder->perf, part, after_piece && at == bytes.size ? MAX_PADDING : 0))
            continue;
        after_piece = is_inside;
        buffer->part = (struct perf_part){.chunk = chunk, .piece = is_inside ? piece : &made_up};
        if (is_inside)
            piece->seen = true;
        result = feed_part(feeder, buffer, part, offset);
    }
    buffer->part.piece = NULL;
    return result;
}

/* In snapshot mode a chunk may repeat the end of the one before, and its offset does not say so.
 * Gives the size of that part, or SIZE_MAX if the two do not meet. */
static size_t find_overlap(const struct perf *perf, struct buffer_state *state,
                           struct file_view bytes)
{
    struct file_view tail = state->tail;
    const uint8_t *found =
        tail.size && bytes.size ? memmem(bytes.bytes, bytes.size, tail.bytes, tail.size) : NULL;
    /* Zeros at the end may be perf's. If they are not, PT takes them for padding next time. */
    size_t end = bytes.size;
    while (perf->protocol->protocol == TRACE_PT && end && bytes.size - end < MAX_PADDING &&
           !bytes.bytes[end - 1])
        end--;
    size_t size = MIN(end, OVERLAP_SAMPLE_SIZE);
    state->tail = perf_slice(bytes, end - size, size);
    return found ? (size_t)(found - bytes.bytes) + tail.size : SIZE_MAX;
}

/* simpleperf compresses the trace too; perf does not. */
static int read_chunk(struct feeder *feeder, const struct perf_chunk *chunk,
                      struct file_view *bytes)
{
    const struct perf_file *file = &feeder->perf->file;
    *bytes = perf_slice(chunk->bytes, 0, chunk->bytes.size - chunk->padding);
    perf_inflater_restart(&feeder->inflater);
    if (!file->is_compressed || !perf_is_zstd(chunk->bytes))
        return 0;
    int result = perf_inflate(&feeder->inflater, perf_zstd_unpadded(chunk->bytes));
    *bytes = (struct file_view){feeder->inflater.output.items, feeder->inflater.output.count};
    feeder->done += chunk->bytes.size;
    if (result != -ERROR_INPUT)
        return result;
    perf_file_damage(file, chunk->file_offset, error_message());
    return container_note_damage(&feeder->perf->container);
}

static int feed_chunk(struct feeder *feeder, const struct perf_chunk *chunk)
{
    struct perf *perf = feeder->perf;
    struct buffer_state *state = &feeder->states[chunk->buffer];
    if (!state->buffer)
        state->buffer = calloc(1, perf->protocol->buffer_size);
    if (!state->buffer)
        return fail_memory();
    *state->buffer = (struct perf_buffer){perf, feeder->pipeline};
    struct file_view bytes;
    int result = read_chunk(feeder, chunk, &bytes);
    bool may_overlap = perf->is_snapshot && !feeder->inflater.output.count;
    size_t overlap = may_overlap ? find_overlap(perf, state, bytes) : SIZE_MAX;
    size_t repeated = chunk->offset == state->end ? 0 : overlap;
    if (result == 0 && repeated == SIZE_MAX)
        result = break_stream(feeder, state->buffer, state->has_begun);
    state->has_begun = true;
    state->end = chunk->offset + bytes.size;
    if (result == 0)
        result =
            feed_pieces(feeder, state->buffer, chunk, bytes, repeated == SIZE_MAX ? 0 : repeated);
    if (result == 0 && !perf->protocol->pieces_stand_alone)
        report(feeder, state->buffer, chunk, chunk->offset, chunk->bytes.size);
    return result;
}

static void count_absent_pieces(const struct feeder *feeder)
{
    uint64_t count = 0, size = 0;
    vec_each (piece, &feeder->perf->pieces) {
        if (piece->seen)
            continue;
        pipeline_count_truncation(feeder->pipeline);
        count++;
        size += piece->offsets.end - piece->offsets.start;
    }
    if (size)
        log_warning_once("%s: %" PRIu64 " AUX records announce %" PRIu64
                         " bytes of trace that are not in the file",
                         feeder->perf->path, count, size);
}

int perf_feed(struct perf *perf, struct pipeline *pipeline)
{
    struct feeder feeder = {perf, pipeline, calloc(perf->buffer_count + 1, sizeof(*feeder.states))};
    if (!feeder.states)
        return fail_memory();
    vec_each (chunk, &perf->chunks)
        feeder.total += chunk->bytes.size;
    int result = container_lend(pipeline, &perf->file.view);
    vec_each (chunk, &perf->chunks)
        result = result ?: feed_chunk(&feeder, chunk);
    for (size_t i = 0; i < perf->buffer_count; i++) {
        struct perf_buffer *buffer = feeder.states[i].buffer;
        int closed = buffer ? perf->protocol->close(buffer) : 0;
        result = result ?: closed;
        free(buffer);
    }
    if (result == 0)
        count_absent_pieces(&feeder);
    container_report_progress(&perf->container, feeder.total, feeder.total);
    perf_inflater_finish(&feeder.inflater);
    free(feeder.states);
    return result;
}
