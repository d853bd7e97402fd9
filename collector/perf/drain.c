/* One thread copies trace out while the target runs, on another CPU if hwcov has one. PT wakes
 * it after each eighth of the buffer. A CoreSight sink hands over its trace only when the target
 * leaves the CPU, so a second thread preempts the target every 2 ms. */
#include "collector/perf/drain.h"

#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/error.h"
#include "collector/perf/events.h"

/* An ETM writes at most a few hundred bytes in a microsecond, so a buffer of the default size
 * outlasts many periods. */
#define PACE_NANOSECONDS 2000000
/* Far below the default, as afl-fuzz -m limits hwcov's address space too. */
#define STACK_SIZE MIB

struct startup {
    struct drain *drain;
    sem_t done;
    int result;
    char message[512];
};

static bool is_stopping(const struct drain *drain)
{
    return __atomic_load_n(&drain->stopping, __ATOMIC_ACQUIRE);
}

void drain_wake(struct drain *drain)
{
    eventfd_write(drain->wake_fd, 1);
}

/* The ring is opened here since a thread can hold only one for each CPU, and since a shared
 * CoreSight sink tells its users apart by the thread that opened their ring. */
static int start_reading(struct startup *startup)
{
    const struct drain_options *options = &startup->drain->options;
    cpu_set_t others = options->request.cpus;
    CPU_CLR(options->pmu->cpu, &others);
    if (CPU_COUNT(&others))
        sched_setaffinity(0, sizeof others, &others);
    int result = ring_init(&startup->drain->ring, options->pmu, &options->request);
    startup->result = result;
    snprintf(startup->message, sizeof startup->message, "%s", error_message());
    sem_post(&startup->done);
    return result;
}

static void *read_ring(void *startup)
{
    struct drain *drain = ((struct startup *)startup)->drain;
    if (start_reading(startup) < 0)
        return NULL;
    struct pollfd fds[] = {{drain->wake_fd, POLLIN, 0}, {drain->ring.fd, POLLIN, 0}};
    while (!is_stopping(drain)) {
        eventfd_t count;
        if (poll(fds, COUNT_OF(fds), -1) > 0 && fds[0].revents)
            eventfd_read(drain->wake_fd, &count);
        drain->options.on_trace(drain->options.context);
    }
    return NULL;
}

/* A CoreSight sink hands over its trace only when the target leaves the CPU. This thread wakes on
 * that CPU, which pauses the target for just that long, with no signal that it could notice. */
static void *pace(void *context)
{
    struct drain *drain = context;
    events_pin(0, drain->options.pmu->cpu);
    for (uint64_t ticks; !is_stopping(drain);)
        if (read(drain->timer_fd, &ticks, sizeof ticks) > 0)
            drain_wake(drain);
    return NULL;
}

void drain_set_running(struct drain *drain, bool running)
{
    struct timespec period = {.tv_nsec = running ? PACE_NANOSECONDS : 0};
    if (drain->has_pacer)
        timerfd_settime(drain->timer_fd, 0, &(struct itimerspec){period, period}, NULL);
}

/* The thread takes no signals: they are the host's. */
static int start_thread(pthread_t *thread, void *(*run)(void *), void *context)
{
    sigset_t all, before;
    pthread_attr_t attributes;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(thread, &attributes, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    if (error)
        return fail(ERROR_SYSTEM, "cannot start a thread to read the trace: %s", strerror(error));
    return 0;
}

static int start_reader(struct drain *drain)
{
    drain->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (drain->wake_fd < 0)
        return fail_errno("cannot create an event descriptor");
    struct startup startup = {.drain = drain};
    sem_init(&startup.done, 0, 0);
    int result = start_thread(&drain->reader, read_ring, &startup);
    drain->has_reader = result == 0;
    if (drain->has_reader)
        TEMP_FAILURE_RETRY(sem_wait(&startup.done));
    sem_destroy(&startup.done);
    return startup.result < 0 ? fail(-startup.result, "%s", startup.message) : result;
}

static int start_pacer(struct drain *drain)
{
    drain->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (drain->timer_fd < 0)
        return fail_errno("cannot create a timer");
    int result = start_thread(&drain->pacer, pace, drain);
    drain->has_pacer = result == 0;
    return result;
}

int drain_init(struct drain *drain, const struct drain_options *options)
{
    *drain = (struct drain){.options = *options, .wake_fd = -1, .timer_fd = -1};
    int result = start_reader(drain);
    if (result == 0 && options->pmu->format.protocol == TRACE_ETM)
        result = start_pacer(drain);
    return result;
}

void drain_finish(struct drain *drain)
{
    if (!drain->options.pmu)
        return;
    __atomic_store_n(&drain->stopping, true, __ATOMIC_RELEASE);
    if (drain->has_pacer) {
        drain_set_running(drain, true);
        pthread_join(drain->pacer, NULL);
    }
    if (drain->has_reader) {
        drain_wake(drain);
        pthread_join(drain->reader, NULL);
    }
    ring_finish(&drain->ring);
    if (drain->wake_fd >= 0)
        close(drain->wake_fd);
    if (drain->timer_fd >= 0)
        close(drain->timer_fd);
    *drain = (struct drain){0};
}
