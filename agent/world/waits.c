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

static enum wait_limit read_timespec(struct thread *thread, const struct syscall *call,
                                     uint64_t address, uint64_t *length, int *clock)
{
    struct timespec given;
    int named = clock_of_timeout(call);
    if (named == NO_TIMEOUT)
        return LIMIT_NONE;
    if (!machine_copy(&given, (void *)address, sizeof given) || !time_is_valid(given))
        return LIMIT_UNKNOWN;
    *length = time_from(given);
    if (named != NO_DEADLINE) {
        uint64_t now;
        if (clock_shown(thread, named, &now))
            *clock = named;
        else if (!(now = kernel_time(named)))
            return LIMIT_UNKNOWN;
        *length = time_after(*length, now);
    }
    const uint64_t *argument = syscall_argument(call, ARG_CLOCK);
    return argument && cpu_time_is_clock((int)*argument) ? LIMIT_UNKNOWN : LIMIT_GIVEN;
}

static enum wait_limit read_timeval(uint64_t address, uint64_t *length)
{
    struct timeval given;
    if (!machine_copy(&given, (void *)address, sizeof given) || given.tv_sec < 0 ||
        given.tv_usec < 0)
        return LIMIT_UNKNOWN;
    *length = time_from_timeval(given);
    return LIMIT_GIVEN;
}

/* Sets `*clock` if the limit is a deadline on a clock that the agent shows. */
static enum wait_limit read_limit(struct thread *thread, const struct syscall *call,
                                  uint64_t *length, int *clock)
{
    for (unsigned i = 0; i < SYSCALL_ARGUMENTS; i++) {
        uint64_t argument = call->arguments[i];
        uint8_t role = call->row->roles[i];
        if (role == ARG_TIMEOUT && argument)
            return read_timespec(thread, call, argument, length, clock);
        if (role == ARG_TIMEOUT_US && argument)
            return read_timeval(argument, length);
        if (role == ARG_TIMEOUT_MS && (int)argument >= 0) {
            *length = (int)argument * MILLISECOND;
            return LIMIT_GIVEN;
        }
    }
    return LIMIT_NONE;
}

enum wait_limit wait_read_limit(struct thread *thread, const struct syscall *call, uint64_t *length)
{
    *length = 0;
    enum wait_limit limit = read_limit(thread, call, length, &(int){0});
    *length = MIN(*length, LONGEST_TIME);
    return limit;
}

void wait_begin(struct thread *thread, struct syscall *call, struct timed_wait *wait)
{
    uint64_t length = 0;
    int clock = NO_DEADLINE;
    bool is_timed = read_limit(thread, call, &length, &clock) == LIMIT_GIVEN && length;
    wait->until = is_timed ? agent.channel->timeline.elapsed + MIN(length, LONGEST_TIME) : 0;
    if (clock == NO_DEADLINE)
        return;
    wait->deadline = timespec_of(kernel_time(clock) + length);
    *(uint64_t *)syscall_argument(call, ARG_TIMEOUT) = (uint64_t)&wait->deadline;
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
