/* hwcov cov: what a corpus, or one command, reaches. */
#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/foreground.h"
#include "cli/progress.h"
#include "cli/reports.h"
#include "cli/saved_target.h"
#include "coverage/profile/profiler.h"
#include "forkserver/contest/contest.h"
#include "lib/internal.h"

#define DEFAULT_FOLDER "hwcov-report"

enum {
    DEFAULT_TIMEOUT_MS = 5000
};

struct settings {
    text_list inputs;
    const char *shard;
    uint64_t jobs, timeout_ms;
    bool queue_only;
    struct report_settings reports;
};

struct shard {
    uint64_t number, count;
};

static int parse_shard(const char *text, struct shard *shard)
{
    char copy[64], *rest = copy;
    snprintf(copy, sizeof copy, "%s", text);
    if (text_to_number(strsep(&rest, "/"), &shard->number) && rest &&
        text_to_number(rest, &shard->count) && shard->number && shard->number <= shard->count)
        return 0;
    return fail(ERROR_USAGE, "--shard needs I/N, with I from 1 to N, not '%s'", text);
}

static int check_usage(const struct cli_arguments *arguments, struct shard *shard)
{
    const struct settings *settings = arguments->settings;
    if (settings->inputs.count)
        return settings->shard ? parse_shard(settings->shard, shard) : 0;
    if (!arguments->target.argv)
        return fail(ERROR_USAGE, "no program given; usage: hwcov cov %s", cov_command.usage);
    if (settings->shard)
        return fail(ERROR_USAGE, "--shard splits a corpus; give one with -i");
    for (const char *const *word = arguments->target.argv; *word; word++)
        if (strcmp(*word, "@@") == 0)
            return fail(ERROR_USAGE, "@@ stands for an input; give the inputs with -i");
    return 0;
}

/* Paths are whole, so that later commands find the inputs from any folder. */
static int list_inputs(const struct settings *settings, struct corpus *corpus)
{
    unsigned parts = CORPUS_QUEUE | (settings->queue_only ? 0 : CORPUS_CRASHES | CORPUS_HANGS);
    int result = corpus_exclude(corpus, settings->reports.folder);
    vec_each (given, &settings->inputs) {
        char *whole = realpath(*given, NULL);
        result = result ?: corpus_add(corpus, whole ?: *given, parts);
        free(whole);
    }
    if (result == 0 && !corpus->inputs.count)
        return fail(ERROR_INPUT,
                    "%s has no inputs that can be used; give -i a file, a folder of "
                    "files or an AFL output folder",
                    settings->inputs.items[0]);
    return result;
}

static int replay(struct cli_arguments *arguments, const struct corpus *corpus,
                  struct profile *profile)
{
    const struct settings *settings = arguments->settings;
    struct progress progress = {0};
    struct profiler_options options = {
        &arguments->target, settings->timeout_ms ?: DEFAULT_TIMEOUT_MS,
        progress_pool(&progress, settings->jobs ?: target_default_jobs(&arguments->target))};
    int result = contest_hold(&arguments->target, (struct runner_options){.exact = true}, corpus,
                              options.timeout_ms, NULL);
    result = result ?: profile_corpus(profile, corpus, &options);
    progress_finish(&progress);
    return result;
}

static void describe_end(const char *program, const struct hwcov_run *outcome)
{
    int status = outcome->status;
    if (outcome->timed_out)
        log_info("%s ran out of time", program);
    else if (WIFSIGNALED(status))
        log_info("%s ended by signal %d (%s)", program, WTERMSIG(status),
                 strsignal(WTERMSIG(status)));
    else if (WEXITSTATUS(status))
        log_info("%s exited with %d", program, WEXITSTATUS(status));
}

static int run_once(const struct cli_arguments *arguments, struct profile *profile)
{
    const struct settings *settings = arguments->settings;
    const struct target *target = &arguments->target;
    struct hwcov_target_options options = {.flags = HWCOV_TARGET_EDGES | HWCOV_TARGET_WAIT_CHILDREN,
                                           .unpacked_folder = target->unpacked_folder};
    struct hwcov_target *handle = NULL;
    const struct hwcov_run *outcome = NULL;
    int result = foreground_run(target, options, settings->timeout_ms, &handle, &outcome);
    result =
        result ?: profile_run(profile, target, target_runner(handle), target_last_result(handle));
    if (result == 0)
        describe_end(target->argv[0], outcome);
    hwcov_target_destroy(handle);
    return result;
}

