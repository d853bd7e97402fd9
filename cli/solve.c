/* hwcov solve: inputs that take the branches which a corpus does not. */
#include "base/file.h"
#include "cli/commands.h"
#include "cli/progress.h"
#include "cli/saved_target.h"
#include "cli/solve_report.h"
#include "forkserver/input/name.h"
#include "forkserver/runner.h"

enum {
    DEFAULT_TIMEOUT_MS = 2000,
    DEFAULT_SECONDS = 60,
    DEFAULT_ROWS = 10,
};

struct settings {
    text_list inputs;
    const char *output, *campaign;
    uint64_t seconds, timeout_ms, rows;
    bool json;
};

static int check_usage(const struct settings *settings)
{
    if (settings->campaign && (settings->inputs.count || settings->output))
        return fail(ERROR_USAGE, "--follow takes its inputs from the campaign, and writes there; "
                                 "leave out -i and -o");
    if (!settings->campaign && (!settings->inputs.count || !settings->output))
        return fail(ERROR_USAGE,
                    "give the inputs with -i, and a folder with -o; usage: hwcov solve %s",
                    solve_command.usage);
    return 0;
}

static int list_inputs(const struct settings *settings, struct corpus *corpus)
{
    int result = corpus_exclude(corpus, settings->output);
    vec_each (path, &settings->inputs)
        result = result ?: corpus_add(corpus, *path, CORPUS_QUEUE);
    if (result == 0 && !corpus->inputs.count)
        return fail(
            ERROR_INPUT,
            "%s has no inputs that can be used; give -i a file, a folder of files or an AFL "
            "output folder",
            settings->inputs.items[0]);
    return result;
}

static int check_inputs(const struct solver *solver)
{
    const struct solver_totals *totals = solver_totals(solver);
    if (totals->inputs && totals->failing_inputs == totals->inputs)
        return fail(ERROR_TARGET, "every input crashes or runs out of time; try the program with "
                                  "`hwcov doctor`, or raise --timeout");
    return 0;
}

static int work(struct solver *solver, const struct corpus *corpus, const char *output)
{
    /* What an earlier command has found there is not found again. */
    struct corpus earlier = {0};
    int result = solver_add_inputs(solver, corpus) ?: check_inputs(solver);
    result = result ?: corpus_add(&earlier, output, CORPUS_QUEUE);
    result = result ?: solver_add_inputs(solver, &earlier);
    corpus_finish(&earlier);
    while (result >= 0 && (result = solver_step(solver)) > 0)
        continue;
    return result;
}

static int solve(const struct settings *settings, struct solver_options options,
                 const struct corpus *corpus)
{
    options.find_folder = options.fault_folder = settings->output;
    options.seconds = settings->seconds ?: DEFAULT_SECONDS;
    struct solver *solver = NULL;
    int result = file_make_folder(settings->output) ?: solver_create(&options, &solver);
    result = result ?: work(solver, corpus, settings->output);
    if (result == 0 && !solver_totals(solver)->has_read_input)
        runner_warn_of_unread_input(options.target);
    if (result == 0)
        result = (settings->json ? solve_report_json : solve_report_text)(solver, settings->output,
                                                                          settings->rows);
    solver_destroy(solver);
    return result;
}

static int run(struct cli_arguments *arguments)
{
    const struct settings *settings = arguments->settings;
    struct target *target = &arguments->target;
    struct solver_options options = {target, settings->timeout_ms ?: DEFAULT_TIMEOUT_MS,
                                     settings->seconds, .cancelled = progress_catch_interrupts()};
    struct saved_target saved = {0};
    struct corpus corpus = {0};
    struct shared_name name = {0};
    struct changes changes = {0};
    options.changes = &changes;
    int result = check_usage(settings);
    if (result == 0 && !settings->campaign)
        result = list_inputs(settings, &corpus);
    if (result == 0)
        result =
            saved_target_complete(&saved, settings->campaign ?: settings->inputs.items[0], target);
    result = result ?: changes_read(&changes, settings->campaign ?: settings->inputs.items[0]);
    vec_each (input, &corpus.inputs)
        shared_name_add(&name, input->path);
    if (!target->input_name && !target->input_path)
        target->input_name = shared_name_get(&name);
    if (result == 0)
        result = settings->campaign ? solver_follow(options, settings->campaign)
                                    : solve(settings, options, &corpus);
    changes_finish(&changes);
    corpus_finish(&corpus);
    saved_target_finish(&saved);
    return cli_exit_code(result);
}

#define AT(field) offsetof(struct settings, field)

static const struct option_row options[] = {
    {"input", 'i', OPTION_LIST, AT(inputs), "INPUTS", "a file, a folder or an AFL output folder"},
    {"output", 'o', OPTION_TEXT, AT(output), "DIR", "write the new inputs here"},
    {"time", 'V', OPTION_DURATION, AT(seconds), "DURATION",
     "stop after this, such as 90, 30m or 8h (default: 60)"},
    {"timeout", 't', OPTION_NUMBER, AT(timeout_ms), "MS", "the time limit of a run (default: 2000)",
     .most = CORPUS_MAX_TIMEOUT_MS},
    {"top", 0, OPTION_NUMBER, AT(rows), "N", "list N solved and N unsolved branches (default 10)"},
    {"json", 0, OPTION_FLAG, AT(json), NULL, "print the report as JSON, with every branch"},
    {"follow", 0, OPTION_TEXT, AT(campaign), "OUT",
     "work beside the campaign in OUT until stopped, as `hwcov fuzz` does"},
    {0},
};

const struct cli_command solve_command = {
    .name = "solve",
    .summary = "Find inputs that take untaken branches, or make risky operations fail",
    .usage = "[OPTIONS] -i INPUTS -o DIR [-- PROGRAM ARGS]",
    .example = "hwcov solve -i corpus -o solved -- readelf -a @@",
    .options = options,
    .settings_size = sizeof(struct settings),
    .defaults = &(const struct settings){.rows = DEFAULT_ROWS},
    .target = CLI_OPTIONAL_TARGET,
    .run = run,
};
