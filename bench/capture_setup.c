/* Prints the median microseconds that capture adds to a run: the calls around a process that does
 * nothing. "software" stands in for a trace unit, and leaves out its driver and its filters. */
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "collector/perf/events.h"
#include "collector/source.h"

#define RUNS 2000

static struct pmu pmu = {.name = "the software PMU",
                         .root = "",
                         .attr = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY}};
static struct ring ring;
static struct events events;
static struct source *source;
static struct space *space;

static void check(int result)
{
    if (result >= 0)
        return;
    fprintf(stderr, "%s\n", error_message());
    exit(1);
}

static int begin(pid_t pid)
{
    if (source)
        return source->ops->begin(source, pid, space);
    return events_open(&events, &pmu, &ring, pid) ?: events_enable(&events);
}

static int end(void)
{
    if (source)
        return source->ops->end(source, &(struct source_output){0});
    events_close(&events);
    for (struct ring_record record; ring_next(&ring, &record);)
        ;
    return 0;
}

static uint64_t time_one_run(void)
{
    int gate[2];
    check(pipe(gate) < 0 ? fail_errno("cannot create a pipe") : 0);
    pid_t pid = fork();
    if (pid == 0) {
        close(gate[1]);
        _exit(read(gate[0], &(char){0}, 1) != 0);
    }
    check(pid < 0 ? fail_errno("cannot fork") : 0);
    uint64_t start = clock_now();
    check(begin(pid));
    uint64_t spent = clock_now() - start;
    close(gate[0]);
    close(gate[1]);
    waitpid(pid, NULL, 0);
    start = clock_now();
    check(end());
    return spent + clock_now() - start;
}

static int compare_times(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fprintf(stderr, "usage: %s software|pt|etm\n", argv[0]);
        return 2;
    }
    if (strcmp(argv[1], "software") == 0) {
        pmu.cpu = sched_getcpu();
        check(ring_init_records(&ring, &pmu));
    } else {
        const struct source_ops *ops;
        check(source_choose(strcmp(argv[1], "pt") == 0 ? SOURCE_PT : SOURCE_ETM, &ops)
                  ?: space_create(&space) ?: ops->create(&(struct source_config){0}, &source));
    }
    static uint64_t times[RUNS];
    for (size_t i = 0; i < RUNS; i++)
        times[i] = time_one_run();
    qsort(times, RUNS, sizeof *times, compare_times);
    uint64_t median = times[RUNS / 2];
    printf("%.2f\n", (double)median / 1000);
    return 0;
}
