#include "forkserver/process/early_calls.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include "base/clock.h"
#include "base/process.h"

enum {
    MOST_TICKS = 64, /* one that reads more often is waiting for a time */
    NO_CLOCK = -1,
};

/* Other processes of the run may be reading too. */
static uint64_t read_timeline(struct early_calls *early)
{
    struct timeline *line = early->timeline;
    uint64_t real = time_after(clock_time_of_day(), line->origin);
    early->is_live |= ++early->readings > MOST_TICKS;
    if (early->is_live || line->is_live)
        time_raise(&line->elapsed, real);
    return __atomic_add_fetch(&line->elapsed, MICROSECOND, __ATOMIC_RELAXED);
}

/* 0 for a clock that stays the kernel's. */
static uint64_t read_clock(struct early_calls *early, int clock)
{
    uint64_t start = timeline_start_of(early->timeline, clock);
    return start ? start + read_timeline(early) : 0;
}

/* A struct timespec or timeval, as the call under way lays it out. */
static bool read_time(const struct early_calls *early, pid_t pid, uint64_t address,
                      struct timespec *time)
{
    size_t seconds = early->call.seconds_size, fraction = early->call.fraction_size;
    *time = (struct timespec){0};
    return process_read(pid, address, &time->tv_sec, seconds) == seconds &&
           process_read(pid, address + seconds, &time->tv_nsec, fraction) == fraction;
}

static int write_time(const struct early_calls *early, pid_t pid, uint64_t address, time_t seconds,
                      long fraction)
{
    size_t size = early->call.seconds_size;
    uint8_t bytes[sizeof(struct timespec)];
    memcpy(bytes, &seconds, size);
    memcpy(bytes + size, &fraction, size);
    return process_write(pid, address, bytes, 2 * size);
}

/* The clock of the call's deadline, and where that lies. */
static int find_deadline(const struct early_calls *early, uint64_t *address)
{
    const uint64_t *arguments = early->arguments;
    *address = arguments[early->call.number == SYS_futex ? 3 : 2];
    if (early->call.number == SYS_futex &&
        ((int)arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET)
        return arguments[1] & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    if (early->call.number == SYS_clock_nanosleep && (arguments[1] & TIMER_ABSTIME))
        return (int)arguments[0];
    return NO_CLOCK;
}

static void convert_deadline(struct early_calls *early, pid_t pid)
{
    uint64_t address;
    int clock = find_deadline(early, &address);
    uint64_t now = address ? read_clock(early, clock) : 0;
    struct timespec *given = &early->deadline;
    if (!now || !read_time(early, pid, address, given) || !time_is_valid(*given))
        return;
    struct timespec real = timespec_of(clock_read(clock) + time_after(time_from(*given), now));
    if (write_time(early, pid, address, real.tv_sec, real.tv_nsec) == 0)
        early->deadline_address = address;
}

static void give_seconds(const struct early_calls *early, pid_t pid, time_t seconds)
{
    struct cpu_state cpu;
    if (early->arguments[0])
        process_write(pid, early->arguments[0], &seconds, early->call.seconds_size);
    if (!host_get_registers(pid, &cpu))
        return;
    cpu_set_result(&cpu, seconds);
    host_set_registers(pid, &cpu);
}

static void give_random(struct early_calls *early, pid_t pid, size_t size)
{
    uint64_t words[512];
    for (size_t done = 0; done < size; done += sizeof words) {
        for (size_t i = 0; i < COUNT_OF(words); i++)
            words[i] = random_next(&early->random);
        process_write(pid, early->arguments[0] + done, words, MIN(sizeof words, size - done));
    }
}

/* The kernel has checked the arguments by giving its own answer. */
static void replace_answer(struct early_calls *early, pid_t pid, long result)
{
    const uint64_t *arguments = early->arguments;
    if (early->call.number == SYS_clock_gettime) {
        struct timespec now = timespec_of(read_clock(early, (int)arguments[0]));
        if (now.tv_sec)
            write_time(early, pid, arguments[1], now.tv_sec, now.tv_nsec);
    } else if (early->call.number == SYS_gettimeofday && arguments[0]) {
        struct timeval now = timeval_of(read_clock(early, CLOCK_REALTIME));
        write_time(early, pid, arguments[0], now.tv_sec, now.tv_usec);
    } else if (early->call.number == SYS_time) {
        give_seconds(early, pid, (time_t)(read_clock(early, CLOCK_REALTIME) / SECOND));
    } else if (early->call.number == SYS_getrandom && early->fixes_random) {
        give_random(early, pid, result);
    }
}

/* Other tasks are not traced, and read the kernel's monotonic clock. */
static bool needs_real_pace(long number, long result)
{
    static const short numbers[] = {SYS_nanosleep, SYS_clock_nanosleep, SYS_poll,  SYS_ppoll,
                                    SYS_select,    SYS_pselect6,        SYS_clone, SYS_clone3};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (number == numbers[i])
            return true;
    return result == -ETIMEDOUT;
}

void early_calls_step(struct early_calls *early, pid_t pid)
{
    struct __ptrace_syscall_info call = {0};
    ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof call, &call);
    if (call.op == PTRACE_SYSCALL_INFO_ENTRY) {
        early->call = host_identify_call(call.arch, (long)call.entry.nr);
        memcpy(early->arguments, call.entry.args, sizeof early->arguments);
        convert_deadline(early, pid);
    } else if (call.op == PTRACE_SYSCALL_INFO_EXIT) {
        if (early->deadline_address)
            write_time(early, pid, early->deadline_address, early->deadline.tv_sec,
                       early->deadline.tv_nsec);
        early->deadline_address = 0;
        early->is_live |= needs_real_pace(early->call.number, call.exit.rval);
        if (!call.exit.is_error)
            replace_answer(early, pid, call.exit.rval);
    }
}

void early_calls_finish(struct early_calls *early)
{
    if (early->is_active && early->is_live)
        read_timeline(early);
    early->is_active = false;
}
