/* The events of a run on this machine's kernel, with a software event for the trace unit. */
#include <sys/wait.h>
#include <unistd.h>

#include "collector/perf/census.h"
#include "collector/perf/events.h"
#include "tests/support/support.h"

static struct pmu pmu = {.name = "the software PMU",
                         .root = "",
                         .attr = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY}};
static struct ring ring;
static int other_cpu;

static void set_up(void)
{
    struct pmu_request request;
    assert_ok(pmu_request_init(&request));
    pmu.cpu = pmu_pick_cpu(NULL, &request, NULL);
    CPU_CLR(pmu.cpu, &request.cpus);
    other_cpu = pmu_pick_cpu(NULL, &request, NULL);
    if (ring_init_records(&ring, &pmu) < 0)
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
    struct census census = {0};
    for (struct ring_record record; ring_next(&ring, &record);)
        assert_ok(census_count(&census, &record));
    cr_assert_eq(census.tasks.count, 1);
    assert_ok(census_observe(&census));
    bool escaped = events_close(&events) || census_has_missing(&census);
    census_finish(&census);
    return escaped;
}

Test(census, a_process_that_lives_on_is_not_missed)
{
    struct census census = {0};
    struct ring_record record = {{PERF_RECORD_FORK}, .fork = {getpid(), getppid()}};
    assert_ok(census_count(&census, &record) ?: census_observe(&census));
    cr_assert_not(census_has_missing(&census));
    record.fork.parent = getpid();
    for (int i = 0; i < 50; i++)
        assert_ok(census_count(&census, &record));
    assert_ok(census_observe(&census));
    cr_assert(census_has_missing(&census), "it has no 50 threads");
    census_finish(&census);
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
