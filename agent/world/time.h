/* Time and chance. With --clock fixed, runs are alike, and yet all that a correct program may
 * assume holds:
 *
 * - One count of elapsed time, in the channel, serves every clock, thread and process of a run.
 * - It goes on by a tick for each reading, and by just its length for each sleep.
 * - It is never more than LONGEST_LEAD ahead of the real time that the run has taken. Once it is
 *   far behind, or a timer is due, it keeps the real pace for the rest of the run.
 * - CPU time follows the same rules in each process, and starts afresh in each run.
 * - Deadlines go to the kernel in its terms, and file times come back in the program's.
 * - Each thread has its own stream of random bytes, so that scheduling does not change them. */
#pragma once

#include "agent/tools/tools.h"
#include "base/clock.h"

#define LONGEST_LEAD (2 * MILLISECOND)
#define CLOCK_TICK (10 * MILLISECOND) /* the unit of times() */

/* What follows `shown` after one more reading, when `real` has passed. */
static inline uint64_t time_tick(uint64_t shown, uint64_t real)
{
    return shown + (shown < real + LONGEST_LEAD ? MICROSECOND : 1);
}

/* 0 if there is no such clock. */
static inline uint64_t kernel_time(int clock)
{
    struct timespec now = {0};
    sys(clock_gettime, clock, &now);
    return time_from(now);
}

/* ---- timeline.c: elapsed time ---- */

/* Where runs start: each goes on from this moment. */
void timeline_prepare(void);
/* `goes_on`: the program remembers the last run, as in a persistent loop. */
void timeline_begin_run(bool goes_on);
/* The time since the program's start. Each reading is later than the last. */
uint64_t timeline_read(void);
/* The same, without a tick. */
uint64_t timeline_peek(void);
/* A wait has lasted until then. */
void timeline_sleep_until(uint64_t elapsed);
/* The same, and it has taken no real time. */
void timeline_skip_to(uint64_t elapsed);
/* Time has passed that nothing accounts for, so the real pace applies. */
void timeline_go_live(void);
/* The kernel is about to start a timer of this length. */
void timeline_expect(uint64_t duration);

/* ---- clock.c: calls that tell the time ---- */

/* What the program sees on a clock. False if that is what the kernel says. */
bool clock_shown(struct thread *thread, int clock, uint64_t *time);
long clock_get(struct thread *thread, const struct syscall *call);
long clock_get_time_of_day(struct thread *thread, const struct syscall *call);
long clock_get_seconds(struct thread *thread, const struct syscall *call);
/* adjtimex and clock_adjtime. */
long clock_get_adjustment(struct thread *thread, const struct syscall *call);
long clock_get_system_info(struct thread *thread, const struct syscall *call);

/* ---- cpu_time.c ---- */

void cpu_time_init(void);
/* In a forked child, for which the kernel counts from 0. */
void cpu_time_start_process(struct thread *thread);
void cpu_time_prepare(void);
void cpu_time_begin_run(bool is_first, bool goes_on);
void cpu_time_bequeath(const struct thread *thread, struct inheritance *inheritance);
bool cpu_time_is_clock(int clock);
/* As clock_shown(), for such a clock. */
bool cpu_time_shown(struct thread *thread, int clock, uint64_t *time);
/* A timer counts CPU time, so the real pace applies. */
void cpu_time_go_live(void);
long cpu_time_get_usage(struct thread *thread, const struct syscall *call);
long cpu_time_get_times(struct thread *thread, const struct syscall *call);
/* getrlimit, setrlimit and prlimit64. */
long cpu_time_limit(struct thread *thread, const struct syscall *call);

/* ---- waits.c and timers.c ---- */

struct timed_wait {
    uint64_t until;           /* elapsed time at which it times out; 0 if that is not known */
    struct timespec deadline; /* in the kernel's terms */
};

enum wait_limit {
    LIMIT_NONE,
    LIMIT_GIVEN,
    LIMIT_UNKNOWN, /* it is not valid, or is in CPU time */
};

/* How long the call would wait at most, from now on. */
enum wait_limit wait_read_limit(struct thread *thread, const struct syscall *call,
                                uint64_t *length);
/* Around every call. The first may point an argument into `wait`. */
void wait_begin(struct thread *thread, struct syscall *call, struct timed_wait *wait);
void wait_end(const struct syscall *call, const struct timed_wait *wait, long result);

long timers_alarm(struct thread *thread, const struct syscall *call);
long timers_set_interval(struct thread *thread, const struct syscall *call);
long timers_create(struct thread *thread, const struct syscall *call);
/* How long it is until a timer that this call sets to `value` expires. */
uint64_t timers_length(struct thread *thread, const struct syscall *call, uint64_t value);
/* timer_settime and timerfd_settime. */
long timers_set(struct thread *thread, const struct syscall *call);
/* After any call that has succeeded: a socket's time limit is a timer too. */
void timers_note_socket_option(const struct syscall *call);

/* ---- file_times.c ---- */

/* After any call that has succeeded: puts the times in a stat or statx result in the program's
 * terms, and notes those that the program sets. */
void file_times_adjust(const struct syscall *call);

/* ---- random.c ---- */

/* The state for a new thread or process, or for the program that exec starts. */
uint64_t random_split(struct thread *thread);
void random_prepare(void);
void random_begin_run(bool goes_on);
long random_read(struct thread *thread, const struct syscall *call);
