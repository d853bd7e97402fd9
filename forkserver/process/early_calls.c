#include "forkserver/process/early_calls.h"

#include <errno.h>
#include <linux/futex.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include "arch/host.h"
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

/* The clock of the call's deadline, and where that lies. */
static int find_deadline(const struct early_calls *early, uint64_t *address)
{
    const uint64_t *arguments = early->arguments;
    *address = arguments[early->number == SYS_futex ? 3 : 2];
    if (early->number == SYS_futex && ((int)arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET)
        return arguments[1] & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    if (early->number == SYS_clock_nanosleep && (arguments[1] & TIMER_ABSTIME))
        return (int)arguments[0];
    return NO_CLOCK;
}

static void convert_deadline(struct early_calls *early, pid_t pid)
{
    uint64_t address;
    int clock = find_deadline(early, &address);
    uint64_t now = address ? read_clock(early, clock) : 0;
    struct timespec *given = &early->deadline;
    if (!now || process_read(pid, address, given, sizeof *given) != sizeof *given ||
        !time_is_valid(*given))
        return;
    struct timespec real = timespec_of(clock_read(clock) + time_after(time_from(*given), now));
    if (process_write(pid, address, &real, sizeof real) == 0)
        early->deadline_address = address;
}

static void give_seconds(const struct early_calls *early, pid_t pid, time_t seconds)
{
    struct cpu_state cpu;
    if (early->arguments[0])
        process_write(pid, early->arguments[0], &seconds, sizeof seconds);
    if (!host_get_registers(pid, &cpu))
        return;
    uint64_t pc = cpu.pc;
    cpu_finish_syscall(&cpu, seconds);
    cpu.pc = pc;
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
    if (early->number == SYS_clock_gettime) {
        struct timespec now = timespec_of(read_clock(early, (int)arguments[0]));
        if (now.tv_sec)
            process_write(pid, arguments[1], &now, sizeof now);
    } else if (early->number == SYS_gettimeofday && arguments[0]) {
        struct timeval now = timeval_of(read_clock(early, CLOCK_REALTIME));
        process_write(pid, arguments[0], &now, sizeof now);
    } else if (early->number == SYS_time) {
        give_seconds(early, pid, (time_t)(read_clock(early, CLOCK_REALTIME) / SECOND));
    } else if (early->number == SYS_getrandom && early->fixes_random) {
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
        early->number = (long)call.entry.nr;
        memcpy(early->arguments, call.entry.args, sizeof early->arguments);
        convert_deadline(early, pid);
    } else if (call.op == PTRACE_SYSCALL_INFO_EXIT) {
        if (early->deadline_address)
            process_write(pid, early->deadline_address, &early->deadline, sizeof early->deadline);
        early->deadline_address = 0;
        early->is_live |= needs_real_pace(early->number, call.exit.rval);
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
