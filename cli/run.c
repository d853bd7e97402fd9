/* hwcov run: one run, with the program's own streams and status. */
#include "base/file.h"
#include "cli/commands.h"
#include "cli/foreground.h"

struct settings {
    const char *edges, *map, *record;
    bool wait_children, strict;
};

static int report_gaps(const struct hwcov_coverage *coverage, bool strict)
{
    if (!coverage->gaps)
        return 0;
    error_set("the coverage is incomplete: %lu gaps in the trace (%lu overflows, %lu truncations, "
              "%lu damaged, %lu in missing or changed code)",
              coverage->gaps, coverage->overflows, coverage->truncations, coverage->damage,
              coverage->missing_code);
    if (!strict)
        log_warning("%s", error_message());
    return strict ? -ERROR_TARGET : 0;
}

static int run(struct cli_arguments *arguments)
{
    const struct settings *settings = arguments->settings;
    struct hwcov_target_options options = {
        .flags = HWCOV_TARGET_HEAP_STACKS | HWCOV_TARGET_SYMBOLIZE | HWCOV_TARGET_IJON_EXTREMES,
        .record_folder = settings->record};
    /* A simulated peer comes with simulated time. */
    options.flags |= arguments->target.socket ? 0 : HWCOV_TARGET_REAL_CLOCK;
    options.flags |= settings->edges ? HWCOV_TARGET_EDGES : 0;
    options.flags |= settings->wait_children ? HWCOV_TARGET_WAIT_CHILDREN : 0;
    /* Before the run, so that a long one is not wasted on a path that cannot be written. */
    int result = settings->edges ? file_output_check(settings->edges) : 0;
    if (result == 0 && settings->map)
        result = file_output_check(settings->map);
    struct hwcov_target *target = NULL;
    const struct hwcov_run *ran = NULL;
    result = result ?: foreground_run(&arguments->target, options, 0, &target, &ran);
    result = result ?: cli_write_coverage(ran->coverage, settings->edges, settings->map);
    result = result ?: report_gaps(ran->coverage, settings->strict);
    int code = EXIT_OWN_FAILURE;
    if (result == 0)
        code = cli_shell_code(ran->status);
    else
        cli_exit_code(result);
    hwcov_target_destroy(target);
    return code;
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

static const char notes[] =
    "  The program keeps hwcov's streams and gets its signals. The exit code is the\n"
    "  program's, or 128 plus its signal; 125 is a failure of hwcov's own. Processes that\n"
    "  outlast the program get half a second. To profile a daemon, give --wait-children and\n"
    "  stop it with Ctrl-C.\n";

const struct cli_command run_command = {
    .name = "run",
    .summary = "Run a program once, and write its coverage",
    .usage = "[OPTIONS] [TARGET-OPTIONS] -- PROGRAM [ARGS]",
    .example = "hwcov run --edges edges.txt -- readelf -h /bin/true",
    .notes = notes,
    .options = options,
    .settings_size = sizeof(struct settings),
    .target = CLI_NEEDS_TARGET,
    .usage_exit = EXIT_OWN_FAILURE,
    .run = run,
};
