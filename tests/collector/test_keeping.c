/* Events that serve many runs, on this machine's kernel, with a software event for the trace unit.
 * The kernel numbers events, so the ids of this process's descriptors tell whether any is new. */
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "collector/perf/events.h"
#include "collector/perf/perf.h"
#include "tests/support/support.h"

enum order {
    FORK,
    RETURN, /* end the run, and wait for the next */
    EXIT,
    FORK_AND_RETURN,
    LEAVE_AND_RETURN, /* run on another CPU */
    LEAVE_AND_EXIT,
};

static struct source *source;
static struct space *space;
static int orders[2], answers[2];
static pid_t server, worker;
static cpu_set_t all_cpus;

static void tell(int fd, int word)
{
    if (write(fd, &word, sizeof word) != sizeof word)
        _exit(1);
}

static int hear(int fd)
{
    int word;
    if (read(fd, &word, sizeof word) != sizeof word)
        _exit(1);
    return word;
}

static _Noreturn void work(void)
{
    for (;;) {
        tell(answers[1], getpid());
        enum order order = hear(orders[0]);
        cpu_set_t others = all_cpus;
        CPU_CLR(sched_getcpu(), &others);
        if (order == LEAVE_AND_RETURN || order == LEAVE_AND_EXIT)
            sched_setaffinity(0, sizeof others, &others);
        if (order == EXIT || order == LEAVE_AND_EXIT || (order == FORK_AND_RETURN && _Fork() == 0))
            _exit(0);
        wait(NULL);
    }
}

static _Noreturn void serve(void)
{
    close(orders[1]);
    for (;; tell(answers[1], 0)) {
        hear(orders[0]);
        if (_Fork() == 0)
            work();
        wait(NULL);
    }
}

static void set_up(void)
{
    if (source_traceless_ops.check() < 0)
        cr_skip_test("%s", error_message());
    cr_assert(!pipe(orders) && !pipe(answers) && !sched_getaffinity(0, sizeof all_cpus, &all_cpus));
    server = fork();
    if (server == 0)
        serve();
    assert_ok(space_create(&space));
    assert_ok(source_traceless_ops.create(&(struct source_config){.is_trial = true}, &source));
}

static void tear_down(void)
{
    if (!source)
        return;
    close(orders[1]);
    waitpid(server, NULL, 0);
    source->ops->destroy(source);
    space_destroy(space);
}

TestSuite(keeping, .init = set_up, .fini = tear_down);

/* Gives the number of losses. */
static uint64_t run(enum order order)
{
    if (!worker) {
        assert_ok(source->ops->before_fork(source, server, space));
        tell(orders[1], FORK);
        worker = hear(answers[0]);
    }
    assert_ok(source->ops->begin(source, worker, space));
    tell(orders[1], order);
    worker = hear(answers[0]);
    struct source_output output = {.process_waits = worker != 0};
    assert_ok(source->ops->end(source, &output));
    return trace_losses_total(&output.losses);
}

static uint64_t newest_event(void)
{
    uint64_t newest = 0, id;
    for (int fd = 0; fd < 64; fd++)
        if (ioctl(fd, PERF_EVENT_IOC_ID, &id) == 0)
            newest = MAX(newest, id);
    return newest;
}

/* No run but the first few opens an event, or closes one. */
static void check_kept(const enum order *cycle, size_t count)
{
    uint64_t event = 0;
    for (size_t i = 0; i < 100; i++) {
        cr_assert_eq(run(cycle[i % count]), 0, "run %zu", i);
        event = i <= 1 ? newest_event() : event;
        cr_assert_eq(newest_event(), event, "run %zu", i);
    }
}

Test(keeping, one_event_serves_snapshots_and_forks)
{
    uint64_t holder = newest_event();
    check_kept((enum order[]){RETURN, RETURN, EXIT, EXIT}, 4);
    cr_assert_gt(newest_event(), holder);
}

Test(keeping, and_a_worker_that_starts_tasks)
{
    uint64_t holder = newest_event();
    check_kept((enum order[]){FORK_AND_RETURN}, 1);
    cr_assert_gt(newest_event(), holder);
}

Test(keeping, an_escape_marks_its_own_run_and_no_other)
{
    if (CPU_COUNT(&all_cpus) < 2)
        cr_skip_test("there is only one CPU");
    static const enum order cycle[] = {RETURN, LEAVE_AND_RETURN, RETURN, LEAVE_AND_EXIT,
                                       EXIT,   LEAVE_AND_EXIT,   RETURN, LEAVE_AND_EXIT};
    for (size_t i = 0; i < 3 * COUNT_OF(cycle); i++) {
        enum order order = cycle[i % COUNT_OF(cycle)];
        cr_assert_eq(run(order), order >= LEAVE_AND_RETURN, "run %zu", i);
    }
}
