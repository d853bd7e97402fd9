#pragma once

#include <sys/time.h>
#include <time.h>

#include "base/util.h"

/* In nanoseconds, as the functions below count. */
#define MICROSECOND 1000ULL
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
/* A century: sums of a few such times do not overflow. */
#define LONGEST_TIME (100ULL * 365 * 24 * 3600 * SECOND)

static inline uint64_t time_from(struct timespec time)
{
    return MIN((uint64_t)time.tv_sec, 2 * LONGEST_TIME / SECOND) * SECOND + time.tv_nsec;
}

static inline uint64_t time_from_timeval(struct timeval time)
{
    return time_from((struct timespec){time.tv_sec, time.tv_usec * 1000});
}

static inline bool time_is_valid(struct timespec time)
{
    return time.tv_sec >= 0 && (uint64_t)time.tv_nsec < SECOND;
}

static inline struct timespec timespec_of(uint64_t time)
{
    return (struct timespec){(time_t)(time / SECOND), (long)(time % SECOND)};
}

static inline struct timeval timeval_of(uint64_t time)
{
    return (struct timeval){(time_t)(time / SECOND), (long)(time % SECOND / MICROSECOND)};
}

/* `a - b`, or 0 if `b` is later. */
static inline uint64_t time_after(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

/* Moves a time that threads share on to `least`. Gives its value. */
static inline uint64_t time_raise(uint64_t *time, uint64_t least)
{
    uint64_t old = __atomic_load_n(time, __ATOMIC_RELAXED);
    while (old < least && !__atomic_compare_exchange_n(time, &old, least, false, __ATOMIC_RELAXED,
                                                       __ATOMIC_RELAXED))
        continue;
    return MAX(old, least);
}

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
