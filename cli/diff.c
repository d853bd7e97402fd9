/* hwcov diff: what one coverage file has and another has not; or what is new in a build. */
#include <sys/stat.h>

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

static int check_loss(const struct settings *settings, bool has_lost)
{
    fflush(stdout); /* ahead of the message */
    if (settings->fail_on_loss && has_lost)
        return fail(ERROR_TARGET, "coverage was lost, and --fail-on-loss was given");
    return 0;
}

static int compare_profiles(const struct settings *settings, const struct profile profiles[2])
{
    struct diff diff;
    int result = diff_init(&diff, profiles, &settings->analysis);
    if (result == 0)
        result = settings->json ? format_diff_json(stdout, &diff)
                                : format_diff_table(stdout, &diff, settings->rows);
    result =
        result
            ?: check_loss(settings, diff.counts[DIFF_LOST][METRIC_BLOCKS] || diff.edges[DIFF_LOST]);
    diff_finish(&diff);
    return result;
}

static int show_versions(const struct settings *settings, const struct versions *versions,
                         const struct analysis *new)
{
    struct version_diff diff;
    int result = version_diff_init(&diff, versions, new, analysis_is_filtered(&settings->analysis));
    if (result == 0)
        result = settings->json ? format_versions_json(stdout, &diff)
                                : format_versions_table(stdout, &diff, settings->rows);
    result = result ?: check_loss(settings, diff.lost);
    version_diff_finish(&diff);
    return result;
}

/* Two profiles whose modules turn out to have no other versions are compared as they are. */
static int compare_versions(const struct settings *settings, const char *old,
                            const struct profile profiles[2])
{
    struct analysis new;
    struct versions versions = {0};
    int result = analysis_init(&new, &profiles[VERSION_NEW], &settings->analysis)
                     ?: versions_init_for(&versions, &(text_list){&old, 1}, &new,
                                          &settings->analysis.binaries);
    if (result == 0 && !versions.diffs.count && profiles[VERSION_OLD].origin &&
        profiles[VERSION_NEW].origin)
        result = compare_profiles(settings, profiles);
    else if (result == 0)
        result = show_versions(settings, &versions, &new);
    versions_finish(&versions);
    analysis_finish(&new);
    return result;
}

static int read_binary(struct profile *profile, const char *path)
{
    struct module_store *store = NULL;
    const struct module *module;
    int result = module_store_create(&store) ?: module_store_open(store, path, &module);
    result = result ?: profile_of_no_runs(profile, module);
    module_store_destroy(store);
    return result;
}

static bool has_module_not_in(const struct profile *profile, const struct profile *other)
{
    vec_each (module, &profile->modules)
        if (!profile_find_module(other, module->build_id))
            return true;
    return false;
}

static int compare(const struct settings *settings, const char *old, const char *new,
                   struct profile profiles[2])
{
    struct stat status;
    bool is_file = stat(new, &status) == 0 && S_ISREG(status.st_mode);
    bool has_runs[2] = {versions_is_coverage(old), !is_file || versions_is_coverage(new)};
    int result = has_runs[VERSION_OLD] ? profile_read(&profiles[VERSION_OLD], old) : 0;
    result =
        result ?: (has_runs[VERSION_NEW] ? profile_read : read_binary)(&profiles[VERSION_NEW], new);
    if (result < 0)
        return result;
    if (!has_runs[VERSION_OLD] || !has_runs[VERSION_NEW])
        return settings->fail_on_loss
                   ? fail(ERROR_USAGE, "--fail-on-loss needs the coverage of both versions; give "
                                       "two folders that `hwcov cov` wrote")
                   : compare_versions(settings, old, profiles);
    if (has_module_not_in(&profiles[0], &profiles[1]) &&
        has_module_not_in(&profiles[1], &profiles[0]))
        return compare_versions(settings, old, profiles);
    return compare_profiles(settings, profiles);
}

static int run(struct cli_arguments *arguments)
{
    const struct settings *settings = arguments->settings;
    const text_list *paths = &arguments->operands;
    if (paths->count != 2)
        return cli_exit_code(
            fail(ERROR_USAGE, "give two coverage files, their folders, or binaries: OLD NEW"));
    struct profile profiles[2] = {0};
    int result = reports_check_analysis(&settings->analysis)
                     ?: compare(settings, paths->items[0], paths->items[1], profiles);
    profile_finish(&profiles[0]);
    profile_finish(&profiles[1]);
    return cli_exit_code(result);
}

#define AT(field) offsetof(struct settings, field)

static const struct option_row options[] = {
    {"top", 0, OPTION_NUMBER, AT(rows), "N", "list N functions of each kind (default 50)"},
    {"json", 0, OPTION_FLAG, AT(json), NULL, "print all of it as JSON"},
    {"fail-on-loss", 0, OPTION_FLAG, AT(fail_on_loss), NULL, "exit 1 if a block or edge was lost"},
    ANALYSIS_OPTIONS(AT(analysis)),
    {0},
};

const struct cli_command diff_command = {
    .name = "diff",
    .summary = "Show coverage gained and lost, or the changed functions of a new build",
    .usage = "[OPTIONS] OLD NEW",
    .example = "hwcov diff report-monday report-friday",
    .options = options,
    .settings_size = sizeof(struct settings),
    .defaults = &(const struct settings){.rows = DEFAULT_ROWS},
    .run = run,
};
