/* hwcov fuzz: a campaign of afl-fuzz instances. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>
#include <wordexp.h>

#include "base/file.h"
#include "base/text.h"
#include "campaign/aim.h"
#include "campaign/seeds.h"
#include "campaign/words.h"
#include "cli/commands.h"
#include "cli/fuzz_watch.h"
#include "cli/progress.h"
#include "cli/saved_target.h"
#include "forkserver/contest/contest.h"
#include "forkserver/feedback/labels.h"
#include "triage/examiner.h"

#define CALL_OUTPUT "hwcov-out"

enum {
    EXIT_CRASH_FOUND = 3
};

struct settings {
    text_list seeds, dictionaries, afl, changed_from;
    const char *output, *afl_fuzz;
    uint64_t jobs, timeout_ms, seconds, stall_seconds;
    bool stop_on_crash, plan, status, no_solver, no_checks, no_message_mutator;
};

#define AT(field) offsetof(struct settings, field)

static const struct option_row options[] = {
    {"input", 'i', OPTION_LIST, AT(seeds), "SEEDS", "a folder of inputs; not needed to resume"},
    {"output", 'o', OPTION_TEXT, AT(output), "OUT", "the campaign's folder; an old one is resumed"},
    {"jobs", 'j', OPTION_NUMBER, AT(jobs), "N", "instances; by default one for each core",
     .most = PLAN_MAX_INSTANCES},
    {"time", 'V', OPTION_DURATION, AT(seconds), "DURATION",
     "stop after this, such as 90, 30m, 8h or 2d"},
    {"stop-on-stall", 0, OPTION_DURATION, AT(stall_seconds), "DURATION",
     "stop when no instance has found a new edge for so long"},
    {"stop-on-crash", 0, OPTION_FLAG, AT(stop_on_crash), NULL,
     "stop at the first new crash, with exit code 3"},
    {"timeout", 't', OPTION_NUMBER, AT(timeout_ms), "MS",
     "for one run; by default afl-fuzz chooses", .most = CORPUS_MAX_TIMEOUT_MS},
    {"dictionary", 'x', OPTION_LIST, AT(dictionaries), "FILE", "an AFL dictionary"},
    {"changed-from", 0, OPTION_LIST, AT(changed_from), "OLD",
     "the solver and the frontier favour code that this binary, folder or report lacks"},
    {"afl", 0, OPTION_LIST, AT(afl), "'OPTIONS'", "more options for every afl-fuzz"},
    {"afl-fuzz", 0, OPTION_TEXT, AT(afl_fuzz), "PROGRAM",
     "which afl-fuzz; by default the one on PATH"},
    {"no-solver", 0, OPTION_FLAG, AT(no_solver), NULL, "leave the time to afl-fuzz alone"},
    {"no-checks", 0, OPTION_FLAG, AT(no_checks), NULL, "run no input with the memory checks"},
    {"no-message-mutator", 0, OPTION_FLAG, AT(no_message_mutator), NULL,
     "with --socket, do not drop, repeat, swap and splice messages"},
    {"plan", 0, OPTION_FLAG, AT(plan), NULL,
     "prepare OUT, and print the commands instead of running them"},
    {"status", 0, OPTION_FLAG, AT(status), NULL, "only print how the campaign in OUT is doing"},
    {0},
};

struct campaign {
    const struct settings *settings;
    struct target *target;
    const volatile sig_atomic_t *interrupted;
    char directory[PATH_MAX], folder[PATH_MAX], hwcov[PATH_MAX], afl_fuzz[PATH_MAX];
    struct saved_target saved;
    struct corpus seeds;
    wordexp_t afl_words;
    struct afl_setup afl;
    struct shared_name seed_name;
    text_list dictionaries; /* as the user gave them */
    int lock_fd;
    struct plan_options plan_options;
    struct plan plan;
    struct contest_verdict verdict;
};

static int find_afl_fuzz(struct campaign *campaign)
{
    const char *name = campaign->settings->afl_fuzz ?: "afl-fuzz";
    const char *search = strchr(name, '/') ? NULL : getenv("PATH");
    do {
        char path[PATH_MAX];
        int length = search ? (int)strcspn(search, ":") : 0;
        snprintf(path, sizeof path, "%.*s%s%s", length, search ?: "", length ? "/" : "", name);
        if (access(path, X_OK) == 0 && realpath(path, campaign->afl_fuzz))
            return 0;
        search = search && search[length] ? search + length + 1 : NULL;
    } while (search);
    return fail(ERROR_INPUT, "cannot find %s; install AFL++ (Debian: afl++), or give --afl-fuzz",
                name);
}

