/* Checks what a correct program may assume of time and chance. The input's first letter names the
 * check, so a native run shows that each is fair. With 'v' it prints what should be alike in all
 * runs. */
#undef NDEBUG
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/times.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MS INT64_C(1000000)
#define SECOND (1000 * MS)
#define NAP (5 * MS)
/* The kernel stamps files by a clock that is up to a tick behind. */
#define STAMP_ERROR (20 * MS)

struct sample {
    int64_t real, monotonic, cpu;
    uint64_t random, auxiliary;
};

extern time_t dawn_seconds;
extern struct timespec dawn_monotonic;
extern uint64_t dawn_random;

static const char *self;
static struct sample first; /* from before the input was read */
static volatile sig_atomic_t has_rung;

static int64_t count_of(struct timespec time)
{
    return time.tv_sec * SECOND + time.tv_nsec;
}

static struct timespec spec_of(int64_t time)
{
    return (struct timespec){time / SECOND, time % SECOND};
}

static int64_t now(clockid_t clock)
{
    struct timespec time;
    assert(clock_gettime(clock, &time) == 0);
    return count_of(time);
}

static struct sample take_sample(void)
{
    struct sample sample = {now(CLOCK_REALTIME), now(CLOCK_MONOTONIC),
                            now(CLOCK_PROCESS_CPUTIME_ID)};
    assert(getrandom(&sample.random, sizeof sample.random, 0) > 0);
    memcpy(&sample.auxiliary, (void *)getauxval(AT_RANDOM), sizeof sample.auxiliary);
    return sample;
}

static void assert_passed(struct sample before, int64_t time)
{
    struct sample after = take_sample();
    assert(after.real - before.real >= time && after.monotonic - before.monotonic >= time);
    assert(after.random != before.random);
}

static void nap(int64_t time)
{
    struct timespec length = spec_of(time);
    assert(nanosleep(&length, NULL) == 0);
}

static void ring(int signal)
{
    has_rung = signal;
}

static void wait_for_condition(clockid_t clock)
{
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    struct timespec deadline = spec_of(now(clock) + NAP);
    pthread_mutex_lock(&mutex);
    while (pthread_cond_clockwait(&condition, &mutex, clock, &deadline) != ETIMEDOUT)
        continue;
}

static void check_sleeps(void)
{
    sigset_t none;
    sigemptyset(&none);
    for (int way = 0; way < 9; way++) {
        struct sample before = take_sample();
        clockid_t clock = way % 2 ? CLOCK_REALTIME : CLOCK_MONOTONIC;
        struct timespec deadline = spec_of(now(clock) + NAP), length = spec_of(NAP);
        if (way < 2)
            clock_nanosleep(clock, TIMER_ABSTIME, &deadline, NULL);
        else if (way < 4)
            wait_for_condition(clock);
        else if (way == 4)
            nap(NAP);
        else if (way == 5)
            poll(NULL, 0, NAP / MS);
        else if (way == 6)
            select(0, NULL, NULL, NULL, &(struct timeval){0, NAP / 1000});
        else if (way == 7)
            epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, NAP / MS);
        else
            sigtimedwait(&none, NULL, &length);
        assert_passed(before, NAP);
    }
}

static void check_timer_descriptor(clockid_t clock)
{
    struct sample before = take_sample();
    int timer = timerfd_create(clock, 0);
    struct itimerspec setting = {.it_value = spec_of(now(clock) + NAP)};
    assert(timerfd_settime(timer, TFD_TIMER_ABSTIME, &setting, NULL) == 0);
    assert(read(timer, &(uint64_t){0}, sizeof(uint64_t)) > 0);
    assert_passed(before, NAP);
}

static void check_interval_timer(void)
{
    struct sample before = take_sample();
    signal(SIGALRM, ring);
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = NAP / 1000}, NULL);
    while (!has_rung)
        continue;
    assert_passed(before, NAP);
}

