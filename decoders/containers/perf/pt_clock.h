/* The time in an Intel PT stream, from its TSC, TMA and MTC packets (Intel SDM, "Tracking Time").
 */
#pragma once

#include "base/util.h"

struct pt_clock_config {
    /* perf's time from the TSC, as in struct perf_event_mmap_page. */
    uint64_t time_shift, time_mult, time_zero;
    uint64_t tsc_per_ctc_numerator, tsc_per_ctc_denominator;
    unsigned mtc_shift;
};

/* A zeroed one does not know the time. It lags behind the true time, but is never ahead. */
struct pt_clock {
    uint64_t tsc;
    uint64_t tsc_at_tma;
    uint32_t ctc_at_tma;
    uint64_t ctc; /* of the last TMA or MTC, counting on from ctc_at_tma */
    bool has_tma;
};

/* `packet` is a whole one of any kind. `reference` is a TSC value from about that time. */
void pt_clock_take(struct pt_clock *clock, const struct pt_clock_config *config,
                   const uint8_t *packet, uint64_t reference);
uint64_t pt_clock_time(const struct pt_clock *clock, const struct pt_clock_config *config);