static int split_afl_options(struct campaign *campaign)
{
    int flags = WRDE_NOCMD;
    vec_each (text, &campaign->settings->afl) {
        if (wordexp(*text, &campaign->afl_words, flags) != 0)
            return fail(ERROR_USAGE, "cannot split --afl '%s' into words; quote it as for a shell",
                        *text);
        flags |= WRDE_APPEND;
    }
    int result = 0;
    for (size_t i = 0; i < campaign->afl_words.we_wordc; i++)
        result =
            result ?: vec_push(&campaign->plan_options.afl_words, campaign->afl_words.we_wordv[i]);
    return result;
}

/* Those of -x, and those of -x in --afl, which leave its words. */
static int gather_dictionaries(struct campaign *campaign)
{
    text_list *words = &campaign->plan_options.afl_words;
    int result = 0;
    vec_each (given, &campaign->settings->dictionaries)
        result = result ?: vec_push(&campaign->dictionaries, *given);
    size_t kept = 0;
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        if (text_starts_with(word, "-x") && (word[2] || i + 1 < words->count))
            result =
                result ?: vec_push(&campaign->dictionaries, word[2] ? word + 2 : words->items[++i]);
        else
            words->items[kept++] = word;
    }
    words->count = kept;
    vec_each (given, &campaign->dictionaries)
        result = result ?: words_check(*given);
    return result;
}

static int prepare_dictionaries(struct campaign *campaign)
{
    int result = 0;
    vec_each (given, &campaign->dictionaries) {
        char *usable = NULL;
        result = result ?: words_prepare(*given, campaign->folder, &usable);
        result = result ?: vec_push(&campaign->plan_options.dictionaries, usable);
        if (result < 0)
            free(usable);
    }
    return result;
}

static int check_settings(struct campaign *campaign)
{
    const struct settings *settings = campaign->settings;
    if (!campaign->target->argv && access(settings->output, F_OK) < 0)
        return fail(ERROR_USAGE, "no program given; usage: hwcov fuzz %s", fuzz_command.usage);
    if (!settings->seeds.count && !campaign->target->call && access(settings->output, F_OK) < 0)
        return fail(ERROR_USAGE, "a new campaign needs seeds; give -i SEEDS");
    int result = corpus_exclude(&campaign->seeds, settings->output);
    vec_each (path, &settings->seeds)
        result = result ?: corpus_add(&campaign->seeds, *path, CORPUS_QUEUE);
    result = result ?: split_afl_options(campaign);
    result = result ?: gather_dictionaries(campaign);
    return result ?: find_afl_fuzz(campaign);
}

/* The target is saved with these, so that every replay is like the campaign's runs. */
static int settle_delivery(struct campaign *campaign)
{
    struct target *target = campaign->target;
    int result = afl_setup_adopt(&campaign->afl, &campaign->plan_options.afl_words, target);
    target->crash_exit_code = target_crash_exit_code(target);
    result = result ?: saved_target_complete(&campaign->saved, campaign->settings->output, target);
    target->date = target_date(target);
    vec_each (seed, &campaign->seeds.inputs)
        shared_name_add(&campaign->seed_name, seed->path);
    if (!target->input_name && !target->input_path)
        target->input_name = shared_name_get(&campaign->seed_name);
    char code[sizeof "255"];
    snprintf(code, sizeof code, "%u", (uint8_t)target->crash_exit_code);
    if (result == 0 && target->crash_exit_code && setenv("AFL_CRASH_EXITCODE", code, true) < 0)
        return fail_memory();
    return result;
}

