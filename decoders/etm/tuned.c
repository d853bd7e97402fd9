/* The tuned decoder: finds sync points, and sends each packet down the fastest path that is right.
 * It knows A64 only, and hands a stream to the reference decoder once AArch32 code turns up. */
#include <string.h>

#include "base/error.h"
#include "decoders/etm/etm.h"
#include "decoders/etm/runs.h"
#include "decoders/etm/speculation.h"

struct tuned {
    struct decoder decoder;
    struct etm_reader reader;
    struct etm_follower follower;
    struct etm_speculation speculation;
    bool has_trace_info;
    bool handed_over;
    struct decoder *reference; /* made on first use */
};

static const struct decoder_ops *reference_ops(void)
{
    return etm_protocol.decoders[DECODER_REFERENCE];
}

/* The context is passed on each time, as a stream may change its space. */
static struct decoder *reference_of(const struct tuned *tuned)
{
    tuned->reference->context = tuned->decoder.context;
    return tuned->reference;
}

static void wait_for_sync(struct tuned *tuned)
{
    etm_reader_reset(&tuned->reader);
    etm_follower_init(&tuned->follower, &tuned->decoder, &tuned->reader.config);
    tuned->has_trace_info = false;
}

static int tuned_start(struct decoder *decoder)
{
    struct tuned *tuned = (struct tuned *)decoder;
    tuned->reader.config = etm_config_of(&decoder->context.format->etm);
    tuned->handed_over = false;
    wait_for_sync(tuned);
    return etm_format_check(&decoder->context.format->etm);
}

static uint8_t *put_address(uint8_t *at, enum etm_header header, uint64_t address)
{
    bool is_thumb = address & ETM_THUMB;
    uint64_t low = is_thumb ? (address & 0xff00) | (address >> 1 & 0x7f)
                            : (address >> 1 & 0x7f00) | (address >> 2 & 0x7f);
    uint64_t payload = (address & ~0xffffULL) | low;
    *at++ = header + is_thumb;
    return mempcpy(at, &payload, sizeof(payload));
}

/* Brings the reference decoder to where this one is, with a sync point made up for the purpose. */
static int replay_state(struct tuned *tuned)
{
    enum {
        HAS_SPECULATION = 1 << 2,
        AARCH32_CONTEXT = 0,
    };
    const uint64_t *history = tuned->reader.history;
    uint8_t bytes[2 * ETM_PACKET_MAX_SIZE] = {0}, *at = bytes + ETM_ASYNC_ZEROS;
    *at++ = ETM_HEADER_ASYNC_END;
    *at++ = ETM_HEADER_TRACE_INFO;
    *at++ = HAS_SPECULATION;
    at = etm_put_number(at, tuned->speculation.depth);
    at = put_address(at, ETM_HEADER_LONG_64, history[2]);
    at = put_address(at, ETM_HEADER_LONG_64, history[1]);
    at = put_address(at, ETM_HEADER_LONG_64_CONTEXT, history[0]);
    *at++ = AARCH32_CONTEXT;
    return reference_ops()->feed(tuned->reference, bytes, at - bytes);
}

static int hand_over(struct tuned *tuned)
{
    if (!reference_ops())
        return fail(ERROR_UNSUPPORTED, "the trace holds AArch32 code, which needs OpenCSD; build "
                                       "hwcov with -Dopencsd=enabled");
    if (!tuned->reference)
        tuned->reference = calloc(1, reference_ops()->size);
    if (!tuned->reference)
        return fail_memory();
    int result = reference_ops()->start(reference_of(tuned));
    if (result < 0)
        return result;
    tuned->handed_over = true;
    /* What is still uncommitted cannot be passed on. */
    tuned->decoder.context.losses->damage += tuned->speculation.depth != 0;
    return replay_state(tuned);
}

static int take_packet(struct tuned *tuned, const struct etm_packet *packet)
{
    if (packet->kind == ETM_BAD)
        return ETM_OUT_OF_STEP;
    if (packet->kind == ETM_OVERFLOW || packet->kind == ETM_DISCARD) {
        tuned->decoder.context.losses->overflows += packet->kind == ETM_OVERFLOW;
        /* The reader keeps its place, so as to count an Overflow that follows a Discard. */
        etm_follower_init(&tuned->follower, &tuned->decoder, &tuned->reader.config);
        tuned->has_trace_info = false;
        return 0;
    }
    if (!tuned->has_trace_info) {
        if (packet->kind != ETM_TRACE_INFO)
            return 0;
        tuned->has_trace_info = true;
        uint32_t unseen = MIN(packet->count, tuned->reader.config.max_speculation);
        int result = etm_speculation_restart(&tuned->speculation, unseen);
        if (result != 0)
            return result;
    }
    int result = etm_speculation_take(&tuned->speculation, &tuned->follower, packet);
    return result == 0 && packet->state == ETM_STATE_AARCH32 ? hand_over(tuned) : result;
}

static bool can_take_runs(const struct tuned *tuned)
{
    return etm_runs_apply(&tuned->reader.config) && tuned->follower.has_context &&
           !tuned->reader.held_size && !tuned->reader.owed_address &&
           !tuned->decoder.context.flow->observer;
}

static int tuned_feed(struct decoder *decoder, const uint8_t *bytes, size_t size)
{
    struct tuned *tuned = (struct tuned *)decoder;
    const uint8_t *at = bytes, *end = bytes + size;
    while (!tuned->handed_over) {
        struct etm_packet packet;
        int result =
            can_take_runs(tuned) ? etm_runs_take(&tuned->follower, &tuned->reader, &at, end) : 0;
        if (result < 0 || !etm_reader_next(&tuned->reader, &at, end, &packet))
            return result;
        result = take_packet(tuned, &packet);
        if (result < 0)
            return result;
        if (result == ETM_OUT_OF_STEP) {
            decoder->context.losses->damage++;
            wait_for_sync(tuned);
        }
    }
    return reference_ops()->feed(reference_of(tuned), at, end - at);
}

static int tuned_end(struct decoder *decoder)
{
    struct tuned *tuned = (struct tuned *)decoder;
    return tuned->handed_over ? reference_ops()->end(reference_of(tuned)) : 0;
}

static void tuned_finish(struct decoder *decoder)
{
    struct tuned *tuned = (struct tuned *)decoder;
    if (tuned->reference)
        reference_ops()->finish(tuned->reference);
    free(tuned->reference);
    etm_speculation_finish(&tuned->speculation);
}

const struct decoder_ops etm_tuned_decoder = {
    .size = sizeof(struct tuned),
    .classify = etm_classify,
    .start = tuned_start,
    .feed = tuned_feed,
    .end = tuned_end,
    .finish = tuned_finish,
};
