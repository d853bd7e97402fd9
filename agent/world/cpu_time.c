/* CPU time. The kernel's count holds a worker's earlier runs, and lacks what the forkserver did, so
 * every reading is offset, whatever --clock says. */
#include <sys/resource.h>
#include <sys/times.h>

#include "agent/world/time.h"

#define LONGEST_LAG (20 * MILLISECOND)
/* Of a limit that a worker has from its start, earlier runs may use up so much. */
#define SPARE_TIME (100 * MILLISECOND)

/* A negative clock id holds the complement of a task's id, and these bits. */
enum {
    ID_SHIFT = 3,
    ID_OF_THREAD = 4,
    ID_KIND = 3,
    KIND_SCHEDULED = 2,
    KIND_DEVICE = 3,
};

static struct cpu_clock process;
static bool is_live;
static uint64_t elapsed_at_reading;

/* Of the worker. */
static uint64_t earlier_runs;
static uint64_t measured_at; /* machine_coarse_time() */
static bool is_limited;
static uint64_t limit_raise; /* seconds that the kernel's RLIMIT_CPU has above the program's */

static int clock_of_thread(const struct thread *thread)
{
    return (int)(~(unsigned)thread->tid << ID_SHIFT | ID_OF_THREAD | KIND_SCHEDULED);
}

static uint64_t own_time(const struct cpu_clock *clock, int id)
{
    return (uint64_t)MAX((int64_t)kernel_time(id) - clock->offset, 0);
}

/* The loader and constructors have seen the kernel's count, so this must be no less. */
void cpu_time_init(void)
{
    const struct inheritance *inheritance = &agent.boot->inheritance;
    process = (struct cpu_clock){inheritance->cpu_time, inheritance->cpu_offset};
    if (!agent.boot->fixed_clock)
        return;
    uint64_t used = own_time(&process, CLOCK_PROCESS_CPUTIME_ID);
    process.shown = MAX(process.shown, (used / CLOCK_TICK + 1) * CLOCK_TICK);
    process.offset -= (int64_t)(process.shown - used);
    elapsed_at_reading = agent.channel->timeline.elapsed;
}

void cpu_time_start_process(struct thread *thread)
{
    thread->cpu_clock = (struct cpu_clock){0};
    process = (struct cpu_clock){0};
    is_live = false;
    earlier_runs = 0;
    elapsed_at_reading = agent.channel->timeline.elapsed;
}

void cpu_time_bequeath(const struct thread *thread, struct inheritance *inheritance)
{
    const struct cpu_clock *clock = thread->owns_memory ? &process : &thread->cpu_clock;
    inheritance->cpu_time = clock->shown;
    inheritance->cpu_offset = clock->offset;
}

static bool keeps_real_pace(void)
{
    return is_live || agent.threaded || !agent.boot->fixed_clock;
}

void cpu_time_prepare(void)
{
    if (keeps_real_pace())
        time_raise(&process.shown, own_time(&process, CLOCK_PROCESS_CPUTIME_ID));
    process.at_start = process.shown;
    for (struct thread *thread = agent.threads; thread; thread = thread->next)
        thread->cpu_clock.at_start = thread->cpu_clock.shown;
    struct rlimit limit = {0};
    sys(prlimit64, 0, RLIMIT_CPU, 0, &limit);
    is_limited = limit.rlim_cur != RLIM_INFINITY;
}

static void measure_earlier_runs(void)
{
    measured_at = machine_coarse_time();
    earlier_runs = kernel_time(CLOCK_PROCESS_CPUTIME_ID);
    process.offset = (int64_t)(earlier_runs - process.at_start);
    for (struct thread *thread = agent.threads; thread; thread = thread->next) {
        struct cpu_clock *clock = &thread->cpu_clock;
        uint64_t used = agent.threaded ? kernel_time(clock_of_thread(thread)) : earlier_runs;
        clock->offset = (int64_t)(used - clock->at_start);
    }
    if (is_limited && earlier_runs > SPARE_TIME)
        journal_invalidate(RETIRE_ROUTINE, 0);
}

void cpu_time_begin_run(bool is_first, bool goes_on)
{
    elapsed_at_reading = agent.channel->timeline.elapsed;
    if (goes_on)
        return;
    is_live = false;
    process.shown = process.at_start;
    for (struct thread *thread = agent.threads; thread; thread = thread->next)
        thread->cpu_clock.shown = thread->cpu_clock.at_start;
    /* Short runs share one system call, and may be charged a millisecond of each other's time. */
    if (is_first || measured_at != machine_coarse_time())
        measure_earlier_runs();
}

void cpu_time_go_live(void)
{
    uint64_t used = own_time(&process, CLOCK_PROCESS_CPUTIME_ID);
    process.offset -= (int64_t)time_after(process.shown, used);
    is_live = true;
}

/* One thread cannot work for longer than the time that passes. */
static void keep_timeline_up(uint64_t step)
{
    if (keeps_real_pace() && step > LONGEST_LEAD)
        timeline_go_live();
    timeline_read();
    elapsed_at_reading = time_raise(&agent.channel->timeline.elapsed,
                                    agent.threaded ? 0 : elapsed_at_reading + step);
}

