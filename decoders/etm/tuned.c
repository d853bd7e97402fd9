/* The tuned decoder: finds sync points, and sends each packet down the fastest path that is right.
 */
#include "decoders/etm/etm.h"
#include "decoders/etm/runs.h"
#include "decoders/etm/speculation.h"

struct tuned {
    struct decoder decoder;
    struct etm_reader reader;
    struct etm_speculation speculation;
    struct etm_follower follower;
    bool has_trace_info;
};

static int tuned_flush(struct decoder *decoder)
{
    struct tuned *tuned = (struct tuned *)decoder;
    int result = etm_speculation_flush(&tuned->speculation, &tuned->follower);
    if (result != ETM_OUT_OF_STEP)
        return result;
    decoder->context.losses->damage++;
    tuned->has_trace_info = false;
    return etm_follower_stop(&tuned->follower);
}

static int wait_for_trace_info(struct tuned *tuned)
{
    tuned->has_trace_info = false;
    return tuned_flush(&tuned->decoder) ?: etm_follower_stop(&tuned->follower);
}

static int tuned_start(struct decoder *decoder)
{
    struct tuned *tuned = (struct tuned *)decoder;
    tuned->reader = (struct etm_reader){.config = etm_config_of(&decoder->context.format->etm)};
    tuned->follower.decoder = decoder;
    tuned->follower.config = &tuned->reader.config;
    etm_speculation_restart(&tuned->speculation, 0);
    return etm_format_check(&decoder->context.format->etm) ?: wait_for_trace_info(tuned);
}

static int take_packet(struct tuned *tuned, const struct etm_packet *packet)
{
    if (packet->kind == ETM_BAD)
        return ETM_OUT_OF_STEP;
    if (packet->kind == ETM_OVERFLOW || packet->kind == ETM_DISCARD) {
        /* The reader keeps its place, so as to count an Overflow that follows a Discard. */
        tuned->decoder.context.losses->overflows += packet->kind == ETM_OVERFLOW;
        return wait_for_trace_info(tuned);
    }
    int result = 0;
    if (!tuned->has_trace_info) {
        if (packet->kind != ETM_TRACE_INFO)
            return 0;
        tuned->has_trace_info = true;
        uint32_t unseen = MIN(packet->count, tuned->reader.config.max_speculation);
        result = etm_speculation_restart(&tuned->speculation, unseen);
    }
    return result ?: etm_speculation_take(&tuned->speculation, &tuned->follower, packet);
}

static bool can_take_runs(const struct tuned *tuned)
{
    return etm_runs_apply(&tuned->reader.config) && tuned->follower.state == ETM_STATE_AARCH64 &&
           !tuned->reader.held_size && !tuned->reader.owed_address && !tuned->reader.in_async &&
           !tuned->decoder.context.flow->observer;
}

static int tuned_feed(struct decoder *decoder, const uint8_t *bytes, size_t size)
{
    struct tuned *tuned = (struct tuned *)decoder;
    const uint8_t *at = bytes, *end = bytes + size;
    int result = 0;
    while (result == 0) {
        struct etm_packet packet;
        if (can_take_runs(tuned))
            result = etm_runs_take(&tuned->follower, &tuned->reader, &at, end);
        if (result < 0 || !etm_reader_next(&tuned->reader, &at, end, &packet))
            break;
        result = take_packet(tuned, &packet);
        if (result == ETM_OUT_OF_STEP) {
            decoder->context.losses->damage++;
            etm_reader_reset(&tuned->reader);
            result = wait_for_trace_info(tuned);
        }
    }
    return result;
}

static int tuned_end(struct decoder *decoder)
{
    return wait_for_trace_info((struct tuned *)decoder);
}

static void tuned_finish(struct decoder *decoder)
{
    struct tuned *tuned = (struct tuned *)decoder;
    etm_follower_finish(&tuned->follower);
    etm_speculation_finish(&tuned->speculation);
}

const struct decoder_ops etm_tuned_decoder = {
    .size = sizeof(struct tuned),
    .classify = etm_classify,
    .start = tuned_start,
    .feed = tuned_feed,
    .end = tuned_end,
    .flush = tuned_flush,
    .leave_space = tuned_flush,
    .finish = tuned_finish,
};