static void check_socket_limit(void)
{
    int pair[2];
    struct sample before = take_sample();
    struct timeval limit = {0, 4 * NAP / 1000};
    assert(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    assert(read(pair[0], &(char){0}, 1) < 0);
    assert_passed(before, NAP);
}

static void check_cpu_timer(void)
{
    timer_t timer;
    int64_t deadline = now(CLOCK_PROCESS_CPUTIME_ID) + NAP;
    signal(SIGALRM, ring);
    assert(timer_create(CLOCK_PROCESS_CPUTIME_ID, NULL, &timer) == 0);
    timer_settime(timer, TIMER_ABSTIME, &(struct itimerspec){.it_value = spec_of(deadline)}, NULL);
    while (!has_rung)
        continue;
    assert(now(CLOCK_PROCESS_CPUTIME_ID) >= deadline);
}

static void work(int64_t time)
{
    int64_t start = now(CLOCK_THREAD_CPUTIME_ID);
    while (now(CLOCK_THREAD_CPUTIME_ID) - start < time)
        continue;
}

static void check_cpu_time(void)
{
    const int64_t length = 150 * MS, budget = 280 * MS;
    struct sample before = take_sample();
    work(length);
    assert_passed(before, length - MS);
    struct rusage usage;
    struct tms ticks;
    clockid_t named;
    getrusage(RUSAGE_SELF, &usage);
    times(&ticks);
    clock_getcpuclockid(getpid(), &named);
    timeradd(&usage.ru_utime, &usage.ru_stime, &usage.ru_utime);
    int64_t all[] = {usage.ru_utime.tv_sec * SECOND + usage.ru_utime.tv_usec * 1000,
                     (ticks.tms_utime + ticks.tms_stime) * 10 * MS, clock() * 1000, now(named)};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        assert(all[i] > length - 30 * MS && all[i] < budget);
}

static void check_cpu_limit(void)
{
    struct rlimit limit = {1, 1};
    assert(setrlimit(RLIMIT_CPU, &limit) == 0);
    work(30 * MS);
    assert(getrlimit(RLIMIT_CPU, &limit) == 0 && limit.rlim_cur == 1);
}

static int64_t changed_at(int fd)
{
    struct stat status;
    struct statx extended;
    assert(fstat(fd, &status) == 0 && statx(fd, "", AT_EMPTY_PATH, STATX_ALL, &extended) == 0);
    assert(extended.stx_mtime.tv_sec == status.st_mtim.tv_sec);
    assert((long)extended.stx_mtime.tv_nsec == status.st_mtim.tv_nsec);
    return count_of(status.st_mtim);
}

static void check_files(void)
{
    assert(changed_at(STDIN_FILENO) <= now(CLOCK_REALTIME));
    int older = fileno(tmpfile());
    int64_t between = now(CLOCK_REALTIME);
    nap(3 * STAMP_ERROR);
    int newer = fileno(tmpfile());
    int64_t stamp = changed_at(newer);
    assert(stamp <= now(CLOCK_REALTIME) && stamp >= between + STAMP_ERROR);
    assert(changed_at(older) <= between + STAMP_ERROR && changed_at(older) >= first.real - SECOND);
    nap(NAP);
    assert(changed_at(newer) == stamp);
    for (int64_t shift = -4000; shift <= 4000; shift += 100) {
        struct timespec given = spec_of(between + shift * SECOND);
        assert(futimens(older, (struct timespec[]){given, given}) == 0);
        assert(changed_at(older) == count_of(given));
    }
#ifdef __NR_futimesat
    for (int64_t shift = -4000; shift <= 4000; shift += 100) {
        struct timeval given = {(time_t)(between / SECOND + shift), 7};
        assert(syscall(SYS_futimesat, older, NULL, (struct timeval[]){given, given}) == 0);
        assert(changed_at(older) == given.tv_sec * SECOND + 7000);
    }
#endif
    assert(futimens(older, NULL) == 0);
    assert(changed_at(older) >= stamp && changed_at(older) <= now(CLOCK_REALTIME));
}

static int tell_sample(void)
{
    nap(NAP);
    struct sample sample = take_sample();
    return write(STDOUT_FILENO, &sample, sizeof sample) < 0;
}

static struct sample ask_child(int execs)
{
    int pair[2];
    struct sample sample, before = take_sample();
    assert(pipe(pair) == 0);
    if (fork() == 0) {
        dup2(pair[1], STDOUT_FILENO);
        _exit(execs ? execl(self, self, "tell", NULL) : tell_sample());
    }
    close(pair[1]);
    assert(read(pair[0], &sample, sizeof sample) == sizeof sample && wait(NULL) > 0);
    assert(sample.monotonic >= before.monotonic + NAP && sample.real >= before.real + NAP);
    assert_passed(sample, 0);
    return sample;
}

static void *sample_thread(void *sample)
{
    *(struct sample *)sample = take_sample();
    return NULL;
}

static void check_tasks(void)
{
    struct sample all[] = {ask_child(0), ask_child(0), ask_child(1), ask_child(1), {0}, first};
    pthread_t thread;
    pthread_create(&thread, NULL, sample_thread, &all[4]);
    pthread_join(thread, NULL);
    assert_passed(all[4], 0);
    assert(all[2].auxiliary != all[3].auxiliary && all[2].auxiliary != first.auxiliary);
    for (size_t i = 0; i < sizeof all / sizeof *all; i++) {
        printf("%" PRIx64 "\n", all[i].random);
        for (size_t j = 0; j < i; j++)
            assert(all[i].random != all[j].random);
    }
}

static void check_random_name(void)
{
    char name[32];
    snprintf(name, sizeof name, "%" PRIx64, first.random);
    assert(open(name, O_CREAT | O_EXCL | O_WRONLY, 0600) >= 0);
}

static void print_values(void)
{
    nap(MS);
    struct sample sample = take_sample();
    printf("%" PRId64 " %" PRId64 " %" PRId64 " %" PRIx64 " %" PRId64 " %" PRId64 "\n", sample.real,
           sample.monotonic - first.monotonic, sample.cpu - first.cpu, sample.random ^ dawn_random,
           changed_at(STDIN_FILENO), changed_at(fileno(tmpfile())));
}

void check(void);
void check(void)
{
    static struct sample last;
    char letter = 0;
    assert(pread(STDIN_FILENO, &letter, 1, 0) == 1);
    assert_passed(first, 0);
    assert(now(CLOCK_PROCESS_CPUTIME_ID) >= first.cpu);
    if (letter == 'l') { /* for a persistent loop */
        assert_passed(last, 0);
        last = take_sample();
    }
    if (letter == 'm' || letter == 'r')
        check_timer_descriptor(letter == 'm' ? CLOCK_MONOTONIC : CLOCK_REALTIME);
    static void (*const checks[128])(void) = {
        ['s'] = check_sleeps,      ['i'] = check_interval_timer, ['k'] = check_socket_limit,
        ['p'] = check_cpu_timer,   ['c'] = check_cpu_time,       ['x'] = check_cpu_limit,
        ['f'] = check_files,       ['t'] = check_tasks,          ['v'] = print_values,
        ['n'] = check_random_name,
    };
    if (checks[letter & 127])
        checks[letter & 127]();
    fflush(stdout);
}

int main(int argc, char **argv)
{
    self = argv[0];
    assert(time(NULL) >= dawn_seconds && time(NULL) - dawn_seconds < 60);
    assert(now(CLOCK_MONOTONIC) >= count_of(dawn_monotonic));
    if (argc > 1)
        return tell_sample();
    nap(MS);
    first = take_sample();
    check();
    return 0;
}
