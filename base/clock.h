#pragma once

#include <stdint.h>
#include <time.h>

/* In nanoseconds, as the functions below count. */
#define MILLISECOND 1000000ULL
#define SECOND (1000 * MILLISECOND)

/* Nanoseconds on a clock that never steps. */
static inline uint64_t clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Nanoseconds since 1970. */
static inline uint64_t clock_time_of_day(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}
