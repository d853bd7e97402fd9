/* hwcov run: one run, with the program's own streams and status. */
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "cli/commands.h"
#include "cli/foreground.h"

struct settings {
    const char *edges, *map, *record;
    bool wait_children, strict;
};

static int report_losses(const struct trace_losses *losses, bool strict)
{
    if (!trace_losses_total(losses))
        return 0;
    error_set("the coverage is incomplete: %lu gaps in the trace (%lu overflows, %lu truncations, "
              "%lu damaged, %lu in missing or changed code)",
              trace_losses_total(losses), losses->overflows, losses->truncations, losses->damage,
              losses->missing_code);
    if (!strict)
        log_warning("%s", error_message());
    return strict ? -ERROR_TARGET : 0;
}

static int run_and_write(struct runner *runner, const struct settings *settings, int *status)
{
    struct run_result outcome;
    int result = foreground_run(runner, 0, &outcome) ?: runner_save_recording(runner);
    if (result < 0)
        return result;
    *status = outcome.status;
    if (settings->edges)
        result = edge_set_save(outcome.edges, settings->edges);
    if (result == 0 && settings->map)
        result = file_write(settings->map, outcome.map, runner_map_size(runner));
    return result ?: report_losses(&outcome.losses, settings->strict);
}

static int run(struct cli_arguments *arguments)
{
    const struct settings *settings = arguments->settings;
    arguments->target.clock = arguments->target.clock ?: CLOCK_KIND_REAL;
    arguments->target.heap.full_stacks = true;
    /* Looking names up runs library code, which would count as the program's. */
    arguments->target.heap.symbolize = !settings->edges && !settings->map && !settings->record;
    struct runner_options options = {
        .target = &arguments->target,
        .input = RUNNER_INPUT_INHERITED,
        .single_run = true,
        .exact = settings->edges != NULL,
        .record_folder = settings->record,
        .waits_for_children = settings->wait_children,
        .stdout_fd = STDOUT_FILENO,
        .stderr_fd = STDERR_FILENO,
    };
    struct runner *runner = NULL;
    int status = 0;
    /* Before the run, so that a long one is not wasted on a path that cannot be written. */
    int result = (settings->edges ? file_output_check(settings->edges) : 0)
                     ?: (settings->map ? file_output_check(settings->map) : 0)
                     ?: runner_create(&options, &runner)
                     ?: run_and_write(runner, settings, &status);
    int code = cli_exit_code(result);
    runner_destroy(runner);
    if (code)
        return EXIT_OWN_FAILURE;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

#define AT(field) offsetof(struct settings, field)

static const struct option_row options[] = {
    {"edges", 0, OPTION_TEXT, AT(edges), "FILE", "write each edge with its exact count"},
    {"map", 0, OPTION_TEXT, AT(map), "FILE", "write the raw AFL map"},
    {"record", 0, OPTION_TEXT, AT(record), "DIR",
     "save the trace and its code, for `hwcov decode`"},
    {"wait-children", 0, OPTION_FLAG, AT(wait_children), NULL,
     "go on until every descendant has ended, as for a daemon"},
    {"strict", 0, OPTION_FLAG, AT(strict), NULL, "fail if trace was lost"},
    {0},
};

const struct cli_command run_command = {
    .name = "run",
    .summary = "Run a program once, and write its coverage",
    .usage = "[OPTIONS] [TARGET-OPTIONS] -- PROGRAM [ARGS]",
    .example = "hwcov run --edges edges.txt -- readelf -h /bin/true",
    .options = options,
    .settings_size = sizeof(struct settings),
    .target = CLI_NEEDS_TARGET,
    .usage_exit = EXIT_OWN_FAILURE,
    .run = run,
};
