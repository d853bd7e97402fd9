/* hwcov merge: coverage files in, their sum and its reports out. */
#include <string.h>

#include "cli/commands.h"
#include "cli/reports.h"

/* Reads each in turn, and checks it against those before it. */
static int read_parts(const text_list *paths, struct profile *parts)
{
    for (size_t i = 0; i < paths->count; i++) {
        int result = profile_read(&parts[i], paths->items[i]);
        bool is_related = i == 0 || !parts[i].modules.count;
        for (size_t earlier = 0; earlier < i && result >= 0; earlier++) {
            result = profile_check_builds(&parts[earlier], &parts[i]);
            is_related |= result > 0;
        }
        if (result < 0)
            return result;
        if (!is_related)
            log_warning("%s has no module in common with the files before it", parts[i].origin);
    }
    return 0;
}

static int run(struct cli_arguments *arguments)
{
    const text_list *paths = &arguments->operands;
    if (!paths->count)
        return cli_exit_code(fail(ERROR_USAGE, "give the coverage files, or their folders"));
    struct profile sum = {0}, *parts = calloc(paths->count, sizeof *parts);
    if (!parts)
        return cli_exit_code(fail_memory());
    int result = read_parts(paths, parts);
    result = result ?: reports_prepare(arguments->settings);
    result = result ?: profile_merge(&sum, parts, paths->count);
    if (result == 0 && paths->count == 1)
        sum.origin = strdup(parts[0].origin);
    struct report_survey survey = {0};
    for (size_t i = 0; i < paths->count; i++) {
        result = result ?: reports_read_survey(&parts[i], &survey);
        profile_finish(&parts[i]);
    }
    free(parts);
    result = result ?: reports_write(arguments->settings, &sum, &survey);
    reports_finish_survey(&survey);
    profile_finish(&sum);
    return cli_exit_code(result);
}

static const struct option_row options[] = {REPORT_OPTIONS(0), {0}};

const struct cli_command merge_command = {
    .name = "merge",
    .summary = "Add up coverage files, and write their reports",
    .usage = "[OPTIONS] -o DIR COVERAGE...",
    .example = "hwcov merge -o report shard-1 shard-2 old/coverage.hwcov",
    .options = options,
    .settings_size = sizeof(struct report_settings),
    .defaults = &(const struct report_settings){.rows = REPORT_DEFAULT_ROWS},
    .run = run,
};
