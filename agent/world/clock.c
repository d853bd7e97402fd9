/* --clock fixed: every run starts at the same time of day.
 *
 * Time advances by a microsecond a reading, so that seeds taken from it repeat. It catches up with
 * the real time that the run has taken after any call that may sleep, and when it lags far behind.
 * The supervisor has made the vDSO's functions real system calls, so all readings come here. */
#include <linux/futex.h>
#include <sys/time.h>
#include <time.h>

#include "agent/world/world.h"

#define SECOND 1000000000ULL
#define RUN_START (1767225600 * SECOND) /* the first moment of 2026 */
#define TICK 1000ULL
#define LONGEST_LAG (SECOND / 20)

enum {
    YEAR = 365 * 24 * 3600
};

static uint64_t elapsed;
static bool has_slept;

static uint64_t real_time(void)
{
    struct timespec now = {0};
    sys(clock_gettime, CLOCK_REALTIME, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

void clock_begin_run(void)
{
    elapsed = 0;
    has_slept = false;
}

static uint64_t read_clock(void)
{
    uint64_t now = real_time();
    uint64_t real = now - MIN(agent.channel->run_time, now);
    uint64_t ticked = __atomic_add_fetch(&elapsed, TICK, __ATOMIC_RELAXED);
    if (real > ticked && (has_slept || real - ticked > LONGEST_LAG))
        elapsed = ticked = real;
    has_slept = false;
    return RUN_START + ticked;
}

static bool is_time_of_day(int clock)
{
    return clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE || clock == CLOCK_TAI;
}

/* The kernel has checked the pointers by writing the real time there. */
static long replace_reading(const struct syscall *call, long result)
{
    const uint64_t *arguments = call->arguments;
    uint64_t now = read_clock();
    time_t seconds = (time_t)(now / SECOND);
    if (call->number == SYS_clock_gettime)
        *(struct timespec *)arguments[1] = (struct timespec){seconds, (long)(now % SECOND)};
    else if (call->number == SYS_gettimeofday && arguments[0])
        *(struct timeval *)arguments[0] = (struct timeval){seconds, (long)(now % SECOND / 1000)};
    else if (call->number == SYS_time && arguments[0])
        *(time_t *)arguments[0] = seconds;
    return call->number == SYS_time ? seconds : result;
}

/* The argument that may hold a deadline as a time of day, or -1, and where the deadline lies. */
static int deadline_argument(const struct syscall *call, unsigned *position)
{
    *position = 0;
    switch (call->number) {
    case SYS_futex:
        return call->arguments[1] & FUTEX_CLOCK_REALTIME ? 3 : -1;
    case SYS_clock_nanosleep:
        return call->arguments[1] & TIMER_ABSTIME ? 2 : -1;
    case SYS_mq_timedsend:
    case SYS_mq_timedreceive:
        return 4;
    case SYS_timer_settime:
    case SYS_timerfd_settime:
        *position = 1;
        return call->arguments[1] & TIMER_ABSTIME ? 2 : -1;
    default:
        return -1;
    }
}

long clock_wait(UNUSED struct thread *thread, const struct syscall *original)
{
    struct syscall call = *original;
    struct timespec times[2] = {0};
    unsigned position;
    int index = deadline_argument(&call, &position);
    /* No monotonic clock has run for decades, which tells the two kinds apart. */
    if (agent.boot->fixed_clock && index >= 0 && call.arguments[index] &&
        machine_copy(times, (void *)call.arguments[index], (position + 1) * sizeof *times) &&
        (uint64_t)(times[position].tv_sec - (time_t)(RUN_START / SECOND) + YEAR) < 100ULL * YEAR &&
        (uint64_t)times[position].tv_nsec < SECOND) {
        uint64_t deadline = times[position].tv_sec * SECOND + times[position].tv_nsec;
        deadline += real_time() - (RUN_START + elapsed);
        times[position] = (struct timespec){(time_t)(deadline / SECOND), (long)(deadline % SECOND)};
        call.arguments[index] = (uint64_t)times;
    }
    return machine_syscall_interruptible(&call);
}

void clock_note_sleep(void)
{
    has_slept = true;
}

long clock_read(UNUSED struct thread *thread, const struct syscall *call)
{
    long result = machine_syscall_interruptible(call);
    if (!agent.boot->fixed_clock || sys_failed(result) ||
        (call->number == SYS_clock_gettime && !is_time_of_day((int)call->arguments[0])))
        return result;
    return replace_reading(call, result);
}