static int check_reached(const struct profile *profile)
{
    vec_each (module, &profile->modules)
        if (module->spans.count)
            return 0;
    if (!profile->totals.runs)
        return 0;
    return fail(ERROR_TARGET, "no code in scope ran; check --module, --range and --exclude, or try "
                              "the program with `hwcov doctor`");
}

static int check_complete(const struct profile_totals *totals)
{
    if (totals->not_run)
        return fail(ERROR_TARGET, "interrupted: the results lack %" PRIu64 " input%s",
                    totals->not_run, totals->not_run == 1 ? "" : "s");
    if (totals->skipped && !totals->runs)
        return fail(ERROR_INPUT, "no input could be read; check their permissions");
    return 0;
}

static int write_reports(const struct cli_arguments *arguments, const struct profile *profile)
{
    const struct settings *settings = arguments->settings;
    struct solver_options solver = {&arguments->target, settings->timeout_ms ?: DEFAULT_TIMEOUT_MS};
    struct report_survey survey = {0};
    if (settings->inputs.count && !profile->totals.not_run) {
        solver.cancelled = progress_catch_interrupts();
        survey.solver = &solver;
    }
    int result = 0;
    vec_each (folder, &settings->inputs)
        result = result ?: changes_read(&survey.changes, *folder);
    result = result ?: reports_write(&settings->reports, profile, &survey);
    reports_finish_survey(&survey);
    return result;
}

static int run(struct cli_arguments *arguments)
{
    struct settings *settings = arguments->settings;
    settings->reports.folder = settings->reports.folder ?: DEFAULT_FOLDER;
    struct shard shard = {1, 1};
    struct saved_target saved = {0};
    struct corpus corpus = {0};
    struct profile profile = {0};
    int result = check_usage(arguments, &shard);
    if (result == 0 && settings->inputs.count) {
        result =
            list_inputs(settings, &corpus)
                ?: saved_target_complete(&saved, settings->inputs.items[0], &arguments->target);
        corpus_keep_shard(&corpus, shard.number - 1, shard.count);
    }
    if (result == 0 && arguments->target.source == SOURCE_NONE)
        result = fail(ERROR_USAGE, "--source none gives no coverage; choose another source");
    /* Counts do not come from the map, so its folding is nothing to warn of. */
    arguments->target.map_size = NUMBERING_MAX_SIZE;
    result = result ?: reports_prepare(&settings->reports);
    arguments->target.unpacked_folder = settings->reports.folder;
    if (result == 0)
        result = settings->inputs.count ? replay(arguments, &corpus, &profile)
                                        : run_once(arguments, &profile);
    result = result ?: check_reached(&profile);
    result = result ?: write_reports(arguments, &profile);
    result = result ?: check_complete(&profile.totals);
    profile_finish(&profile);
    corpus_finish(&corpus);
    saved_target_finish(&saved);
    return cli_exit_code(result);
}

#define AT(field) offsetof(struct settings, field)

static const struct option_row options[] = {
    {"input", 'i', OPTION_LIST, AT(inputs), "INPUTS",
     "a file, a folder or an AFL output folder; without it, run PROGRAM once"},
    {"jobs", 'j', OPTION_NUMBER, AT(jobs), "N", "run N inputs at a time (default: one a core)",
     .most = POOL_MAX_JOBS},
    {"timeout", 't', OPTION_NUMBER, AT(timeout_ms), "MS",
     "the time limit of a run (default: 5000 with -i, else none)", .most = CORPUS_MAX_TIMEOUT_MS},
    {"shard", 0, OPTION_TEXT, AT(shard), "I/N", "replay only part I of N, counted from 1"},
    {"queue-only", 0, OPTION_FLAG, AT(queue_only), NULL, "leave out AFL's crashes and hangs"},
    REPORT_OPTIONS(AT(reports)),
    {0},
};

const struct cli_command cov_command = {
    .name = "cov",
    .summary = "Report what a corpus, or one command, covers",
    .usage = "[OPTIONS] [-i INPUTS] [-o DIR] [-- PROGRAM ARGS]",
    .example = "hwcov cov -i corpus -o report -- xmllint --noout @@",
    .options = options,
    .settings_size = sizeof(struct settings),
    .defaults = &(const struct settings){.reports.rows = REPORT_DEFAULT_ROWS},
    .target = CLI_OPTIONAL_TARGET,
    .run = run,
};
