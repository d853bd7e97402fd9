/* hwcov triage: from crashing inputs to a store of distinct, small ones. */
#include "triage/triage.h"

#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/replay_options.h"
#include "cli/saved_target.h"
#include "forkserver/contest/contest.h"
#include "triage/crashfile.h"
#include "triage/render.h"

enum {
    DEFAULT_MINIMIZE_SECONDS = 60
};

struct settings {
    struct replay_settings replay;
    text_list inputs;
    const char *store, *report;
    uint64_t minimize_seconds;
    enum render_format format;
    bool no_minimize;
};

#define AT(field) offsetof(struct settings, field)

static const struct option_row options[] = {
    {"input", 'i', OPTION_LIST, AT(inputs), "CRASHES",
     "a file, a folder or a campaign; without it, only report"},
    {"output", 'o', OPTION_TEXT, AT(store), "STORE",
     "to make or add to; for a campaign, by default OUT/triage"},
    REPLAY_OPTIONS("for one run; by default 1000"),
    {"no-minimize", 0, OPTION_FLAG, AT(no_minimize), NULL, "only sort into buckets"},
    {"minimize-time", 0, OPTION_DURATION, AT(minimize_seconds), "DURATION",
     "for one bucket; by default 60s"},
    {"format", 0, OPTION_CHOICE, AT(format), NULL, "of the report",
     (const char *const[]){"text", "markdown", "json", NULL}},
    {"report", 0, OPTION_TEXT, AT(report), "FILE",
     "where the report goes; by default standard output"},
    {0},
};

struct session {
    const struct settings *settings;
    struct target *target;
    char *store_path;
    struct saved_target saved;
    struct corpus corpus;
    struct store store;
    struct progress progress;
    struct triage_options options;
};

static bool has_saved_target(const char *folder)
{
    struct saved_target saved = {0};
    int found = saved_target_read(&saved, folder);
    saved_target_finish(&saved);
    return found != 0;
}

static int choose_store(struct session *session)
{
    const struct settings *settings = session->settings;
    const char *input = settings->inputs.count ? settings->inputs.items[0] : NULL;
    if (!settings->store && !(input && has_saved_target(input)))
        return fail(ERROR_USAGE, "no store given; usage: hwcov triage %s", triage_command.usage);
    session->store_path =
        settings->store ? strdup(settings->store) : text_format("%s/triage", input);
    return session->store_path ? 0 : fail_memory();
}

static int list_inputs(struct session *session)
{
    char store[PATH_MAX], input[PATH_MAX];
    int result = corpus_exclude(&session->corpus, session->store_path);
    vec_each (path, &session->settings->inputs) {
        if (realpath(session->store_path, store) && realpath(*path, input) &&
            strcmp(input, store) == 0)
            return fail(ERROR_USAGE, "the store cannot be the folder of inputs; give -o another");
        result = result ?: corpus_add(&session->corpus, *path, CORPUS_CRASHES | CORPUS_HANGS);
    }
    return result;
}

/* The campaign's target, or else the one that the store was made with. */
static int find_target(struct session *session)
{
    int result =
        saved_target_complete(&session->saved, session->settings->inputs.items[0], session->target);
    if (result == -ERROR_USAGE && has_saved_target(session->store_path))
        return saved_target_complete(&session->saved, session->store_path, session->target);
    return result;
}

static int choose_source(struct session *session)
{
    uint64_t memory_mib = session->settings->replay.memory_mib ?: EXAMINER_DEFAULT_MEMORY_MIB;
    return contest_hold(session->target, (struct runner_options){.memory_limit = memory_mib * MIB},
                        &session->corpus, session->options.timeout_ms, NULL);
}

