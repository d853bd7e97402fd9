/* Any bytes as CoreSight formatter frames, of which the first chooses the size of the feeds. The
 * result must not depend on that size. */
#include "decoders/etm/frames.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void mix(uint64_t *checksum, unsigned value)
{
    *checksum = (*checksum + value + 1) * 0x9e3779b97f4a7c15;
}

static int take_data(void *checksum, uint8_t trace_id, const uint8_t *bytes, size_t size)
{
    if (!trace_id || trace_id >= ETM_ID_LIMIT)
        abort();
    for (size_t i = 0; i < size; i++)
        mix(checksum, trace_id << 8 | bytes[i]);
    return 0;
}

static int take_barrier(void *checksum)
{
    mix(checksum, 0);
    return 0;
}

static uint64_t split(const uint8_t *bytes, size_t size, size_t piece)
{
    uint64_t checksum = 0;
    struct etm_frames frames = {0};
    struct etm_frames_sink sink = {take_data, take_barrier, &checksum};
    for (size_t at = 0; at < size; at += piece)
        etm_frames_feed(&frames, bytes + at, MIN(piece, size - at), &sink);
    return checksum;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (size && split(bytes + 1, size - 1, size) != split(bytes + 1, size - 1, bytes[0] + 1))
        abort();
    return 0;
}
