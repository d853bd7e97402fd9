#pragma once

#include <stdint.h>
#include <time.h>

/* In nanoseconds, as the functions below count. */
#define MILLISECOND 1000000ULL
#define SECOND (1000 * MILLISECOND)

static inline uint64_t clock_read(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND + now.tv_nsec;
}

/* Nanoseconds on a clock that never steps. */
static inline uint64_t clock_now(void)
{
    return clock_read(CLOCK_MONOTONIC);
}

/* Nanoseconds since 1970. */
static inline uint64_t clock_time_of_day(void)
{
    return clock_read(CLOCK_REALTIME);
}
