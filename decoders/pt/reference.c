/* libipt's instruction-flow decoder. It wants a whole buffer that starts at a PSB, so bytes are
 * held back until the stream ends, a collection is due, or there are many. */
#include <string.h>

#include "base/error.h"
#include "decoders/pt/libipt.h"
#include "decoders/pt/packet.h"

#define BATCH_SIZE (4 * MIB)
#define MAX_PSB_DISTANCE (256 * MIB)

struct reference {
    struct decoder decoder;
    VEC(uint8_t) held;
    size_t next_batch; /* the size of `held` at which to decode */
    struct libipt_progress progress;
};

static size_t find_last_psb(const uint8_t *bytes, size_t size)
{
    /* The two bytes that follow tell whether the pattern goes on. */
    for (size_t end = size; end >= PT_MAX_LOOKAHEAD; end--) {
        const uint8_t *psb = bytes + end - PT_MAX_LOOKAHEAD;
        if (memcmp(psb, pt_psb, PT_PSB_SIZE) == 0 && memcmp(psb + PT_PSB_SIZE, pt_psb, 2) != 0)
            return psb - bytes;
    }
    return 0;
}

static int decode_and_drop(struct reference *reference, size_t size)
{
    if (!size)
        return 0;
    int result =
        libipt_decode(&reference->decoder, reference->held.items, size, &reference->progress);
    reference->progress.reported -= MIN(reference->progress.reported, reference->progress.results);
    reference->held.count -= size;
    memmove(reference->held.items, reference->held.items + size, reference->held.count);
    return result;
}

static int decode_whole_periods(struct reference *reference)
{
    int result =
        decode_and_drop(reference, find_last_psb(reference->held.items, reference->held.count));
    reference->next_batch = reference->held.count + MAX(reference->held.count, BATCH_SIZE);
    return result;
}

static int end(struct decoder *decoder)
{
    struct reference *reference = (struct reference *)decoder;
    int result = decode_and_drop(reference, reference->held.count);
    decoder->context.losses->truncations += reference->progress.ends_in_packet;
    return result;
}

static int feed(struct decoder *decoder, const uint8_t *bytes, size_t size)
{
    struct reference *reference = (struct reference *)decoder;
    if (vec_reserve(&reference->held, reference->held.count + size) < 0)
        return -ERROR_MEMORY;
    memcpy(reference->held.items + reference->held.count, bytes, size);
    reference->held.count += size;
    if (reference->held.count < reference->next_batch)
        return 0;
    int result = decode_whole_periods(reference);
    if (result < 0 || reference->held.count < MAX_PSB_DISTANCE)
        return result;
    decoder->context.losses->truncations++;
    reference->next_batch = BATCH_SIZE;
    return decode_and_drop(reference, reference->held.count);
}

/* The last period is decoded now and again later, when what it gave so far is passed over. */
static int flush(struct decoder *decoder)
{
    struct reference *reference = (struct reference *)decoder;
    return decode_whole_periods(reference)
               ?: libipt_decode(decoder, reference->held.items, reference->held.count,
                                &reference->progress);
}

/* What is held is decoded now, and gives way to packets that leave libipt in the same state. */
static int leave_space(struct decoder *decoder)
{
    struct reference *reference = (struct reference *)decoder;
    uint8_t summary[LIBIPT_SUMMARY_SIZE];
    int size = libipt_summarize(reference->held.items, reference->held.count, summary);
    if (size <= 0)
        return size;
    return decode_and_drop(reference, reference->held.count) ?: feed(decoder, summary, size);
}

static enum trace_position position(const struct decoder *decoder)
{
    const struct reference *reference = (const struct reference *)decoder;
    const uint8_t *bytes = reference->held.items;
    size_t size = reference->held.count, at = find_last_psb(bytes, size);
    struct pt_parser parser = {0};
    struct pt_parsed packet;
    bool is_on = false, in_psb = false;
    for (size_t length; at < size && (length = pt_parse(&parser, bytes + at, size - at, &packet));
         at += length) {
        in_psb = packet.kind == PT_PSB || (in_psb && packet.kind != PT_PSBEND);
        is_on |= packet.kind == PT_TIP_PGE || packet.kind == PT_FUP;
        is_on &= packet.kind != PT_TIP_PGD && packet.kind != PT_OVF;
    }
    if (!parser.in_sync)
        return TRACE_OUT_OF_SYNC;
    return is_on || in_psb || at < size ? TRACE_UNDER_WAY : TRACE_AT_REST;
}

static int start(struct decoder *decoder)
{
    struct reference *reference = (struct reference *)decoder;
    reference->held.count = 0;
    reference->next_batch = BATCH_SIZE;
    reference->progress = (struct libipt_progress){0};
    return 0;
}

static void finish(struct decoder *decoder)
{
    vec_finish(&((struct reference *)decoder)->held);
}

const struct decoder_ops pt_reference_decoder = {
    .size = sizeof(struct reference),
    .start = start,
    .feed = feed,
    .end = end,
    .flush = flush,
    .leave_space = leave_space,
    .position = position,
    .finish = finish,
};