static int open_folder(struct campaign *campaign)
{
    const char *output = campaign->settings->output;
    int result = file_make_folder(output);
    if (result < 0)
        return result;
    if (!realpath(output, campaign->folder) || !realpath("/proc/self/exe", campaign->hwcov) ||
        !getcwd(campaign->directory, PATH_MAX))
        return fail_errno("cannot find the full path of %s", output);
    campaign->lock_fd = open(output, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (flock(campaign->lock_fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
        return fail(ERROR_INPUT, "another hwcov is fuzzing in %s; stop it, or look with --status",
                    output);
    return 0;
}

/* afl-fuzz runs its whole queue again when it resumes, so a new build needs no more than a word. */
static int notice_changes(const struct campaign *campaign, const struct space *space)
{
    struct saved_target before = {0};
    int found = saved_target_read(&before, campaign->folder);
    const char *module = found > 0 ? saved_target_changed(&before, space) : NULL;
    if (found > 0)
        log_info("resuming the campaign in %s", campaign->settings->output);
    int64_t days = (time(NULL) - (int64_t)campaign->target->date) / (24L * 3600);
    if (found > 0 && days > 0)
        log_info("its clock is %" PRId64 " days behind, so that its crashes replay. If the program "
                 "needs today's date, triage them and add --date $(date +%%s)",
                 days);
    if (module)
        log_warning(
            "the target has changed: %s is not the file that was fuzzed before. The queue is "
            "kept and measured anew; `hwcov triage` tells which crashes remain",
            module);
    if (found > 0 && saved_target_differs(&before, campaign->target))
        log_warning("the target has changed: its arguments or options are not those saved before. "
                    "The new ones apply from now on");
    saved_target_finish(&before);
    return MIN(found, 0);
}

/* Before the seeds are filed, as one that crashes counts too. */
static int set_stop_rules(struct campaign *campaign)
{
    const struct settings *settings = campaign->settings;
    struct campaign_progress before;
    int result = campaign_progress_read(campaign->folder, &before);
    campaign->plan_options.stop_rules = (struct stop_rules){
        settings->stall_seconds, settings->stop_on_crash ? before.crashes + 1 : 0};
    return result;
}

static int prepare_target(struct campaign *campaign)
{
    const struct settings *settings = campaign->settings;
    struct examiner_options trial = {campaign->target, .heap = !settings->no_checks};
    struct seeds_options seeds = {
        settings->output, campaign->target, .cancelled = campaign->interrupted,
        .timeout_ms = settings->timeout_ms ?: EXAMINER_DEFAULT_TIMEOUT_MS};
    /* A campaign that resumes without seeds leaves the choice to its instances. */
    campaign->target->prefers_soft = !campaign->seeds.inputs.count;
    int result =
        campaign->target->prefers_soft
            ? 0
            : contest_hold(campaign->target, (struct runner_options){.skips_startup = true},
                           &campaign->seeds, seeds.timeout_ms, &campaign->verdict);
    result = result ?: examiner_try_target(&trial, &seeds.runner);
    if (result < 0)
        return result;
    campaign->plan_options.screens = trial.heap;
    campaign->plan_options.has_heap = trial.heap && !trial.lacks_heap;
    const struct space *space = runner_space(seeds.runner);
    struct changes changes = {0};
    result = aim_find(&settings->changed_from, space, settings->output, &changes);
    result = result ?: open_folder(campaign);
    result = result ?: notice_changes(campaign, space);
    result = result ?: changes_write(&changes, campaign->folder);
    changes_finish(&changes);
    result = result ?: set_stop_rules(campaign);
    result = result ?: saved_target_write(campaign->folder, campaign->target, space);
    result =
        result ?: seeds_import(&seeds, &campaign->seeds, &campaign->plan_options.slowest_seed_ms);
    runner_destroy(seeds.runner);
    return result;
}

/* A line of a printed plan has a core to itself, and the lines are as many as the jobs. */
static enum plan_solver place_solver(const struct campaign *campaign)
{
    if (campaign->settings->no_solver)
        return PLAN_NO_SOLVER;
    if (label_feedback_check() < 0) {
        log_info("going on without the solver: %s", error_message());
        return PLAN_NO_SOLVER;
    }
    if (!campaign->settings->plan)
        return PLAN_SOLVER_BESIDE;
    if (campaign->plan_options.count >= PLAN_LEAST_FOR_SOLVER)
        return PLAN_SOLVER_AMONG;
    log_info("so small a plan has no line for the solver; `hwcov solve --follow OUT` runs it");
    return PLAN_NO_SOLVER;
}

static int make_plan(struct campaign *campaign)
{
    const struct settings *settings = campaign->settings;
    struct plan_options *plan = &campaign->plan_options;
    plan->directory = campaign->directory;
    plan->folder = campaign->folder;
    plan->afl_fuzz = campaign->afl_fuzz;
    plan->hwcov = campaign->hwcov;
    plan->timeout_ms = settings->timeout_ms;
    plan->seconds = settings->plan ? settings->seconds : 0;
    plan->solver = place_solver(campaign);
    plan->argv = campaign->target->argv;
    plan->mutates_messages = campaign->target->socket && !settings->no_message_mutator;
    /* Otherwise each instance chooses: its role changes the speeds, and its CPU the sink. */
    struct target target = *campaign->target;
    if (campaign->verdict.outcome == CONTEST_HARDWARE_DIFFERS)
        target.source = SOURCE_SOFT;
    int result = prepare_dictionaries(campaign);
    result = result ?: options_to_words(target_options, &target, &plan->target_words);
    return result ?: plan_init(&campaign->plan, plan);
}

static void announce(const struct plan *plan)
{
    plan_explain_system();
    fputs("hwcov: starting", stderr);
    vec_each (instance, &plan->instances)
        fprintf(stderr, "%s %s", instance == plan->instances.items ? "" : ",", instance->name);
    fputs("; Ctrl-C stops\n", stderr);
}

/* Gives an enum stop_reason. */
static int fuzz(struct campaign *campaign)
{
    const struct settings *settings = campaign->settings;
    int result = check_settings(campaign);
    result = result ?: settle_delivery(campaign);
    campaign->plan_options.count = settings->jobs ?: target_default_jobs(campaign->target);
    result = result ?: prepare_target(campaign);
    result = result ?: make_plan(campaign);
    if (result < 0)
        return result;
    if (settings->plan)
        return plan_write(&campaign->plan, &campaign->plan_options, stdout);
    announce(&campaign->plan);
    return fuzz_watch(&campaign->plan, &campaign->plan_options, settings->seconds,
                      campaign->interrupted);
}

static void finish_campaign(struct campaign *campaign)
{
    plan_finish(&campaign->plan);
    text_list_free(&campaign->plan_options.target_words);
    vec_finish(&campaign->plan_options.afl_words);
    text_list_free(&campaign->plan_options.dictionaries);
    vec_finish(&campaign->dictionaries);
    wordfree(&campaign->afl_words);
    afl_setup_finish(&campaign->afl);
    corpus_finish(&campaign->seeds);
    saved_target_finish(&campaign->saved);
    if (campaign->lock_fd >= 0)
        close(campaign->lock_fd);
}

static int run(struct cli_arguments *arguments)
{
    struct settings *settings = arguments->settings;
    if (!settings->output && arguments->target.call) {
        settings->output = CALL_OUTPUT;
        log_info("the campaign's folder is " CALL_OUTPUT "; -o names another");
    }
    if (!settings->output)
        return cli_exit_code(
            fail(ERROR_USAGE, "no output folder given; usage: hwcov fuzz %s", fuzz_command.usage));
    if (settings->status)
        return cli_exit_code(fuzz_print_status(settings->output));
    struct campaign campaign = {settings, &arguments->target, progress_catch_interrupts(),
                                .lock_fd = -1};
    int result = fuzz(&campaign);
    int code = result == STOP_CRASHED ? EXIT_CRASH_FOUND : cli_exit_code(MIN(result, 0));
    finish_campaign(&campaign);
    return code;
}

static const char notes[] =
    "  Each seed runs first. The campaign does not start if the program cannot be run,\n"
    "  takes no edge in scope, or fails on every seed. Seeds that crash or hang are set\n"
    "  aside for triage. Without --timeout, a seed gets 1000 ms, and a slow program five\n"
    "  times its slowest seed; the instances heap and compcov get four times as much.\n\n"
    "  A dictionary is a file of lines such as \"WORD\" or NAME=\"WORD\", FILE@LEVEL, or a\n"
    "  folder with a word in each file. A word has up to 128 bytes, and a file 64 MiB. The\n"
    "  options of --afl replace hwcov's own of the same letter, but -x adds, and -i, -o, -M\n"
    "  and -S are refused. An instance that dies after its first 30 seconds starts again,\n"
    "  up to three times in a row.\n\n"
    "  The status sums runs, crashes and hangs over the instances, and shows the most\n"
    "  edges, the longest queue and the lowest stability of any. AFL++ 4.04c updates its\n"
    "  edges only after the first minute.\n";

const struct cli_command fuzz_command = {
    .name = "fuzz",
    .summary = "Fuzz a program on every core, with a mix of afl-fuzz instances",
    .usage = "[OPTIONS] -i SEEDS -o OUT -- PROGRAM ARGS",
    .example = "hwcov fuzz -i seeds -o out --time 8h -- ./program @@",
    .notes = notes,
    .options = options,
    .settings_size = sizeof(struct settings),
    .target = CLI_OPTIONAL_TARGET,
    .run = run,
};
