/* The events of a run on this machine's kernel, with a software event for the trace unit. */
#include <sys/wait.h>
#include <unistd.h>

#include "collector/perf/events.h"
#include "collector/perf/task_counts.h"
#include "tests/support/support.h"

static struct pmu pmu;
static struct ring ring;
static int other_cpu;

static void set_up(void)
{
    struct pmu_request request;
    assert_ok(pmu_request_init(&request));
    assert_ok(pmu_discover_software(&request, &pmu));
    CPU_CLR(pmu.cpu, &request.cpus);
    other_cpu = pmu_pick_cpu(NULL, &request, NULL);
    if (ring_init(&ring, &pmu, &request) < 0)
        cr_skip_test("%s", error_message());
}

/* Whether a run escapes whose second process moves to `cpu`, and then to `last_cpu`. */
static bool escapes(int cpu, int last_cpu)
{
    int gate[2];
    cr_assert_eq(pipe(gate), 0);
    pid_t pid = fork();
    if (pid == 0) {
        close(gate[1]);
        if (read(gate[0], &(char){0}, 1) == 0 && fork() == 0)
            _exit(events_pin(0, cpu) < 0 || events_pin(0, last_cpu) < 0);
        sched_yield();
        _exit(wait(NULL) < 0);
    }
    struct events events;
    assert_ok(events_open(&events, &pmu, &ring, pid) ?: events_enable(&events));
    close(gate[0]);
    close(gate[1]);
    cr_assert_eq(waitpid(pid, NULL, 0), pid);
    struct task_counts counts = {0};
    for (struct ring_record record; ring_next(&ring, &record);)
        assert_ok(task_counts_add(&counts, &record));
    cr_assert_eq(counts.tasks.count, 1);
    assert_ok(task_counts_observe(&counts));
    bool escaped =
        events_were_escaped(&events, events_read(&events)) || task_counts_has_missing(&counts);
    events_close(&events);
    task_counts_finish(&counts);
    return escaped;
}

Test(task_counts, a_process_that_lives_on_is_not_missed)
{
    struct task_counts counts = {0};
    struct ring_record record = {{PERF_RECORD_FORK}, .fork = {getpid(), getppid()}};
    assert_ok(task_counts_add(&counts, &record) ?: task_counts_observe(&counts));
    cr_assert_not(task_counts_has_missing(&counts));
    record.fork.parent = getpid();
    for (int i = 0; i < 50; i++)
        assert_ok(task_counts_add(&counts, &record));
    assert_ok(task_counts_observe(&counts));
    cr_assert(task_counts_has_missing(&counts), "it has no 50 threads");
    task_counts_finish(&counts);
}

Test(events, a_run_that_stays_is_never_flagged)
{
    set_up();
    for (int i = 0; i < 30; i++)
        cr_assert_not(escapes(pmu.cpu, pmu.cpu));
}

Test(events, a_child_that_leaves_is_always_noticed)
{
    set_up();
    if (other_cpu < 0)
        cr_skip_test("there is only one CPU");
    for (int i = 0; i < 10; i++)
        cr_assert(escapes(other_cpu, i % 2 ? other_cpu : pmu.cpu));
}
