/* --clock fixed: every run starts at the same time of day, and gets the same random bytes.
 *
 * Time advances by a microsecond a reading, so that seeds taken from it repeat. It catches up with
 * the real time that the run has taken after any call that may sleep, and when it lags far behind.
 * The supervisor has made the vDSO's functions real system calls, so all readings come here. */
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/time.h>
#include <time.h>

#include "agent/agent.h"

#define SECOND 1000000000ULL
#define RUN_START (1767225600 * SECOND) /* the first moment of 2026 */
#define TICK 1000ULL
#define LONGEST_LAG (SECOND / 20)

enum {
    RANDOM_FILES = 64,
    YEAR = 365 * 24 * 3600
};

static uint64_t elapsed;
static bool has_slept;
static uint64_t random_state;
static uint64_t random_files; /* a bit for each low descriptor that is /dev/urandom */

static uint64_t real_time(void)
{
    struct timespec now = {0};
    sys(clock_gettime, CLOCK_REALTIME, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

void clock_begin_run(void)
{
    static bool is_first = true;
    static uint64_t files_at_entry;
    if (is_first)
        files_at_entry = random_files;
    is_first = false;
    random_files = files_at_entry;
    elapsed = random_state = 0;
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

static void fill_random(uint8_t *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
        uint64_t value = __atomic_add_fetch(&random_state, 0x9e3779b97f4a7c15ULL, __ATOMIC_RELAXED);
        value = (value ^ value >> 31) * 0xd6e8feb86659fd93ULL;
        value = (value ^ value >> 32) * 0xd6e8feb86659fd93ULL;
        value ^= value >> 32;
        memcpy(bytes + done, &value, MIN(sizeof value, size - done));
    }
}

static bool is_same(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return *a == *b;
}

static uint64_t file_bit(uint64_t fd)
{
    return (uint32_t)fd < RANDOM_FILES ? 1ULL << (uint32_t)fd : 0;
}

static void note_open(const char *path, long fd)
{
    random_files &= ~file_bit(fd);
    if (is_same(path, "/dev/urandom") || is_same(path, "/dev/random"))
        random_files |= file_bit(fd);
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

static long perform_with_deadline(const struct syscall *original)
{
    struct syscall call = *original;
    struct timespec times[2] = {0};
    unsigned position;
    int index = deadline_argument(&call, &position);
    /* No monotonic clock has run for decades, which tells the two kinds apart. */
    if (index >= 0 && call.arguments[index] &&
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

static bool may_sleep(long number)
{
    switch (number) {
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_select:
    case SYS_pselect6:
    case SYS_poll:
    case SYS_ppoll:
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_rt_sigtimedwait:
    case SYS_wait4:
    case SYS_waitid:
        return true;
    default:
        return false;
    }
}

long clock_perform(struct syscall *call)
{
    const uint64_t *arguments = call->arguments;
    long result = perform_with_deadline(call);
    has_slept |= may_sleep(call->number) || result == -ETIMEDOUT;
    if (sys_failed(result))
        return result;
    switch (call->number) {
    case SYS_clock_gettime:
        return is_time_of_day((int)arguments[0]) ? replace_reading(call, result) : result;
    case SYS_gettimeofday:
    case SYS_time:
        return replace_reading(call, result);
    case SYS_getrandom:
        fill_random((uint8_t *)arguments[0], result);
        break;
    case SYS_read:
        if (random_files & file_bit(arguments[0]))
            fill_random((uint8_t *)arguments[1], result);
        break;
    case SYS_open:
    case SYS_openat:
        note_open((const char *)arguments[call->number == SYS_openat], result);
        break;
    case SYS_close:
        random_files &= ~file_bit(arguments[0]);
        break;
    case SYS_dup2:
    case SYS_dup3:
        random_files &= ~file_bit(arguments[1]);
        break;
    default:
        break;
    }
    return result;
}
