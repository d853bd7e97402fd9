/* Each afl-fuzz gets these variables, unless the user has set them or it is too old to know them:
 *
 * - AFL_SKIP_CPUFREQ and AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES, as hwcov changes no system setting;
 * - AFL_TRY_AFFINITY, to run with more instances than free cores;
 * - AFL_AUTORESUME and AFL_NO_FASTRESUME, to measure the queue against the target as it is now;
 * - AFL_SYNC_TIME and AFL_FORKSRV_INIT_TMOUT, to share finds each minute and let a large target
 *   start;
 * - AFL_NO_UI and AFL_FUZZER_STATS_UPDATE_INTERVAL, for the status. */
#include "campaign/plan.h"

#include <elf.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/installed.h"
#include "base/plain.h"
#include "base/text.h"
#include "campaign/mutator.h"
#include "campaign/seeds.h"
#include "solver/solver.h"

#define HEAP_OPTION "--heap"

enum {
    AFL_SEED_LIMIT_MS = 1000, /* without -t, afl-fuzz gives up on a seed that takes longer */
    TIME_MARGIN = 5,          /* over the slowest seed */
    CHECKED_SLOWDOWN = 4,     /* of a role with a target option */
};

struct role {
    const char *name, *schedule;
    const char *cmplog_level;  /* or NULL for no CmpLog */
    const char *target_option; /* or NULL */
    bool skips_clean_up;       /* which has faults too, so most instances keep it */
};

/* In the order of worth, as a small machine gets only the first few. */
static const struct role main_role = {"main", "fast", "2"};
static const struct role roles[] = {
    {"heap", "explore", NULL, HEAP_OPTION},
    {"compcov", "coe", NULL, "--compcov", .skips_clean_up = true},
    {"exploit", "exploit", .skips_clean_up = true},
    {"cmplog", "explore", "2AT"},
    {"rare", "rare", .skips_clean_up = true},
    {"explore", "explore"},
    {"quad", "quad", .skips_clean_up = true},
    {"fast", "fast"},
    {"lin", "lin"},
};

/* Unless the user has set them. */
static const char *const default_variables[] = {
    "AFL_AUTORESUME=1",
    "AFL_NO_UI=1",
    "AFL_TRY_AFFINITY=1",
    "AFL_SKIP_CPUFREQ=1",
    "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1",
    "AFL_SYNC_TIME=1",
    "AFL_FORKSRV_INIT_TMOUT=120000",
};

/* The same, for those that an older afl-fuzz would take for typing errors. */
static const char *const newer_variables[] = {
    "AFL_NO_FASTRESUME=1", /* it would notice a change of hwcov, but not of the target */
    "AFL_FUZZER_STATS_UPDATE_INTERVAL=2",
};

/* Remembers the first error, so that the words can be listed as they will stand. */
struct builder {
    const struct plan_options *options;
    text_list *words;
    int result;
};

static void add_owned(struct builder *builder, char *word)
{
    int result = text_list_adopt(builder->words, word);
    builder->result = builder->result ?: result;
}

static void add(struct builder *builder, const char *word)
{
    add_owned(builder, strdup(word));
}

static bool user_gave(const struct plan_options *options, const char *option)
{
    vec_each (word, &options->afl_words)
        if (text_starts_with(*word, option))
            return true;
    return false;
}

static void add_option(struct builder *builder, const char *option, const char *value)
{
    if (user_gave(builder->options, option))
        return;
    add(builder, option);
    add(builder, value);
}

static void add_number_option(struct builder *builder, const char *option, uint64_t number)
{
    char text[sizeof "18446744073709551615"];
    snprintf(text, sizeof text, "%" PRIu64, number);
    if (number)
        add_option(builder, option, text);
}

static bool is_set(const char *assignment)
{
    size_t length = strcspn(assignment, "=") + 1;
    for (char **variable = environ; *variable; variable++)
        if (strncmp(*variable, assignment, length) == 0)
            return true;
    return false;
}

/* A wrapper script gets the benefit of the doubt. */
static bool is_known_to(const char *program, const char *assignment)
{
    struct file_view file;
    bool is_known = file_view_init(&file, program) < 0 || file.size < SELFMAG ||
                    memcmp(file.bytes, ELFMAG, SELFMAG) != 0 ||
                    memmem(file.bytes, file.size, assignment, strcspn(assignment, "="));
    file_view_finish(&file);
    return is_known;
}

/* afl-fuzz would have the loader link the libraries into hwcov, which fails if they need symbols
 * of the target. */
