#include "cli/reports.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "coverage/analysis/symbol_list.h"

struct threshold {
    enum metric metric;
    double percent;
};

static int parse_threshold(const char *text, struct threshold *threshold)
{
    const char *number = text;
    threshold->metric = METRIC_BLOCKS;
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        size_t length = strlen(metric_names[metric]);
        if (strncmp(text, metric_names[metric], length) == 0 && text[length] == '=') {
            threshold->metric = metric;
            number = text + length + 1;
        }
    }
    char *end;
    threshold->percent = strtod(number, &end);
    if (end > number && !end[strspn(end, " %")] && threshold->percent >= 0 &&
        threshold->percent <= 100)
        return 0;
    return fail(ERROR_USAGE,
                "--fail-under needs a percentage from 0 to 100, perhaps after functions=, blocks=, "
                "branches= or lines=, not '%s'",
                text);
}

static int apply_threshold(const char *text, const struct analysis *analysis)
{
    struct threshold threshold;
    int result = parse_threshold(text, &threshold);
    struct ratio ratio = analysis->ratios[threshold.metric];
    const char *name = metric_names[threshold.metric];
    if (result < 0 || ratio_percent(ratio) >= threshold.percent)
        return result;
    if (!ratio.total)
        return fail(ERROR_INPUT, "there are no %s for --fail-under to count; use blocks", name);
    return fail(ERROR_TARGET, "%" PRIu32 " of %" PRIu32 " %s are covered: %.2f%% is under %g%%",
                ratio.covered, ratio.total, name, ratio_percent(ratio), threshold.percent);
}

int reports_check_analysis(const struct analysis_options *options)
{
    vec_each (map, &options->source_maps)
        if (!strchr(*map, '='))
            return fail(ERROR_USAGE, "--source-map needs OLD=NEW, not '%s'", *map);
    int result = 0;
    vec_each (argument, &options->symbol_lists) {
        const char *path = symbol_list_path(*argument);
        symbol_list list = {0};
        /* A pipe can be read only once. */
        struct stat status;
        if (stat(path, &status) != 0 || !S_ISFIFO(status.st_mode))
            result = result ?: symbol_list_read(&list, path);
        symbol_list_finish(&list);
    }
    return result;
}

int reports_prepare(const struct report_settings *settings)
{
    if (!settings->folder)
        return fail(ERROR_USAGE, "give a folder for the results with -o DIR");
    if (settings->data_only && (settings->thresholds.count || settings->history ||
                                analysis_is_filtered(&settings->analysis)))
        return fail(ERROR_USAGE, "--data-only makes no report for --fail-under, --history or a "
                                 "filter; give those to `hwcov merge`");
    int result = reports_check_analysis(&settings->analysis);
    vec_each (text, &settings->thresholds)
        result = result ?: parse_threshold(*text, &(struct threshold){0});
    result = result ?: file_make_shared_folder(settings->folder);
    if (result == 0 && access(settings->folder, W_OK) != 0)
        return fail_errno("cannot write to %s", settings->folder);
    return result;
}

char *reports_path_beside(const struct profile *profile, const char *name)
{
    int folder_length = text_base_name(profile->origin) - profile->origin;
    return text_format("%.*s%s", folder_length, profile->origin, name);
}

int reports_read_survey(const struct profile *profile, struct report_survey *survey)
{
    char *path = reports_path_beside(profile, VERDICTS_FILE_NAME);
    char *folder = reports_path_beside(profile, ".");
    int result = path && folder ? verdicts_read(&survey->verdicts, path) : -ERROR_MEMORY;
    result = result ?: changes_read(&survey->changes, folder);
    free(folder);
    free(path);
    return result;
}

void reports_finish_survey(struct report_survey *survey)
{
    verdicts_finish(&survey->verdicts);
    changes_finish(&survey->changes);
}

/* The reports are of use without it. */
static int take_survey(struct frontier *frontier, struct report_survey *survey)
{
    if (!survey->solver || !frontier->branches.count)
        return 0;
    struct solver *solver;
    if (solver_create(survey->solver, &solver) < 0 ||
        solver_survey(solver, frontier, &survey->verdicts) < 0)
        log_info("the frontier does not tell which branches the input decides: %s",
                 error_message());
    solver_destroy(solver);
    return frontier_apply(frontier, &survey->verdicts);
}

/* A file from an earlier report would pass for this one's. */
static int write_verdicts(const struct verdicts *verdicts, const char *folder)
{
    char *path = text_format("%s/" VERDICTS_FILE_NAME, folder);
    int result = path ? 0 : -ERROR_MEMORY;
    if (path && verdicts->list.count)
        result = verdicts_write(verdicts, path);
    else if (path)
        unlink(path);
    free(path);
    return result;
}

static int write_formats(const struct report_settings *settings, const struct analysis *analysis,
                         struct report_survey *survey)
{
    char *path = text_format("%s/" ATTEMPTS_FILE_NAME, settings->folder);
    struct attempts attempts = {0};
    struct frontier frontier = {0};
    if (path && attempts_read(&attempts, path) < 0) {
        log_warning("%s", error_message());
        attempts_finish(&attempts);
    }
    struct report report = {analysis, &frontier, settings->formats};
    int result = frontier_init(&frontier, analysis, &attempts, &survey->verdicts);
    result = result ?: take_survey(&frontier, survey);
    result = result ?: frontier_name_settings(&frontier, SIZE_MAX);
    result = result ?: write_verdicts(&survey->verdicts, settings->folder);
    result = result ?: formats_write_all(&report, settings->folder, settings->history);
    frontier_finish(&frontier);
    attempts_finish(&attempts);
    free(path);
    return result;
}

int reports_write(const struct report_settings *settings, const struct profile *profile,
                  struct report_survey *survey)
{
    char *path = text_format("%s/" PROFILE_FILE_NAME, settings->folder);
    int result = path ? profile_write(profile, path) : -ERROR_MEMORY;
    free(path);
    result = result ?: changes_write(&survey->changes, settings->folder);
    if (result < 0 || settings->data_only)
        return result ?: write_verdicts(&survey->verdicts, settings->folder);
    struct analysis analysis;
    result = analysis_init(&analysis, profile, &settings->analysis);
    changes_mark(&survey->changes, &analysis);
    result = result ?: write_formats(settings, &analysis, survey);
    result = result ?: format_table(stdout, &analysis, settings->rows);
    fflush(stdout); /* ahead of the messages */
    if (result == 0)
        log_info("the reports are in %s; start with index.html", settings->folder);
    vec_each (text, &settings->thresholds)
        result = result ?: apply_threshold(*text, &analysis);
    analysis_finish(&analysis);
    return result;
}
