/* Timers run in the kernel, on real time. The clocks are told of each, so that they are not behind
 * when it expires. */
#include <sys/socket.h>
#include <sys/time.h>

#include "agent/world/time.h"

enum {
    CPU_TIMER_CAPACITY = 32
};

/* The newest POSIX timers that count CPU time. */
static struct {
    int id, clock; /* CLOCK_REALTIME for an empty slot */
} cpu_timers[CPU_TIMER_CAPACITY];
static unsigned cpu_timer_count;

static void expect(uint64_t length)
{
    if (length && agent.boot->fixed_clock)
        timeline_expect(length);
}

static uint64_t read_timeval(uint64_t address)
{
    struct timeval given = {0};
    machine_copy(&given, (void *)address, sizeof given);
    return time_from_timeval(given);
}

long timers_alarm(UNUSED struct thread *thread, const struct syscall *call)
{
    expect((unsigned)call->arguments[0] * SECOND);
    return machine_syscall_interruptible(call);
}

long timers_set_interval(UNUSED struct thread *thread, const struct syscall *call)
{
    uint64_t length = read_timeval(call->arguments[1] + offsetof(struct itimerval, it_value));
    if ((int)call->arguments[0] == ITIMER_REAL)
        expect(length);
    else if (length)
        cpu_time_go_live();
    return machine_syscall_interruptible(call);
}

void timers_note_socket_option(const struct syscall *call)
{
    int option = (int)call->arguments[2];
    if (call->number == SYS_setsockopt && (int)call->arguments[1] == SOL_SOCKET &&
        (option == SO_RCVTIMEO || option == SO_SNDTIMEO))
        expect(read_timeval(call->arguments[3]));
}

long timers_create(UNUSED struct thread *thread, const struct syscall *call)
{
    long result = machine_syscall_interruptible(call);
    if (result < 0)
        return result;
    int id = *(const int *)call->arguments[2], clock = (int)call->arguments[0];
    for (unsigned i = 0; i < CPU_TIMER_CAPACITY; i++)
        if (cpu_timers[i].id == id)
            cpu_timers[i].clock = CLOCK_REALTIME;
    if (cpu_time_is_clock(clock)) {
        unsigned slot = cpu_timer_count++ % CPU_TIMER_CAPACITY;
        cpu_timers[slot].id = id;
        cpu_timers[slot].clock = clock;
    }
    return result;
}

/* The kernel does not tell a timer's clock, and a timerfd may come from another process. But the
 * time of day and the uptime are decades apart. */
static int clock_of_timer(const struct syscall *call, uint64_t deadline)
{
    for (unsigned i = 0; call->number == SYS_timer_settime && i < CPU_TIMER_CAPACITY; i++)
        if (cpu_timers[i].id == (int)call->arguments[0] && cpu_timers[i].clock != CLOCK_REALTIME)
            return cpu_timers[i].clock;
    const struct timeline *line = &agent.channel->timeline;
    return deadline > line->date / 2 + line->uptime / 2 ? CLOCK_REALTIME : CLOCK_MONOTONIC;
}

uint64_t timers_length(struct thread *thread, const struct syscall *call, uint64_t value)
{
    uint64_t now;
    bool is_deadline = value && (call->arguments[1] & TIMER_ABSTIME) &&
                       clock_shown(thread, clock_of_timer(call, value), &now);
    return is_deadline ? MAX(time_after(value, now), 1U) : value;
}

long timers_set(struct thread *thread, const struct syscall *call)
{
    struct syscall real = *call;
    struct itimerspec given;
    if (!machine_copy(&given, (void *)real.arguments[2], sizeof given) ||
        !time_is_valid(given.it_value) || !time_from(given.it_value))
        return machine_syscall_interruptible(&real);
    uint64_t length = time_from(given.it_value), now;
    int clock = clock_of_timer(&real, length);
    if (cpu_time_is_clock(clock))
        cpu_time_go_live();
    if ((real.arguments[1] & TIMER_ABSTIME) && clock_shown(thread, clock, &now)) {
        length = MAX(time_after(length, now), 1U);
        given.it_value = timespec_of(length);
        real.arguments[1] &= ~(uint64_t)TIMER_ABSTIME;
        real.arguments[2] = (uint64_t)&given;
    }
    if (!cpu_time_is_clock(clock))
        expect(length);
    return machine_syscall_interruptible(&real);
}
