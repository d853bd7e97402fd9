/* The time and chance that all processes of a run share. Times are in nanoseconds. "Real" ones are
 * the kernel's time of day; "shown" ones are what the program gets. */
#pragma once

#include <time.h>

#include "base/util.h"

enum {
    TIMELINE_MARKS = 64,
    TIMELINE_STAMPS = 256,
    TIMELINE_GIVEN_STAMPS = 1024,
};

/* The end of a sleep, by which file times are placed before or after it. */
struct time_mark {
    uint64_t coarse; /* real, by the clock that the kernel stamps files with */
    uint64_t real, elapsed;
};

struct file_stamp {
    uint64_t real, shown;
};

struct timeline {
    /* The supervisor sets these. */
    uint64_t date;      /* shown at the program's start */
    uint64_t uptime;    /* the same, for the monotonic clocks */
    uint64_t launched;  /* real and coarse: when the program was started */
    uint64_t run_began; /* real */

    uint64_t elapsed;   /* shown, since the program's start */
    uint64_t origin;    /* real: where `elapsed` would be 0, had it kept the real pace */
    uint64_t timer_due; /* real: when the first timer expires; 0 if none was set */
    uint64_t real_seen; /* the last real time that was asked for, */
    uint64_t seen_at;   /* and machine_coarse_time() then */
    uint32_t is_live;   /* `elapsed` keeps the real pace */
    uint32_t mark_count, stamp_count, given_count;
    struct time_mark marks[TIMELINE_MARKS];
    struct file_stamp stamps[TIMELINE_STAMPS];    /* that the program has seen */
    uint64_t given_stamps[TIMELINE_GIVEN_STAMPS]; /* a ring of those that it has set itself */
};

/* What a clock shows at the program's start; 0 for one that does not follow the timeline. */
static inline uint64_t timeline_start_of(const struct timeline *line, int clock)
{
    switch (clock) {
    case CLOCK_REALTIME:
    case CLOCK_REALTIME_COARSE:
    case CLOCK_REALTIME_ALARM:
    case CLOCK_TAI:
        return line->date;
    case CLOCK_MONOTONIC:
    case CLOCK_MONOTONIC_COARSE:
    case CLOCK_MONOTONIC_RAW:
    case CLOCK_BOOTTIME:
    case CLOCK_BOOTTIME_ALARM:
        return line->uptime;
    default:
        return 0;
    }
}

/* What a process takes with it through exec. */
struct inheritance {
    uint64_t random;
    uint64_t cpu_time;  /* shown last */
    int64_t cpu_offset; /* the kernel's count less this is the process's own */
};

/* One step of SplitMix64, with other multipliers. Stored crashes may depend on its values. */
static inline uint64_t random_next(uint64_t *state)
{
    uint64_t value = *state += 0x9e3779b97f4a7c15ULL;
    value = (value ^ value >> 31) * 0xd6e8feb86659fd93ULL;
    value = (value ^ value >> 32) * 0xd6e8feb86659fd93ULL;
    return value ^ value >> 32;
}
