/* Calls that wait for a time at most. A deadline goes to the kernel in its own terms, and a wait
 * that times out moves the timeline on by just its length. */
#include <linux/futex.h>

#include "agent/world/time.h"

enum {
    NO_DEADLINE = INT32_MAX,    /* in place of a clock: the time is a length, */
    NO_TIMEOUT = INT32_MAX - 1, /* or the argument is no time at all */
};

static int clock_of_futex(int operation)
{
    switch (operation & FUTEX_CMD_MASK) {
    case FUTEX_WAIT:
        return NO_DEADLINE;
    case FUTEX_LOCK_PI:
        return CLOCK_REALTIME;
    case FUTEX_WAIT_BITSET:
    case FUTEX_WAIT_REQUEUE_PI:
    case FUTEX_LOCK_PI2:
        return operation & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    default:
        return NO_TIMEOUT;
    }
}

/* The clock on which the call's ARG_TIMEOUT is a deadline. */
static int clock_of_timeout(const struct syscall *call)
{
    const uint64_t *clock = syscall_argument(call, ARG_CLOCK);
    switch (call->number) {
    case SYS_futex:
        return clock_of_futex((int)call->arguments[1]);
    case SYS_clock_nanosleep:
        return call->arguments[1] & TIMER_ABSTIME ? (int)*clock : NO_DEADLINE;
    case SYS_mq_timedsend:
    case SYS_mq_timedreceive:
        return CLOCK_REALTIME;
    default:
        return clock ? (int)*clock : NO_DEADLINE;
    }
}

static uint64_t ends_after(uint64_t length)
{
    return length ? agent.channel->timeline.elapsed + MIN(length, LONGEST_TIME) : 0;
}

static uint64_t begin_timespec(struct thread *thread, struct syscall *call, uint64_t *argument,
                               struct timed_wait *wait)
{
    int clock = clock_of_timeout(call);
    struct timespec given;
    if (clock == NO_TIMEOUT || !machine_copy(&given, (void *)*argument, sizeof given) ||
        !time_is_valid(given))
        return 0;
    uint64_t length = time_from(given), now;
    if (clock != NO_DEADLINE) {
        if (!clock_shown(thread, clock, &now))
            return 0;
        length = time_after(length, now);
        wait->deadline = timespec_of(kernel_time(clock) + length);
        *argument = (uint64_t)&wait->deadline;
    }
    const uint64_t *named = syscall_argument(call, ARG_CLOCK);
    return named && cpu_time_is_clock((int)*named) ? 0 : ends_after(length);
}

static uint64_t begin_timeval(uint64_t address)
{
    struct timeval given;
    if (!machine_copy(&given, (void *)address, sizeof given))
        return 0;
    return ends_after(time_from((struct timespec){given.tv_sec, given.tv_usec * 1000}));
}

void wait_begin(struct thread *thread, struct syscall *call, struct timed_wait *wait)
{
    wait->until = 0;
    for (unsigned i = 0; i < SYSCALL_ARGUMENTS; i++) {
        uint64_t *argument = &call->arguments[i];
        uint8_t role = call->row->roles[i];
        if (role == ARG_TIMEOUT && *argument)
            wait->until = begin_timespec(thread, call, argument, wait);
        else if (role == ARG_TIMEOUT_US && *argument)
            wait->until = begin_timeval(*argument);
        else if (role == ARG_TIMEOUT_MS && (int)*argument > 0)
            wait->until = ends_after((int)*argument * MILLISECOND);
    }
}

static bool has_timed_out(const struct syscall *call, long result)
{
    if (call->row->traits & TRAIT_TIMES_OUT_WITH_0)
        return result == 0;
    return result == (call->row->traits & TRAIT_TIMES_OUT_WITH_EAGAIN ? -EAGAIN : -ETIMEDOUT);
}

void wait_end(const struct syscall *call, const struct timed_wait *wait, long result)
{
    if (!agent.boot->fixed_clock)
        return;
    if (wait->until && has_timed_out(call, result))
        timeline_sleep_until(wait->until);
    /* The kernel tells the program how much of a sleep was left. */
    else if (wait->until && result == -EINTR)
        timeline_go_live();
}
