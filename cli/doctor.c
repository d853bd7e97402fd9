/* hwcov doctor: what works on this machine and why not, and how a target fares. The findings are
 * gathered as JSON, and the text is a view of that. */
#include <jansson.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/document.h"
#include "base/file.h"
#include "base/plain.h"
#include "cli/commands.h"
#include "cli/doctor_text.h"
#include "cli/saved_target.h"
#include "collector/perf/selftest.h"
#include "config.h"
#include "doctor/checkup.h"
#include "doctor/hardware.h"
#include "forkserver/contest/contest.h"
#include "forkserver/input/corpus.h"

enum {
    REPORT_VERSION = 1
};

struct settings {
    bool json, selftest;
    const char *seed, *record;
};

static json_t *verdict(const char *name, int result)
{
    return json_pack("{ss sb so}", "name", name, "works", result >= 0, "why_not",
                     plain_json_exact(result < 0 ? error_message() : NULL));
}

static json_t *examine_sources(void)
{
    json_t *sources = json_array();
    for (enum source_kind kind = SOURCE_PT; source_names[kind]; kind++) {
        const struct source_ops *ops = source_find(kind);
        json_t *found = verdict(source_names[kind], ops->check());
        json_object_set_new(found, "details", plain_json_exact(doctor_describe_hardware(kind)));
        json_array_append_new(sources, found);
    }
    return sources;
}

/* hwcov itself is a program that is sure to be here. */
static int check_launch(enum source_kind source)
{
    char path[4096] = "";
    if (readlink("/proc/self/exe", path, sizeof path - 1) < 0)
        return fail_errno("/proc must be mounted");
    struct hwcov_target_options options = {
        sizeof options, (const char *const[]){path, "--version", NULL}, .source = source,
        .settings = (const char *const[]){"start=entry", NULL}};
    struct hwcov_target *target = NULL;
    int result = hwcov_target_create(&options, &target);
    hwcov_target_destroy(target);
    return result;
}

static int check_core_pattern(void)
{
    char *pattern = NULL;
    bool is_piped =
        file_read("/proc/sys/kernel/core_pattern", KIB, &pattern, NULL) == 0 && pattern[0] == '|';
    free(pattern);
    return is_piped
               ? fail(ERROR_SYSTEM, "core dumps go to a program, so afl-fuzz refuses to start; set "
                                    "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1, or use `hwcov fuzz`")
               : 0;
}

static json_t *examine_machine(enum source_kind source)
{
    json_t *checks = json_array();
    json_array_append_new(checks, verdict("launching", check_launch(source)));
    json_array_append_new(checks, verdict("core_pattern", check_core_pattern()));
    json_array_append_new(
        checks,
        verdict("libipt", HAVE_LIBIPT
                              ? 0
                              : fail(ERROR_UNSUPPORTED,
                                     "not in this build; only --decoder reference needs it")));
    json_array_append_new(
        checks,
        verdict(
            "OpenCSD",
            HAVE_OPENCSD
                ? 0
                : fail(ERROR_UNSUPPORTED,
                       "not in this build; only --decoder reference and AArch32 traces need it")));
    return checks;
}

static json_t *describe_lines(const text_list *lines)
{
    json_t *array = json_array();
    vec_each (line, lines)
        json_array_append_new(array, plain_json_line(*line));
    return array;
}

static json_t *describe_trial(const struct checkup_trial *trial)
{
    if (!trial->was_tried)
        return json_null();
    bool crashed = WIFSIGNALED(trial->status);
    return json_pack("{so so sb sI sf sf sI sb sb so}", "exit_code",
                     crashed ? json_null() : json_integer(WEXITSTATUS(trial->status)), "signal",
                     crashed ? json_integer(WTERMSIG(trial->status)) : json_null(), "timed_out",
                     trial->timed_out, "map_slots", (json_int_t)trial->slots, "stability",
                     100 * trial->stability, "execs_per_sec", trial->runs_per_second, "lost_runs",
                     (json_int_t)trial->lost_runs, "keeps_process", trial->keeps_process,
                     "read_input", trial->read_input, "variation",
                     describe_lines(&trial->variation));
}

static json_t *agreement(const struct checkup *checkup, const struct checkup_trial *other,
                         bool maps)
{
    return other->was_tried ? json_boolean(checkup_agree(&checkup->fork, other, maps))
                            : json_null();
}

static json_t *describe_checkup(const struct checkup *checkup)
{
    json_t *modules = json_array();
    vec_each (path, &checkup->modules)
        json_array_append_new(modules, plain_json_exact(*path));
    json_t *found = json_pack(
        "{ss so si si so so so so so so so}", "source", source_names[checkup->source], "modules",
        modules, "map_size", checkup->layout.size, "map_size_unfolded", checkup->layout.wanted,
        "fork", describe_trial(&checkup->fork), "snapshot", describe_trial(&checkup->snapshot),
        "why_no_snapshot", plain_json_exact(checkup->no_snapshot), "snapshot_agrees",
        agreement(checkup, &checkup->snapshot, true), "untraced_agrees",
        agreement(checkup, &checkup->untraced, false), "suggested_entry",
        plain_json_exact(checkup->later_entry), "with_suggested_entry",
        describe_trial(&checkup->later));
    json_object_update_new(found,
                           json_pack("{ss ss so so}", "start", checkup->start, "start_obstacle",
                                     checkup->start_obstacle, "with_start_entry",
                                     describe_trial(&checkup->from_entry), "with_exit_auto",
                                     describe_trial(&checkup->without_clean_up)));
    json_object_update_new(
        found, json_pack("{so so so}", "why_fork", plain_json_exact(checkup->why_retired),
                         "snapshot_differences", describe_lines(&checkup->snapshot_differences),
                         "untraced_differences", describe_lines(&checkup->untraced_differences)));
    json_object_set_new(found, "teardown", plain_json_exact(checkup->teardown));
    return found;
}

