/* hwcov diff: what one coverage file has and another has not. */
#include "cli/commands.h"
#include "cli/reports.h"

enum {
    DEFAULT_ROWS = 50
};

struct settings {
    uint64_t rows;
    bool json, fail_on_loss;
    struct analysis_options analysis;
};

static int show(const struct settings *settings, const struct diff *diff)
{
    int result = settings->json ? format_diff_json(stdout, diff)
                                : format_diff_table(stdout, diff, settings->rows ?: DEFAULT_ROWS);
    fflush(stdout); /* ahead of the message */
    if (result == 0 && settings->fail_on_loss &&
        (diff->counts[DIFF_LOST][METRIC_BLOCKS] || diff->edges[DIFF_LOST]))
        return fail(ERROR_TARGET, "coverage was lost, and --fail-on-loss was given");
    return result;
}

static int run(struct cli_arguments *arguments)
{
    const struct settings *settings = arguments->settings;
    const text_list *paths = &arguments->operands;
    if (paths->count != 2)
        return cli_exit_code(
            fail(ERROR_USAGE, "give two coverage files, or their folders: OLD NEW"));
    struct profile profiles[2] = {0};
    struct diff diff = {0};
    int result = reports_check_analysis(&settings->analysis);
    result = result ?: profile_read(&profiles[0], paths->items[0]);
    result = result ?: profile_read(&profiles[1], paths->items[1]);
    result = result ?: diff_init(&diff, profiles, &settings->analysis);
    result = result ?: show(settings, &diff);
    diff_finish(&diff);
    profile_finish(&profiles[0]);
    profile_finish(&profiles[1]);
    return cli_exit_code(result);
}

#define AT(field) offsetof(struct settings, field)

static const struct option_row options[] = {
    {"top", 0, OPTION_NUMBER, AT(rows), "N", "list N functions each way (default 50)"},
    {"json", 0, OPTION_FLAG, AT(json), NULL, "print all of it as JSON"},
    {"fail-on-loss", 0, OPTION_FLAG, AT(fail_on_loss), NULL, "exit 1 if a block or edge was lost"},
    ANALYSIS_OPTIONS(AT(analysis)),
    {0},
};

const struct cli_command diff_command = {
    .name = "diff",
    .summary = "Show the coverage gained and lost between two profiles of one build",
    .usage = "[OPTIONS] OLD NEW",
    .example = "hwcov diff report-monday report-friday",
    .options = options,
    .settings_size = sizeof(struct settings),
    .run = run,
};
