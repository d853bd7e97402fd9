/* hwcov frontier: the branches that block the most, and the seeds that come to them. */
#include <string.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/reports.h"
#include "coverage/profile/moved.h"

enum {
    DEFAULT_ROWS = 10
};

struct settings {
    const char *folder, *attempts;
    text_list inputs, changed_from;
    uint64_t rows, seeds;
    bool json;
    struct analysis_options analysis;
};

static int export_seeds(const struct settings *settings, const struct frontier *frontier,
                        struct attempts *attempts, const char *path)
{
    if (!frontier->seeds.count)
        return fail(ERROR_INPUT, "%s has no inputs to choose from; profile a corpus, with -i",
                    frontier->analysis->profile->origin);
    int copied = frontier_export_seeds(frontier, settings->folder, settings->seeds ?: DEFAULT_ROWS,
                                       attempts);
    if (copied <= 0)
        return copied
                   ?: fail(ERROR_INPUT, "no seed is where it was when it was profiled; give "
                                        "their new folder with -i");
    log_info("copied %d seed%s to %s, and counted the attempts in %s", copied,
             copied == 1 ? "" : "s", settings->folder, path);
    return attempts_write(attempts, path);
}

static int find_changes(const struct settings *settings, const struct analysis *analysis,
                        struct changes *changes)
{
    struct versions versions;
    changes_finish(changes);
    int result = versions_init_for(&versions, &settings->changed_from, analysis,
                                   &settings->analysis.binaries);
    result = result ?: changes_add(changes, &versions);
    versions_finish(&versions);
    return result;
}

static int rank(const struct settings *settings, struct analysis *analysis)
{
    char *path = settings->attempts ? text_format("%s", settings->attempts)
                                    : reports_path_beside(analysis->profile, ATTEMPTS_FILE_NAME);
    if (!path)
        return -ERROR_MEMORY;
    struct attempts attempts;
    struct frontier frontier = {0};
    struct report_survey survey = {0};
    int result = attempts_read(&attempts, path) ?: reports_read_survey(analysis->profile, &survey);
    if (result == 0 && settings->changed_from.count)
        result = find_changes(settings, analysis, &survey.changes);
    changes_mark(&survey.changes, analysis);
    result = result ?: frontier_init(&frontier, analysis, &attempts, &survey.verdicts);
    result = result ?: frontier_name_settings(&frontier, settings->rows);
    if (result == 0 && settings->folder)
        result = export_seeds(settings, &frontier, &attempts, path);
    if (result == 0)
        result = (settings->json ? format_frontier_json : format_frontier_table)(stdout, &frontier,
                                                                                 settings->rows);
    frontier_finish(&frontier);
    reports_finish_survey(&survey);
    attempts_finish(&attempts);
    free(path);
    return result;
}

static int run(struct cli_arguments *arguments)
{
    const struct settings *settings = arguments->settings;
    if (arguments->operands.count != 1)
        return cli_exit_code(
            fail(ERROR_USAGE, "give one coverage file, or the folder that `hwcov cov` wrote"));
    if (settings->seeds && !settings->folder)
        return cli_exit_code(fail(ERROR_USAGE, "--seeds needs a folder to copy them to: -o DIR"));
    struct profile profile = {0};
    struct analysis analysis = {0};
    int result = reports_check_analysis(&settings->analysis);
    result = result ?: profile_read(&profile, arguments->operands.items[0]);
    result = result ?: profile_find_moved_inputs(&profile, &settings->inputs);
    result = result ?: analysis_init(&analysis, &profile, &settings->analysis);
    result = result ?: rank(settings, &analysis);
    analysis_finish(&analysis);
    profile_finish(&profile);
    return cli_exit_code(result);
}

#define AT(field) offsetof(struct settings, field)

static const struct option_row options[] = {
    {"top", 0, OPTION_NUMBER, AT(rows), "N", "list N branches and N seeds (default 10)"},
    {"json", 0, OPTION_FLAG, AT(json), NULL, "print the lists as JSON"},
    {"output", 'o', OPTION_TEXT, AT(folder), "DIR",
     "copy the best seeds here, which counts as an attempt on their branches"},
    {"seeds", 0, OPTION_NUMBER, AT(seeds), "N", "how many to copy (default 10)",
     .most = CORPUS_MAX_INPUTS},
    {"input", 'i', OPTION_LIST, AT(inputs), "DIR",
     "where the profiled inputs are, if they have moved away from the report"},
    {"changed-from", 0, OPTION_LIST, AT(changed_from), "OLD",
     "favour code that this binary, folder or report lacks"},
    {"attempts", 0, OPTION_TEXT, AT(attempts), "FILE",
     "count attempts here, not in attempts.hwcov beside the coverage file"},
    ANALYSIS_OPTIONS(AT(analysis)),
    {0},
};

static const char notes[] =
    "  The risky sites are: copy and allocation (memcpy, read, malloc and their kin, with a\n"
    "  computed size), string (strcpy, sprintf and their kin), format (printf with a format\n"
    "  that is not constant), division (by a variable) and indexed_store. Calls are known\n"
    "  by name, so a stripped static program shows only the last two kinds and `rep movs`.\n"
    "  Virtual calls are not followed.\n";

const struct cli_command frontier_command = {
    .name = "frontier",
    .summary = "Rank one-sided branches and seeds by the risky code behind them",
    .usage = "[OPTIONS] COVERAGE",
    .example = "hwcov frontier -o best-seeds report",
    .notes = notes,
    .options = options,
    .settings_size = sizeof(struct settings),
    .defaults = &(const struct settings){.rows = DEFAULT_ROWS},
    .run = run,
};
