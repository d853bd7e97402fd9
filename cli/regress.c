/* hwcov regress: a store of crashes as regression tests. */
#include "triage/regress.h"

#include <string.h>

#include "base/file.h"
#include "cli/commands.h"
#include "cli/replay_options.h"
#include "cli/saved_target.h"
#include "triage/crashfile.h"
#include "triage/render.h"

struct settings {
    struct replay_settings replay;
    text_list fixed;
    const char *ticket, *junit, *json;
    bool update, strict;
};

#define AT(field) offsetof(struct settings, field)

static const struct option_row options[] = {
    {"junit", 0, OPTION_TEXT, AT(junit), "FILE", "write a JUnit report"},
    {"json", 0, OPTION_TEXT, AT(json), "FILE", "write a JSON report"},
    {"strict", 0, OPTION_FLAG, AT(strict), NULL, "also fail for buckets that are still open"},
    {"mark-fixed", 0, OPTION_LIST, AT(fixed), "BUCKET",
     "mark it as fixed; replay only if a program is given"},
    {"update", 0, OPTION_FLAG, AT(update), NULL,
     "mark as fixed every open bucket that proves to be"},
    {"ticket", 0, OPTION_TEXT, AT(ticket), "TEXT", "a reference to keep with what is marked"},
    REPLAY_OPTIONS("for one run; by default that of the triage"),
    {0},
};

static int mark(const struct settings *settings, const struct store *store, const char *name)
{
    struct bucket *bucket;
    int result =
        store_find(store, name, &bucket) ?: regress_mark_fixed(store, bucket, settings->ticket);
    if (result == 0)
        log_info("marked %s as fixed", bucket->name);
    return result;
}

/* A wrong name among several leaves all as they were. */
static int mark_named(const struct settings *settings, const struct store *store)
{
    struct bucket *bucket;
    int result = 0;
    vec_each (name, &settings->fixed)
        result = result ?: store_find(store, *name, &bucket);
    vec_each (name, &settings->fixed)
        result = result ?: mark(settings, store, *name);
    return result;
}

/* The results are in the order of the buckets. */
static int mark_passing(const struct settings *settings, const struct store *store,
                        const json_t *report)
{
    int result = 0;
    for (size_t i = 0; i < store->buckets.count && result == 0; i++) {
        const json_t *entry = json_array_get(json_object_get(report, "results"), i);
        const struct bucket *bucket = store->buckets.items[i];
        if (strcmp(document_text(entry, "outcome"), REGRESS_FIXED) == 0 &&
            !crashfile_is_fixed(bucket->record))
            result = mark(settings, store, bucket->name);
    }
    return result;
}

static int write_report(const char *path, void (*render)(FILE *, const json_t *),
                        const json_t *report)
{
    struct file_output output;
    int result = path ? file_output_init_shared(&output, path) : 0;
    if (!path || result < 0)
        return result;
    render(output.stream, report);
    return file_output_commit(&output);
}

static bool is_standard_output(const char *path)
{
    return path && strcmp(path, "-") == 0;
}

static int write_reports(const struct settings *settings, const json_t *report)
{
    bool is_taken = is_standard_output(settings->junit) || is_standard_output(settings->json);
    render_regress_text(is_taken ? stderr : stdout, report);
    fflush(stdout);
    return write_report(settings->junit, render_regress_junit, report)
               ?: write_report(settings->json, document_print, report);
}

static int replay(const struct settings *settings, const struct store *store, struct target *target,
                  json_t **report)
{
    struct regress_options regress = {.timeout_ms = settings->replay.timeout_ms,
                                      .runs = settings->replay.runs ?: EXAMINER_DEFAULT_RUNS,
                                      .date = target->date,
                                      .strict = settings->strict};
    struct saved_target saved;
    struct progress progress = {0};
    struct runner *runner = NULL;
    int result = saved_target_complete(&saved, store->path, target);
    /* Triage may have had soft, whose heap checker sees more. What it found must not pass. */
    target->prefers_soft = true;
    result = result ?: replay_prepare(&settings->replay, target, &progress, &regress.jobs, &runner);
    runner_destroy(runner);
    result = result ?: regress_run(&regress, store, report);
    progress_finish(&progress);
    saved_target_finish(&saved);
    result = result ?: write_reports(settings, *report);
    return result == 0 && settings->update ? mark_passing(settings, store, *report) : result;
}

static int check_usage(const struct cli_arguments *arguments)
{
    const struct settings *settings = arguments->settings;
    if (!arguments->operands.count)
        return fail(ERROR_USAGE, "no store given; usage: hwcov regress %s", regress_command.usage);
    if (settings->ticket && !settings->fixed.count && !settings->update)
        return fail(ERROR_USAGE, "--ticket goes with --mark-fixed or --update");
    return 0;
}

static int run(struct cli_arguments *arguments)
{
    const struct settings *settings = arguments->settings;
    enum store_use use = settings->fixed.count || settings->update ? STORE_CHANGE : STORE_READ;
    bool only_marks = settings->fixed.count && !arguments->target.argv && !settings->update &&
                      !settings->junit && !settings->json;
    struct store store = {0};
    json_t *report = NULL;
    int result = check_usage(arguments) ?: store_init(&store, arguments->operands.items[0], use);
    result = result ?: mark_named(settings, &store);
    if (result == 0 && !only_marks)
        result = replay(settings, &store, &arguments->target, &report);
    int code = cli_exit_code(result);
    if (code == EXIT_SUCCESS && document_number(report, "failures"))
        code = EXIT_FAILURE;
    json_decref(report);
    store_finish(&store);
    return code;
}

const struct cli_command regress_command = {
    .name = "regress",
    .summary = "Replay a store of crashes against a build; fail if a fixed one is back",
    .usage = "STORE [OPTIONS] [-- PROGRAM ARGS]",
    .example = "hwcov regress store --junit regress.xml -- ./program @@",
    .options = options,
    .settings_size = sizeof(struct settings),
    .target = CLI_OPTIONAL_TARGET,
    .operand_count = 1,
    .run = run,
};