static void add_preload(struct builder *builder)
{
    const char *libraries = getenv("AFL_PRELOAD");
    if (!libraries || !*libraries)
        return;
    add_option(builder, "-u", "AFL_PRELOAD");
    add_option(builder, "-u", "LD_PRELOAD");
    add_owned(builder, text_format("HWCOV_LIBS=%s", libraries));
}

/* With the user's own, so that the command does the same on another machine. */
static void add_variables(struct builder *builder)
{
    for (size_t i = 0; i < COUNT_OF(default_variables); i++)
        if (!is_set(default_variables[i]))
            add(builder, default_variables[i]);
    for (size_t i = 0; i < COUNT_OF(newer_variables); i++)
        if (!is_set(newer_variables[i]) &&
            is_known_to(builder->options->afl_fuzz, newer_variables[i]))
            add(builder, newer_variables[i]);
    for (char **variable = environ; *variable; variable++)
        if ((text_starts_with(*variable, "AFL_") && !text_starts_with(*variable, "AFL_PRELOAD=")) ||
            text_starts_with(*variable, "LD_LIBRARY_PATH="))
            add(builder, *variable);
}

/* After the user's variables, so that this value holds. It has their mutators too. */
static void add_mutator(struct builder *builder)
{
    if (!builder->options->mutates_messages)
        return;
    const char *others = getenv("AFL_CUSTOM_MUTATOR_LIBRARY");
    char *own = installed_find("campaign", MUTATOR_LIBRARY);
    if (!own)
        builder->result = fail(ERROR_INPUT, "cannot find " MUTATOR_LIBRARY
                                            "; install hwcov again, or give --no-message-mutator");
    else if (user_gave(builder->options, "-L"))
        log_warning("afl-fuzz takes no custom mutator with -L, so whole messages are not mutated");
    else if (strpbrk(own, ";:,"))
        log_warning("afl-fuzz cannot load %s, so whole messages are not mutated; move hwcov to a "
                    "path with no comma, colon or semicolon",
                    own);
    else
        add_owned(builder, text_format("AFL_CUSTOM_MUTATOR_LIBRARY=%s%s%s", own, others ? ";" : "",
                                       others ? others : ""));
    free(own);
}

static bool is_heap_role(const struct role *role)
{
    return role->target_option && strcmp(role->target_option, HEAP_OPTION) == 0;
}

/* Gives 0 where afl-fuzz can be left to choose. */
static uint64_t choose_timeout(const struct plan_options *options, const struct role *role)
{
    uint64_t slowdown = role->target_option ? CHECKED_SLOWDOWN : 1;
    uint64_t needed = options->slowest_seed_ms * TIME_MARGIN * slowdown;
    if (options->timeout_ms)
        return options->timeout_ms * slowdown;
    return needed > AFL_SEED_LIMIT_MS ? needed : 0;
}

static void add_afl_options(struct builder *builder, const struct role *role, const char *name)
{
    const struct plan_options *options = builder->options;
    add(builder, "-i");
    add_owned(builder, text_format("%s/" SEEDS_FOLDER "/queue", options->folder));
    add_option(builder, "-o", options->folder);
    add_option(builder, role == &main_role ? "-M" : "-S", name);
    add_option(builder, "-p", role->schedule);
    if (role->cmplog_level) {
        add_option(builder, "-c", "0");
        add_option(builder, "-l", role->cmplog_level);
    }
    add_number_option(builder, "-t", choose_timeout(options, role));
    add_number_option(builder, "-V", options->seconds);
    vec_each (dictionary, &options->dictionaries) {
        add(builder, "-x");
        add(builder, *dictionary);
    }
    vec_each (word, &options->afl_words)
        add(builder, *word);
}

static int build_command(const struct plan_options *options, const struct role *role,
                         struct plan_instance *instance)
{
    struct builder builder = {options, &instance->words};
    add(&builder, "env");
    add(&builder, "-C");
    add(&builder, options->directory);
    add_preload(&builder);
    add_variables(&builder);
    add_mutator(&builder);
    add(&builder, options->afl_fuzz);
    add_afl_options(&builder, role, instance->name);
    add(&builder, "--");
    add(&builder, options->hwcov);
    add(&builder, "afl");
    if (role->target_option)
        add(&builder, role->target_option);
    if (is_heap_role(role))
        add(&builder, "--all-checks");
    if (options->screens)
        add(&builder, "--screen");
    if (role->skips_clean_up)
        add(&builder, "--exit=auto");
    vec_each (word, &options->target_words)
        add(&builder, *word);
    add(&builder, "--");
    for (const char *const *word = options->argv; *word; word++)
        add(&builder, *word);
    return builder.result ?: vec_push(&instance->words, NULL);
}