static int read_seed(const char *path, char **seed, size_t *size, struct shared_name *name)
{
    struct corpus corpus = {0};
    int result = corpus_add(&corpus, path, CORPUS_QUEUE);
    if (result == 0 && !corpus.inputs.count)
        result = fail(ERROR_INPUT, "%s holds no input", path);
    result = result ?: file_read(corpus.inputs.items[0].path, CORPUS_MAX_INPUT_SIZE, seed, size);
    if (result == 0)
        shared_name_add(name, corpus.inputs.items[0].path);
    corpus_finish(&corpus);
    return result;
}

static int choose_source(struct target *target, const char *seed_path,
                         struct contest_verdict *choice)
{
    struct corpus corpus = {0};
    struct runner_options like_fuzzing = {.skips_startup = true};
    int result = seed_path ? corpus_add(&corpus, seed_path, CORPUS_QUEUE) : 0;
    result = result ?: contest_hold(target, like_fuzzing, &corpus, CHECKUP_TIME_LIMIT_MS, choice);
    corpus_finish(&corpus);
    return result;
}

static int examine_target(struct target *target, const char *seed_path, json_t *report)
{
    /* As afl-fuzz does, which spares every run the binding of symbols. */
    if (!getenv("LD_BIND_LAZY"))
        setenv("LD_BIND_NOW", "1", false);
    char *seed = NULL;
    size_t size = strlen(RUNNER_PLACEHOLDER);
    struct checkup checkup = {0};
    struct saved_target saved = {0};
    struct shared_name name = {0};
    int result = 0;
    if (seed_path)
        result = read_seed(seed_path, &seed, &size, &name)
                     ?: saved_target_complete(&saved, seed_path, target);
    if (!target->input_name && !target->input_path)
        target->input_name = shared_name_get(&name);
    struct contest_verdict choice = {0};
    result = result ?: choose_source(target, seed_path, &choice);
    result = result ?: checkup_init(&checkup, target, seed ?: RUNNER_PLACEHOLDER, size);
    json_t *found = result < 0 ? json_pack("{so}", "error", plain_json_exact(error_message()))
                               : describe_checkup(&checkup);
    json_object_set_new(found, "why_source",
                        plain_json_exact(*choice.explanation ? choice.explanation : NULL));
    json_object_set_new(found, "program", plain_json_exact(target->argv[0]));
    json_object_set_new(found, "seed", plain_json_exact(seed_path));
    json_object_set_new(report, "target", found);
    checkup_finish(&checkup);
    saved_target_finish(&saved);
    free(seed);
    return result;
}

static void note_selftest_case(void *cases, const struct selftest_case *outcome)
{
    json_array_append_new(cases, json_pack("{ss sI sI}", "name", outcome->name, "decisions",
                                           (json_int_t)outcome->decisions, "gaps",
                                           (json_int_t)outcome->gaps));
}

static int run_selftest(enum source_kind source, const char *folder, json_t *report)
{
    json_t *cases = json_array();
    int result = selftest_run(source, folder, note_selftest_case, cases);
    json_t *found = verdict("selftest", result);
    json_object_set_new(found, "passed", cases);
    json_object_set_new(found, "recording",
                        plain_json_exact(access(folder, F_OK) == 0 ? folder : NULL));
    json_object_set_new(report, "selftest", found);
    return result;
}

static int examine(struct cli_arguments *arguments)
{
    const struct settings *settings = arguments->settings;
    const struct target *target = &arguments->target;
    const struct source_ops *chosen = NULL;
    source_choose(SOURCE_AUTO, &chosen);
    json_t *report = json_pack("{si ss so so so}", "version", REPORT_VERSION, "hwcov",
                               HWCOV_VERSION, "sources", examine_sources(), "auto",
                               plain_json_exact(chosen ? source_names[chosen->kind] : NULL),
                               "checks", examine_machine(chosen ? chosen->kind : SOURCE_NONE));
    int result = 0;
    if (settings->selftest)
        result = run_selftest(target->source, settings->record ?: "hwcov-selftest", report);
    if (result == 0 && target->argv)
        result = examine_target(&arguments->target, settings->seed, report);
    if (settings->json)
        document_print(stdout, report);
    else
        doctor_print(report);
    json_decref(report);
    fflush(stdout);
    return cli_exit_code(result);
}

#define AT(field) offsetof(struct settings, field)

static const struct option_row options[] = {
    {"json", 0, OPTION_FLAG, AT(json), NULL, "print the findings as JSON"},
    {"seed", 'i', OPTION_TEXT, AT(seed), "FILE",
     "the input to try the program on, or a folder of them"},
    {"selftest", 0, OPTION_FLAG, AT(selftest), NULL,
     "trace a built-in routine with the hardware, and check its edges"},
    {"record", 0, OPTION_TEXT, AT(record), "DIR",
     "where the self-test leaves its recording (hwcov-selftest)"},
    {0},
};

const struct cli_command doctor_command = {
    .name = "doctor",
    .summary = "Say what works on this machine and why not, and try a program",
    .usage = "[OPTIONS] [TARGET-OPTIONS -- PROGRAM [ARGS]]",
    .example = "hwcov doctor -i seed.xml -- xmllint @@",
    .options = options,
    .settings_size = sizeof(struct settings),
    .target = CLI_OPTIONAL_TARGET,
    .run = examine,
};
