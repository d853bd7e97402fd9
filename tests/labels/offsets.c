/* label-offsets OPTION INPUT PROGRAM [ARGUMENTS]: the offsets of the input that a run's events
 * depend on. It is a program of its own, so that a server can be isolated with it. */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "forkserver/runner.h"
#include "translator/label_trace.h"

int main(int argc, char **argv)
{
    struct target target = {.argv = (const char *const *)argv + 3};
    struct runner *runner;
    struct run_result result;
    if (argc < 4 || target_set(&target, argv[1]) < 0 ||
        runner_create(&(struct runner_options){&target, .labels = true}, &runner) < 0 ||
        runner_run(runner, argv[2], strlen(argv[2]), 0, &result) < 0)
        errx(1, "%s", error_message());
    const struct label_trace *trace = runner_labels(runner);
    for (size_t i = 1; i < trace->node_count; i++)
        if (trace->nodes[i].op == LABEL_INPUT)
            printf("%u ", trace->nodes[i].detail);
    runner_destroy(runner);
    return 0;
}