static int add_instance(struct plan *plan, const struct plan_options *options,
                        const struct role *role, size_t round)
{
    struct plan_instance instance = {0};
    snprintf(instance.name, sizeof instance.name, round ? "%s-%zu" : "%s", role->name, round + 1);
    return vec_push(&plan->instances, instance)
               ?: build_command(options, role, &plan->instances.items[plan->instances.count - 1]);
}

/* It takes the target from the campaign's folder. */
static int add_solver(struct plan *plan, const struct plan_options *options)
{
    int result =
        vec_push(&plan->instances, (struct plan_instance){SOLVER_FOLDER, .is_solver = true});
    if (result < 0)
        return result;
    struct builder builder = {options, &plan->instances.items[plan->instances.count - 1].words};
    add(&builder, options->hwcov);
    add(&builder, "solve");
    add_owned(&builder, text_format("--follow=%s", options->folder));
    uint64_t timeout_ms = choose_timeout(options, &main_role);
    if (timeout_ms)
        add_owned(&builder, text_format("--timeout=%" PRIu64, timeout_ms));
    if (options->seconds)
        add_owned(&builder, text_format("--time=%" PRIu64, options->seconds));
    return builder.result ?: vec_push(builder.words, NULL);
}

int plan_init(struct plan *plan, const struct plan_options *options)
{
    static const char *const reserved[] = {"-i", "-o", "-M", "-S", "--"};
    *plan = (struct plan){0};
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (user_gave(options, reserved[i]))
            return fail(ERROR_USAGE, "hwcov gives afl-fuzz its %s; take that out of --afl",
                        reserved[i]);
    size_t fuzzers = options->count - (options->solver == PLAN_SOLVER_AMONG);
    int result = add_instance(plan, options, &main_role, 0);
    for (size_t turn = 0; result == 0 && plan->instances.count < fuzzers; turn++) {
        const struct role *role = &roles[turn % COUNT_OF(roles)];
        if (options->has_heap || !is_heap_role(role))
            result = add_instance(plan, options, role, turn / COUNT_OF(roles));
    }
    return result == 0 && options->solver != PLAN_NO_SOLVER ? add_solver(plan, options) : result;
}

size_t plan_fuzzer_count(const struct plan *plan)
{
    return plan->instances.count - plan->instances.items[plan->instances.count - 1].is_solver;
}

void plan_finish(struct plan *plan)
{
    vec_each (instance, &plan->instances) {
        text_list_free(&instance->words);
    }
    vec_finish(&plan->instances);
}

static int write_words(FILE *stream, const char *const *words, char end)
{
    for (const char *const *word = words; *word; word++) {
        if (!plain_write_shell(stream, *word))
            return fail(ERROR_INPUT, "a path or an argument ends in a line feed, which one line "
                                     "of shell cannot hold; rename it, or leave out --plan");
        fputc(word[1] ? ' ' : end, stream);
    }
    return 0;
}

int plan_write(const struct plan *plan, const struct plan_options *options, FILE *stream)
{
    int result = 0;
    vec_each (instance, &plan->instances) {
        result =
            result ?: write_words(stream, (const char *[]){options->hwcov, "resume", NULL}, ' ');
        if (options->stop_rules.stall_seconds)
            fprintf(stream, "--stop-on-stall=%" PRIu64 " ", options->stop_rules.stall_seconds);
        if (options->stop_rules.crashes)
            fprintf(stream, "--stop-at-crashes=%" PRIu64 " ", options->stop_rules.crashes);
        const char *const place[] = {options->folder, instance->name, NULL};
        result = result ?: write_words(stream, place, ' ');
        result = result ?: write_words(stream, instance->words.items, '\n');
    }
    return result;
}

static bool setting_starts_with(const char *path, const char *start)
{
    char *text = NULL;
    bool found = file_read(path, 4 * KIB, &text, NULL) == 0 && text_starts_with(text, start);
    free(text);
    return found;
}

void plan_explain_system(void)
{
    static const char governor[] = "/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor";
    if (setting_starts_with("/proc/sys/kernel/core_pattern", "|"))
        log_info(
            "core_pattern sends crashes to a program, which can make them slow; it stays as it "
            "is, and afl-fuzz gets AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1");
    if (access(governor, R_OK) == 0 && !setting_starts_with(governor, "performance"))
        log_info(
            "the CPU governor is not 'performance', which costs some speed; it stays as it is, "
            "and afl-fuzz gets AFL_SKIP_CPUFREQ=1");
}
