/* The calls that tell the time. The supervisor has made the vDSO's functions system calls, so that
 * all readings come here. */
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/timex.h>

#include "agent/world/time.h"

bool clock_shown(struct thread *thread, int clock, uint64_t *time)
{
    if (cpu_time_is_clock(clock))
        return cpu_time_shown(thread, clock, time);
    uint64_t start = timeline_start_of(&agent.channel->timeline, clock);
    if (!agent.boot->fixed_clock || !start)
        return false;
    *time = start + timeline_read();
    return true;
}

static long give(uint64_t address, const void *value, size_t size)
{
    return machine_copy((void *)address, value, size) ? 0 : -EFAULT;
}

long clock_get(struct thread *thread, const struct syscall *call)
{
    uint64_t now;
    if (!clock_shown(thread, (int)call->arguments[0], &now))
        return machine_syscall_interruptible(call);
    struct timespec value = timespec_of(now);
    return give(call->arguments[1], &value, sizeof value);
}

long clock_get_time_of_day(struct thread *thread, const struct syscall *call)
{
    uint64_t now;
    if (!call->arguments[0] || !clock_shown(thread, CLOCK_REALTIME, &now))
        return machine_syscall_interruptible(call);
    if (call->arguments[1] && sys(gettimeofday, 0, call->arguments[1]) < 0)
        return -EFAULT;
    struct timeval value = timeval_of(now);
    return give(call->arguments[0], &value, sizeof value);
}

long clock_get_seconds(struct thread *thread, const struct syscall *call)
{
    uint64_t now;
    if (!clock_shown(thread, CLOCK_REALTIME, &now))
        return machine_syscall_interruptible(call);
    time_t seconds = (time_t)(now / SECOND);
    if (call->arguments[0] && give(call->arguments[0], &seconds, sizeof seconds) < 0)
        return -EFAULT;
    return seconds;
}

long clock_get_adjustment(struct thread *thread, const struct syscall *call)
{
    bool names_clock = call->number == SYS_clock_adjtime;
    int clock = names_clock ? (int)call->arguments[0] : CLOCK_REALTIME;
    struct timex *state = (struct timex *)call->arguments[names_clock];
    long result = machine_syscall_interruptible(call);
    uint64_t now;
    if (result < 0 || !clock_shown(thread, clock, &now))
        return result;
    state->time = timeval_of(now);
    if (state->status & STA_NANO)
        state->time.tv_usec = (long)(now % SECOND);
    return result;
}

long clock_get_system_info(struct thread *thread, const struct syscall *call)
{
    long result = machine_syscall_interruptible(call);
    uint64_t now;
    if (result == 0 && clock_shown(thread, CLOCK_BOOTTIME, &now))
        ((struct sysinfo *)call->arguments[0])->uptime = (long)((now + SECOND - 1) / SECOND);
    return result;
}
