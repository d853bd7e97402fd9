#include "decoders/containers/perf/pt_clock.h"

#include <string.h>

#include "arch/x86_64/pt_packets.h"

enum {
    TSC_SIZE = 7,
    TMA_CTC_BITS = 16,
    MTC_BITS = 8,
};

static void take_tsc(struct pt_clock *clock, const uint8_t *payload, uint64_t reference)
{
    const uint64_t period = 1ULL << (8 * TSC_SIZE);
    uint64_t tsc = 0;
    memcpy(&tsc, payload, TSC_SIZE);
    /* The top byte is the one that brings it nearest to the reference. */
    uint64_t top = reference > tsc ? ALIGN_DOWN(reference - tsc + period / 2, period) : 0;
    *clock = (struct pt_clock){.tsc = top + tsc};
}

static void take_tma(struct pt_clock *clock, const uint8_t *payload)
{
    unsigned fast_counter = payload[3] | (payload[4] & 1) << 8;
    clock->ctc = clock->ctc_at_tma = payload[0] | payload[1] << 8;
    clock->tsc_at_tma = clock->tsc - fast_counter;
    clock->has_tma = clock->tsc;
}

static void take_mtc(struct pt_clock *clock, const struct pt_clock_config *config, uint8_t payload)
{
    if (!clock->has_tma || !config->tsc_per_ctc_denominator)
        return;
    /* A TMA has only the low 16 bits of the counter, so no more are compared. */
    unsigned shift = config->mtc_shift, bits = MIN(MTC_BITS, TMA_CTC_BITS - shift);
    uint64_t periods = (payload - (clock->ctc >> shift)) & ((1U << bits) - 1);
    clock->ctc = ((clock->ctc >> shift) + periods) << shift;
    if (clock->ctc > clock->ctc_at_tma)
        clock->tsc = clock->tsc_at_tma + (clock->ctc - clock->ctc_at_tma) *
                                             config->tsc_per_ctc_numerator /
                                             config->tsc_per_ctc_denominator;
}

void pt_clock_take(struct pt_clock *clock, const struct pt_clock_config *config,
                   const uint8_t *packet, uint64_t reference)
{
    if (packet[0] == PT_OPCODE_TSC)
        take_tsc(clock, packet + 1, reference);
    else if (packet[0] == PT_OPCODE_MTC)
        take_mtc(clock, config, packet[1]);
    else if (packet[0] == (uint8_t)PT_OPCODE_TMA && packet[1] == PT_OPCODE_TMA >> 8)
        take_tma(clock, packet + 2);
}

uint64_t pt_clock_time(const struct pt_clock *clock, const struct pt_clock_config *config)
{
    unsigned __int128 scaled = (unsigned __int128)clock->tsc * config->time_mult;
    return config->time_zero + (uint64_t)(scaled >> config->time_shift % 64);
}
