/* Prints the microseconds that capture adds to a run that does nothing: the whole of a round trip
 * with the source, less one without. So it has what the kernel does for the events at each fork,
 * context switch and exit. "software" stands in for a trace unit, and leaves out its driver.
 *
 * As in hwcov, a server forks the workers, and a worker does one run or all of them. */
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "collector/perf/perf.h"

#define RUNS 2000
#define TURNS 200 /* between the two sides, so that a change of load meets both */

struct side {
    struct source *source; /* or NULL */
    int orders, answers;
    pid_t server, worker;
    uint64_t times[RUNS];
};

static struct space *space;
static bool forks;

static void check(int result)
{
    if (result >= 0)
        return;
    fprintf(stderr, "%s\n", error_message());
    exit(1);
}

static void tell(int fd, pid_t word)
{
    if (write(fd, &word, sizeof word) != sizeof word)
        _exit(1);
}

static pid_t hear(int fd)
{
    pid_t word;
    if (read(fd, &word, sizeof word) != sizeof word)
        _exit(1);
    return word;
}

static _Noreturn void serve(int orders, int answers)
{
    for (;; tell(answers, 0)) {
        hear(orders);
        pid_t pid = _Fork();
        if (pid == 0) {
            do {
                tell(answers, getpid());
                hear(orders);
            } while (!forks);
            _exit(0);
        }
        waitpid(pid, NULL, 0);
    }
}

static void start_server(struct side *side)
{
    int orders[2], answers[2];
    check(pipe(orders) < 0 || pipe(answers) < 0 ? fail_errno("cannot create a pipe") : 0);
    side->server = fork();
    if (side->server == 0) {
        close(orders[1]);
        serve(orders[0], answers[1]);
    }
    check(side->server < 0 ? fail_errno("cannot fork") : 0);
    side->orders = orders[1];
    side->answers = answers[0];
}

static uint64_t time_one_run(struct side *side)
{
    struct source *source = side->source;
    uint64_t start = clock_now();
    if (!side->worker) {
        check(source ? source->ops->before_fork(source, side->server, space) : 0);
        tell(side->orders, 0);
        side->worker = hear(side->answers);
    }
    check(source ? source->ops->begin(source, side->worker, space) : 0);
    tell(side->orders, 0);
    side->worker = hear(side->answers);
    struct source_output output = {.process_waits = side->worker != 0};
    check(source ? source->ops->end(source, &output) : 0);
    return clock_now() - start;
}

static int compare_times(const void *a, const void *b)
{
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static double median_microseconds(struct side *side)
{
    qsort(side->times, RUNS, sizeof *side->times, compare_times);
    uint64_t median = side->times[RUNS / 2];
    return (double)median / 1000;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: %s software|pt|etm snapshot|fork\n", argv[0]);
        return 2;
    }
    forks = strcmp(argv[2], "fork") == 0;
    static struct side plain, traced;
    start_server(&plain);
    start_server(&traced);
    const struct source_ops *ops = &source_traceless_ops;
    if (strcmp(argv[1], "software") != 0)
        check(source_choose(strcmp(argv[1], "pt") == 0 ? SOURCE_PT : SOURCE_ETM, &ops));
    check(space_create(&space) ?: ops->create(&(struct source_config){0}, &traced.source));
    for (size_t first = 0; first < RUNS; first += RUNS / TURNS) {
        for (size_t i = first; i < first + RUNS / TURNS; i++)
            plain.times[i] = time_one_run(&plain);
        for (size_t i = first; i < first + RUNS / TURNS; i++)
            traced.times[i] = time_one_run(&traced);
    }
    printf("%.2f\n", median_microseconds(&traced) - median_microseconds(&plain));
    return 0;
}
