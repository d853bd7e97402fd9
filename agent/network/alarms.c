/* alarm, the real-time interval timer and timerfd, on simulated time. Like a timed wait, one
 * expires only when the program has nothing else to do. */
#include <sys/time.h>
#include <sys/timerfd.h>

#include "agent/network/simulation.h"

/* For the kernel to make a timerfd readable whose time has passed. */
#define LONGEST_FIRING (100 * MILLISECOND)

enum {
    FD_OF_ALARM = -1
};

struct setting {
    uint64_t length, interval;
};

static struct alarm *find(const struct thread *thread, int fd)
{
    alarms_each (alarm)
        if (alarm->deadline && alarm->process == thread->task->process && alarm->fd == fd)
            return alarm;
    return NULL;
}

static struct setting get(const struct thread *thread, int fd)
{
    const struct alarm *alarm = find(thread, fd);
    if (!alarm)
        return (struct setting){0};
    return (struct setting){MAX(time_after(alarm->deadline, idle_now()), 1U), alarm->interval};
}

/* False if there is no room. */
static bool set(const struct thread *thread, int fd, struct setting setting)
{
    struct alarm *chosen = find(thread, fd);
    alarms_each (alarm)
        if (!chosen && !alarm->deadline)
            chosen = alarm;
    if (chosen)
        *chosen =
            (struct alarm){setting.length ? idle_now() + MIN(setting.length, LONGEST_TIME) : 0,
                           MIN(setting.interval, LONGEST_TIME), thread->task->process, fd};
    return chosen || !setting.length;
}

void alarms_forget(const struct thread *thread, int fd)
{
    struct alarm *alarm = thread->task ? find(thread, fd) : NULL;
    if (alarm)
        alarm->deadline = 0;
}

void alarms_fire(const struct thread *thread)
{
    alarms_each (alarm) {
        if (!alarm->deadline || !alarm->is_due || alarm->process != thread->task->process)
            continue;
        alarm->is_due = false;
        alarm->deadline = alarm->interval ? idle_now() + alarm->interval : 0;
        if (alarm->fd == FD_OF_ALARM) {
            journal_signal(SIGALRM);
            sys(kill, thread->pid, SIGALRM);
        } else {
            struct timespec patience = timespec_of(LONGEST_FIRING);
            struct pollfd expiry = {alarm->fd, POLLIN};
            objects_note_use(alarm->fd);
            sys(timerfd_settime, alarm->fd, TFD_TIMER_ABSTIME,
                &(struct itimerspec){.it_value.tv_nsec = 1}, 0);
            sys(ppoll, &expiry, 1, &patience, 0, 0);
        }
        scheduler_wake_all();
    }
}

static long set_seconds(struct net_call *request)
{
    struct setting old = get(request->thread, FD_OF_ALARM);
    if (!set(request->thread, FD_OF_ALARM,
             (struct setting){(unsigned)request->call.arguments[0] * SECOND}))
        return net_pass_on(request);
    return old.length ? (long)MAX((old.length + SECOND / 2) / SECOND, 1U) : 0;
}

static long use_interval_timer(struct net_call *request)
{
    const uint64_t *arguments = request->call.arguments;
    bool sets = request->call.number == SYS_setitimer;
    struct setting old = get(request->thread, FD_OF_ALARM);
    struct itimerval given = {0}, told = {timeval_of(old.interval), timeval_of(old.length)};
    if ((int)arguments[0] != ITIMER_REAL)
        return net_pass_on(request);
    if (sets && arguments[1] && !machine_copy(&given, (void *)arguments[1], sizeof given))
        return -EFAULT;
    struct setting wanted = {time_from_timeval(given.it_value),
                             time_from_timeval(given.it_interval)};
    if (sets && !set(request->thread, FD_OF_ALARM, wanted))
        return net_pass_on(request);
    void *into = (void *)arguments[sets ? 2 : 1];
    return (sets && !into) || machine_copy(into, &told, sizeof told) ? 0 : -EFAULT;
}

/* The kernel's timer is stopped, which also checks the call and drops its expirations. */
static long use_timer_descriptor(struct net_call *request)
{
    struct syscall call = request->call;
    bool sets = call.number == SYS_timerfd_settime;
    int fd = (int)call.arguments[0];
    struct setting old = get(request->thread, fd);
    struct itimerspec given, stopped = {0};
    if (sets && (!machine_copy(&given, (void *)call.arguments[2], sizeof given) ||
                 !time_is_valid(given.it_value) || !time_is_valid(given.it_interval)))
        return net_pass_on(request);
    call.arguments[2] = (uint64_t)&stopped;
    long result = request->next(request->thread, &call);
    struct itimerspec *told = (struct itimerspec *)call.arguments[sets ? 3 : 1];
    /* The kernel has just written it. */
    if (result == 0 && told && old.length)
        *told = (struct itimerspec){timespec_of(old.interval), timespec_of(old.length)};
    if (result < 0 || !sets)
        return result;
    struct setting wanted = {timers_length(request->thread, &call, time_from(given.it_value)),
                             time_from(given.it_interval)};
    return set(request->thread, fd, wanted) ? 0 : net_pass_on(request);
}

long alarms_perform(struct net_call *request)
{
    long number = request->call.number;
    if (!agent.boot->fixed_clock || !request->thread->task)
        return net_pass_on(request);
    if (number == SYS_alarm)
        return set_seconds(request);
    return number == SYS_setitimer || number == SYS_getitimer ? use_interval_timer(request)
                                                              : use_timer_descriptor(request);
}
