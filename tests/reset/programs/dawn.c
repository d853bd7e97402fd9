/* A library that reads the clocks in its constructor, before hwcov's agent is there. */
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>

time_t dawn_seconds;
struct timespec dawn_monotonic;
uint64_t dawn_random;

__attribute__((constructor)) static void look(void)
{
    dawn_seconds = time(NULL);
    clock_gettime(CLOCK_MONOTONIC, &dawn_monotonic);
    if (getrandom(&dawn_random, sizeof dawn_random, 0) < 0)
        abort();
    if (!getenv("DAWN_WAITS"))
        return;
    struct timespec deadline = {dawn_seconds + 1, 0};
    clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &deadline, NULL);
    if (deadline.tv_sec != dawn_seconds + 1 || clock_gettime(CLOCK_REALTIME, &deadline) < 0 ||
        deadline.tv_sec <= dawn_seconds)
        abort();
}
