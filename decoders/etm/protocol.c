#include "config.h"

#include "decoders/etm/etm.h"
#include "decoders/etm/packet.h"

enum count {
    COUNT_ASYNC,
    COUNT_ATOMS,
    COUNT_ATOMS_E,
    COUNT_ADDRESS,
    COUNT_EXCEPTION,
    COUNT_TRACE_ON,
    COUNT_OVERFLOW,
    COUNT_KINDS,
};

static const char *const count_names[COUNT_KINDS + 1] = {
    "async", "atoms", "atoms_e", "address", "exception", "trace_on", "overflow",
};

static void count_packet(const struct etm_packet *packet, uint64_t *counts)
{
    enum etm_packet_kind kind = packet->kind;
    counts[COUNT_ASYNC] += kind == ETM_ASYNC;
    counts[COUNT_ATOMS] += packet->atoms.count;
    counts[COUNT_ATOMS_E] += __builtin_popcount(packet->atoms.bits);
    counts[COUNT_ADDRESS] +=
        kind == ETM_ADDRESS || kind == ETM_EXCEPTION_ADDRESS || kind == ETM_EXCEPTION_AT_TARGET;
    counts[COUNT_EXCEPTION] += kind == ETM_EXCEPTION;
    counts[COUNT_TRACE_ON] += kind == ETM_TRACE_ON;
    counts[COUNT_OVERFLOW] += kind == ETM_OVERFLOW;
}

static void count_packets(void *state, const struct trace_format *format, const uint8_t *bytes,
                          size_t size, uint64_t *counts)
{
    struct etm_reader *reader = state;
    reader->config = etm_config_of(&format->etm);
    const uint8_t *end = bytes + size;
    for (struct etm_packet packet; etm_reader_next(reader, &bytes, end, &packet);)
        count_packet(&packet, counts);
}

static const struct packet_counter_ops counter = {
    .names = count_names,
    .size = sizeof(struct etm_reader),
    .feed = count_packets,
};

const struct protocol etm_protocol = {
    .name = "etm",
    .decoders[DECODER_TUNED] = &etm_tuned_decoder,
#if HAVE_OPENCSD
    .decoders[DECODER_REFERENCE] = &etm_reference_decoder,
#endif
    .reference_library = "OpenCSD",
    .counter = &counter,
};