static uint64_t read_process(struct thread *thread)
{
    /* A vfork child is a process that has only its thread's block to itself. */
    if (!thread->owns_memory)
        return time_raise(&thread->cpu_clock.shown, kernel_time(CLOCK_PROCESS_CPUTIME_ID));
    uint64_t used = own_time(&process, CLOCK_PROCESS_CPUTIME_ID), before = process.shown;
    is_live |= used > before + LONGEST_LAG;
    uint64_t now = time_raise(&process.shown, keeps_real_pace() ? used : time_tick(before, used));
    if (agent.boot->fixed_clock)
        keep_timeline_up(now - before);
    return now;
}

static uint64_t read_thread(struct thread *reader, struct thread *thread)
{
    struct cpu_clock *clock = &thread->cpu_clock;
    uint64_t whole = read_process(reader);
    if (!agent.threaded)
        return time_raise(&clock->shown, whole);
    uint64_t used = own_time(clock, clock_of_thread(thread));
    return time_raise(&clock->shown, MIN(used, whole));
}

bool cpu_time_is_clock(int clock)
{
    return clock == CLOCK_PROCESS_CPUTIME_ID || clock == CLOCK_THREAD_CPUTIME_ID ||
           (clock < 0 && (clock & ID_KIND) != KIND_DEVICE);
}

static struct thread *find_thread(struct thread *thread, int tid)
{
    for (struct thread *other = agent.threads; tid && other; other = other->next)
        if (other->tid == tid && thread_is_sibling(thread, other))
            return other;
    return !tid || tid == thread->tid ? thread : NULL;
}

bool cpu_time_shown(struct thread *thread, int clock, uint64_t *time)
{
    int task = clock < 0 ? ~(clock >> ID_SHIFT) : 0;
    if (clock == CLOCK_THREAD_CPUTIME_ID || (clock < 0 && (clock & ID_OF_THREAD))) {
        struct thread *owner = find_thread(thread, task);
        *time = owner ? read_thread(thread, owner) : 0;
        return owner != NULL;
    }
    if (task && task != thread->pid)
        return false;
    *time = read_process(thread);
    return true;
}

/* The kernel's split is an estimate that differs from run to run, so all is user time. */
long cpu_time_get_usage(struct thread *thread, const struct syscall *call)
{
    int who = (int)call->arguments[0];
    long result = machine_syscall_interruptible(call);
    if (result < 0 || who == RUSAGE_CHILDREN || (!agent.boot->fixed_clock && !process.offset))
        return result;
    struct rusage *usage = (struct rusage *)call->arguments[1];
    usage->ru_utime =
        timeval_of(who == RUSAGE_THREAD ? read_thread(thread, thread) : read_process(thread));
    usage->ru_stime = (struct timeval){0};
    return result;
}

long cpu_time_get_times(struct thread *thread, const struct syscall *call)
{
    struct tms *times = (struct tms *)call->arguments[0];
    long result = machine_syscall_interruptible(call);
    if (sys_failed(result) || (!agent.boot->fixed_clock && !process.offset))
        return result;
    if (times) {
        times->tms_utime = (clock_t)(read_process(thread) / CLOCK_TICK);
        times->tms_stime = 0;
    }
    uint64_t now;
    return clock_shown(thread, CLOCK_MONOTONIC, &now) ? (long)(now / CLOCK_TICK) : result;
}

static struct rlimit shift_limit(struct rlimit limit, int64_t seconds)
{
    if (limit.rlim_cur < LONGEST_TIME / SECOND)
        limit.rlim_cur += seconds;
    if (limit.rlim_max < LONGEST_TIME / SECOND)
        limit.rlim_max += seconds;
    return limit;
}

/* Earlier runs must not count against the limit. A worker that has set one ends with that run. */
static long set_limit(const void *given)
{
    struct rlimit wanted, real = {0};
    if (!machine_copy(&wanted, given, sizeof wanted))
        return -EFAULT;
    journal_invalidate(RETIRE_SYSCALL, SYS_prlimit64);
    sys(prlimit64, 0, RLIMIT_CPU, 0, &real);
    uint64_t raise = (time_after(earlier_runs, SPARE_TIME) + SECOND - 1) / SECOND;
    if (shift_limit(wanted, (int64_t)raise).rlim_max > real.rlim_max)
        raise = 0;
    wanted = shift_limit(wanted, (int64_t)raise);
    long result = sys(prlimit64, 0, RLIMIT_CPU, &wanted, 0);
    if (result == 0)
        limit_raise = raise;
    cpu_time_go_live();
    return result;
}

long cpu_time_limit(struct thread *thread, const struct syscall *call)
{
    struct limit_request request = limits_read_request(call);
    if (request.resource != RLIMIT_CPU || !request.is_own)
        return limits_perform(thread, call);
    struct rlimit before = {0};
    sys(prlimit64, 0, RLIMIT_CPU, 0, &before);
    before = shift_limit(before, -(int64_t)limit_raise);
    long result = request.new_limit ? set_limit(request.new_limit) : 0;
    if (result == 0 && request.old_limit &&
        !machine_copy(request.old_limit, &before, sizeof before))
        return -EFAULT;
    return result;
}