static int prepare(struct session *session)
{
    const struct settings *settings = session->settings;
    struct triage_options *triage = &session->options;
    uint64_t seconds = settings->minimize_seconds ?: DEFAULT_MINIMIZE_SECONDS;
    triage->minimize_ms = settings->no_minimize ? 0 : seconds * 1000;
    triage->timeout_ms = settings->replay.timeout_ms ?: EXAMINER_DEFAULT_TIMEOUT_MS;
    triage->runs = settings->replay.runs ?: EXAMINER_DEFAULT_RUNS;
    struct runner *runner = NULL;
    int result = list_inputs(session) ?: find_target(session);
    /* So that the store keeps it, if only the environment has it. */
    session->target->crash_exit_code = target_crash_exit_code(session->target);
    session->target->date = target_date(session->target);
    result = result ?: choose_source(session);
    result = result
                 ?: replay_prepare(&settings->replay, session->target, &session->progress,
                                   &triage->jobs, &runner);
    result = result ?: store_init(&session->store, session->store_path, STORE_CREATE);
    result =
        result ?: saved_target_write(session->store_path, session->target, runner_space(runner));
    if (result == 0 && !(triage->build = crashfile_build(runner_space(runner))))
        result = fail_memory();
    runner_destroy(runner);
    return result;
}

static int sort_inputs(struct session *session)
{
    struct triage_totals totals;
    int result = prepare(session)
                     ?: triage_run(&session->options, &session->corpus, &session->store, &totals);
    progress_finish(&session->progress);
    if (result < 0)
        return result;
    if (pool_is_cancelled(&session->options.jobs.pool))
        return fail(ERROR_TARGET, "interrupted; the store is whole, and the same command goes on");
    log_info("inputs: %zu fail, %zu fail only sometimes, %zu do not fail; new buckets: %zu",
             totals.failing, totals.sometimes, totals.passing, totals.new_buckets);
    if (totals.need_earlier_runs)
        log_info("inputs that fail only after earlier runs: %zu", totals.need_earlier_runs);
    if (totals.unread)
        runner_warn_of_unread_input(session->target);
    else if (totals.passing && !totals.failing && !totals.sometimes)
        log_warning("no input fails; for hangs, try a lower --timeout");
    if (totals.unreadable)
        log_warning("inputs that could not be read: %zu", totals.unreadable);
    return 0;
}

static int write_report(const struct session *session)
{
    struct file_output output;
    int result = file_output_init_shared(&output, session->settings->report ?: "-");
    result = result ?: render_store(&session->store, session->settings->format, output.stream);
    result = result ?: file_output_commit(&output);
    file_output_finish(&output);
    return result;
}

static int run(struct cli_arguments *arguments)
{
    const struct settings *settings = arguments->settings;
    struct session session = {settings, &arguments->target};
    int result = choose_store(&session);
    if (result == 0 && settings->inputs.count)
        result = sort_inputs(&session);
    else if (result == 0 && arguments->target.argv)
        result = fail(ERROR_USAGE, "no inputs given; usage: hwcov triage %s", triage_command.usage);
    else if (result == 0)
        result = store_init(&session.store, session.store_path, STORE_READ);
    int code = cli_exit_code(result ?: write_report(&session));
    json_decref(session.options.build);
    store_finish(&session.store);
    corpus_finish(&session.corpus);
    saved_target_finish(&session.saved);
    free(session.store_path);
    return code;
}

static const char notes[] =
    "  A build with a sanitizer works too: abort_on_error=1, halt_on_error=1 and\n"
    "  detect_leaks=0 go ahead of your ASAN_OPTIONS, MSAN_OPTIONS and UBSAN_OPTIONS. A Go\n"
    "  program gets GOTRACEBACK=crash.\n\n"
    "  The input that founds a bucket must also fail in ten runs on a new start of the\n"
    "  program. It is then replayed without hwcov, unless it needs earlier runs, runs out\n"
    "  of memory, or comes by --socket, --input-path, --input-args or --hook.\n\n"
    "  If the time for minimizing runs out, the next triage goes on from there. The exit\n"
    "  code is 0 whatever was found.\n";

const struct cli_command triage_command = {
    .name = "triage",
    .summary = "Sort crashes and hangs into buckets, and minimize one input for each",
    .usage = "[OPTIONS] -i CRASHES -o STORE -- PROGRAM ARGS",
    .example = "hwcov triage -i crashes -o store -- ./program @@",
    .notes = notes,
    .options = options,
    .settings_size = sizeof(struct settings),
    .target = CLI_OPTIONAL_TARGET,
    .run = run,
};
