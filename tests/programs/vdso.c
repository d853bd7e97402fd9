/* Calls that the vDSO serves. */
#include <sched.h>
#include <sys/time.h>
#include <time.h>

#include "tests/programs/program.h"

int main(void)
{
    struct timespec before, after;
    struct timeval day;
    CHECK(clock_gettime(CLOCK_MONOTONIC, &before) == 0);
    usleep(1000);
    CHECK(clock_gettime(CLOCK_MONOTONIC, &after) == 0);
    CHECK((after.tv_sec - before.tv_sec) * 1000000000 + after.tv_nsec - before.tv_nsec >= 1000000);
    CHECK(gettimeofday(&day, NULL) == 0 && labs(time(NULL) - day.tv_sec) < 1000);
    CHECK(clock_getres(CLOCK_REALTIME, &after) == 0 && sched_getcpu() >= 0);
    say("%d\n", work(7));
}
