#include "decoders/etm/frames.h"

#include <string.h>

enum {
    BATCH_SIZE = 16 * KIB,
    FLAGS_BYTE = ETM_FRAME_SIZE - 1,
    /* As an even byte, this would select ID 0x7f, which is reserved so that syncs stand out. */
    SYNC_BYTE = 0xff,
    SYNC_END = 0x7f,
    SYNCS_IN_BARRIER = 4,
};

/* Bit 0 of each even byte, in half a frame. */
#define ID_BITS 0x0001000100010001ULL

/* Data of the current ID, gathered so that the sink sees long runs. */
struct batch {
    struct etm_frames *frames;
    const struct etm_frames_sink *sink;
    size_t size;
    uint8_t bytes[BATCH_SIZE + ETM_FRAME_SIZE];
};

static int flush(struct batch *batch)
{
    size_t size = batch->size;
    uint8_t id = batch->frames->trace_id;
    batch->size = 0;
    if (!size || !id || id >= ETM_ID_LIMIT)
        return 0;
    return batch->sink->data(batch->sink->context, id, batch->bytes, size);
}

static int select_id(struct batch *batch, uint8_t id)
{
    int result = id == batch->frames->trace_id ? 0 : flush(batch);
    batch->frames->trace_id = id;
    return result;
}

static int split_frame(struct batch *batch, const uint8_t *frame)
{
    for (unsigned at = 0; at < ETM_FRAME_SIZE; at += 2) {
        bool flag = frame[FLAGS_BYTE] >> (at / 2) & 1;
        bool has_odd = at + 1 < FLAGS_BYTE;
        if (frame[at] & 1) {
            /* The flag delays the change of ID until after the odd byte. */
            if (flag && has_odd) {
                batch->bytes[batch->size++] = frame[at + 1];
                has_odd = false;
            }
            int result = select_id(batch, frame[at] >> 1);
            if (result < 0)
                return result;
        } else {
            batch->bytes[batch->size++] = frame[at] | flag;
        }
        if (has_odd)
            batch->bytes[batch->size++] = frame[at + 1];
    }
    return 0;
}

/* Moves bit n of four flags to bit 16 n. */
static uint64_t spread_flags(uint64_t flags)
{
    return flags * 0x0000200040008001ULL & ID_BITS;
}

/* Takes the frames that hold only data, which is nearly all of them. Returns where it stopped. */
static const uint8_t *take_plain_frames(struct batch *batch, const uint8_t *at, const uint8_t *end)
{
    size_t size = batch->size;
    for (; end - at >= ETM_FRAME_SIZE && size < BATCH_SIZE; at += ETM_FRAME_SIZE) {
        uint64_t halves[2];
        memcpy(halves, at, sizeof(halves));
        if ((halves[0] | halves[1]) & ID_BITS)
            break;
        halves[0] |= spread_flags(at[FLAGS_BYTE] & 0xf);
        halves[1] |= spread_flags(at[FLAGS_BYTE] >> 4);
        memcpy(batch->bytes + size, &halves[0], sizeof(halves[0]));
        memcpy(batch->bytes + size + sizeof(halves[0]), &halves[1], sizeof(halves[1]));
        size += FLAGS_BYTE;
    }
    batch->size = size;
    return at;
}

static bool has_sync(const uint8_t *frame)
{
    bool found = false;
    for (unsigned at = 0; at < ETM_FRAME_SIZE; at += 2)
        found |= frame[at] == SYNC_BYTE;
    return found;
}

/* A frame sync is ff ff ff 7f, and starts a frame. A half-word sync is ff 7f, and means nothing. */
static int take_sync(struct batch *batch, uint8_t second_byte)
{
    struct etm_frames *frames = batch->frames;
    bool is_frame_sync = frames->half_sync && second_byte == SYNC_END;
    frames->half_sync = second_byte == SYNC_BYTE;
    frames->from_port |= !is_frame_sync && second_byte == SYNC_END;
    if (!is_frame_sync)
        return 0;
    frames->filled = 0;
    if (frames->from_port || ++frames->syncs < SYNCS_IN_BARRIER)
        return 0;
    frames->syncs = 0;
    return select_id(batch, 0) ?: batch->sink->barrier(batch->sink->context);
}

/* The slow way, for frames that are cut by the end of a feed or have syncs in them. */
static int take_byte(struct batch *batch, uint8_t byte)
{
    struct etm_frames *frames = batch->frames;
    frames->frame[frames->filled++] = byte;
    if (frames->filled % 2)
        return 0;
    if (frames->frame[frames->filled - 2] == SYNC_BYTE) {
        frames->filled -= 2;
        return take_sync(batch, byte);
    }
    frames->from_port |= frames->syncs;
    frames->syncs = 0;
    frames->half_sync = false;
    if (frames->filled < ETM_FRAME_SIZE)
        return 0;
    frames->filled = 0;
    return split_frame(batch, frames->frame);
}

int etm_frames_feed(struct etm_frames *frames, const uint8_t *bytes, size_t size,
                    const struct etm_frames_sink *sink)
{
    if (!size)
        return 0;
    struct batch batch; /* not zeroed: the buffer is large */
    batch.frames = frames;
    batch.sink = sink;
    batch.size = 0;
    const uint8_t *at = bytes, *end = bytes + size;
    int result = 0;
    while (at < end && result >= 0) {
        bool aligned = !frames->filled && !frames->syncs && !frames->half_sync;
        if (aligned)
            at = take_plain_frames(&batch, at, end);
        if (batch.size >= BATCH_SIZE) {
            result = flush(&batch);
        } else if (aligned && end - at >= ETM_FRAME_SIZE && !has_sync(at)) {
            result = split_frame(&batch, at);
            at += ETM_FRAME_SIZE;
        } else if (at < end) {
            result = take_byte(&batch, *at++);
        }
    }
    return result < 0 ? result : flush(&batch);
}
