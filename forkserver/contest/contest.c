/* Up to 8 inputs run under both sources, each 2 to 6 times, and none is begun after 2 seconds.
 *
 * - The same maps: the faster wins.
 * - Another map under the hardware in four starts, while `soft` gives one map in seven: `soft`,
 *   with a warning and a recording.
 * - A difference that does not recur, another exit status, or generated code: `soft`.
 * - The program varies under `soft` too, or hangs: the other inputs decide, and `soft` if there are
 *   none.
 *
 * Each afl-fuzz instance chooses for itself, while afl-fuzz's clock is stopped, unless `hwcov
 * fuzz` has found a difference. One whose inputs hwcov cannot see takes `soft`, as does
 * `regress`. */
#include "forkserver/contest/contest.h"

#include <stdarg.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "forkserver/contest/dispute.h"

/* No input is begun after this. */
#define CONTEST_TIME (2 * SECOND)
/* An input that has taken this long gets no more than the fewest rounds. */
#define BOUT_TIME (200 * MILLISECOND)

enum {
    MOST_INPUTS = 8,
    MOST_OFFERS = 128, /* afl-fuzz runs each seed several times */
    FEWEST_ROUNDS = 2, /* the first translates the code, and fills the decoder's caches */
    MOST_ROUNDS = 6,
};

struct contest {
    struct side soft, hardware;
    text_list exits;
    uint64_t timeout_ms;
    uint64_t inputs[MOST_INPUTS]; /* hashes of those that were run */
    size_t input_count, offers, agreements;
    uint64_t spent;
    uint64_t soft_time, hardware_time; /* of the inputs that agree, each at its fastest */
    struct contest_verdict verdict;    /* CONTEST_NOT_HELD until there is one */
};

bool contest_is_due(const struct target *target, enum source_kind found)
{
    return target->source == SOURCE_AUTO && found != SOURCE_SOFT;
}

int contest_create(const struct runner_options *options, enum source_kind hardware,
                   uint64_t timeout_ms, struct contest **created)
{
    struct contest *contest = calloc(1, sizeof *contest);
    if (!contest)
        return fail_memory();
    struct target target = *options->target;
    /* Each side would search for its own end. */
    vec_each (location, &target.exits)
        if (strcmp(*location, TARGET_EXIT_AUTO) != 0 && vec_push(&contest->exits, *location) < 0) {
            contest_destroy(contest);
            return -ERROR_MEMORY;
        }
    target.exits = contest->exits;
    target.date = target_date(&target);
    target.unpacked_folder = NULL;
    /* Only `soft` could start later, and add what came before. */
    if (!options->skips_startup && target.start == START_KIND_DEFAULT)
        target.start = START_KIND_ENTRY;
    struct runner_options quiet = {.exact = options->exact,
                                   .memory_limit = options->memory_limit,
                                   .folds_extremes = options->folds_extremes,
                                   .skips_startup = options->skips_startup,
                                   .skips_reviews = true,
                                   .environment = options->environment};
    contest->soft = contest->hardware = (struct side){quiet, target};
    contest->soft.target.source = SOURCE_SOFT;
    contest->hardware.target.source = hardware;
    contest->timeout_ms = timeout_ms;
    *created = contest;
    return 0;
}

void contest_destroy(struct contest *contest)
{
    if (!contest)
        return;
    side_finish(&contest->soft);
    side_finish(&contest->hardware);
    vec_finish(&contest->exits);
    free(contest);
}

static const char *hardware_name(const struct contest *contest)
{
    return source_names[contest->hardware.target.source];
}

static PRINTF_LIKE(3) void conclude(struct contest *contest, enum contest_outcome outcome,
                                    const char *format, ...)
{
    struct contest_verdict *verdict = &contest->verdict;
    verdict->outcome = outcome;
    int used = snprintf(
        verdict->explanation, sizeof verdict->explanation,
        "--source auto uses %s: ", contest_chose_soft(verdict) ? "soft" : hardware_name(contest));
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(verdict->explanation + used, sizeof verdict->explanation - used, format, arguments);
    va_end(arguments);
}

static void blame_hardware(struct contest *contest, const struct bout *bout)
{
    const char *how = trace_losses_total(&contest->hardware.result.losses)
                          ? "keeps losing trace, and so gives another map"
                          : "gives another map, and reports no loss";
    char folder[PATH_MAX];
    if (dispute_record(&contest->soft, &contest->hardware, bout, folder) < 0)
        conclude(contest, CONTEST_HARDWARE_DIFFERS, "%s %s; that could not be recorded: %s",
                 hardware_name(contest), how, error_message());
    else
        conclude(contest, CONTEST_HARDWARE_DIFFERS,
                 "%s %s. Please send us %s, which holds a recording, the input and a copy of the "
                 "program",
                 hardware_name(contest), how, folder);
}

static void examine_difference(struct contest *contest, const struct bout *bout)
{
    enum blame blame = dispute_settle(&contest->soft, &contest->hardware, bout);
    if (blame == BLAME_HARDWARE)
        blame_hardware(contest, bout);
    else if (blame == BLAME_NOBODY)
        conclude(contest, CONTEST_UNPROVEN, "%s did not always give the same map",
                 hardware_name(contest));
}

/* False if the input can show no more, or has decided the contest. */
static bool run_round(struct contest *contest, const struct bout *bout)
{
    struct side *soft = &contest->soft, *hardware = &contest->hardware;
    if (side_run(soft, bout) < 0)
        conclude(contest, CONTEST_SOFT_FAILS, "soft fails: %s", error_message());
    else if (soft->result.timed_out)
        return false;
    else if (side_run(hardware, bout) < 0)
        conclude(contest, CONTEST_UNPROVEN, "%s fails: %s", hardware_name(contest),
                 error_message());
    else if (soft->result.ran_generated)
        conclude(contest, CONTEST_UNPROVEN, "the program generates code, which %s cannot cover",
                 hardware_name(contest));
    else if (soft->map_hash == hardware->map_hash && sides_end_alike(soft, hardware))
        return true;
    else if (sides_end_alike(soft, hardware))
        examine_difference(contest, bout);
    else
        conclude(contest, CONTEST_UNPROVEN, "an input ends in another way under %s",
                 hardware_name(contest));
    return false;
}

/* Load only ever adds time, so the fastest round counts. */
static void run_bout(struct contest *contest, const struct bout *bout)
{
    uint64_t deadline = clock_now() + BOUT_TIME, soft = UINT64_MAX, hardware = UINT64_MAX;
    for (int round = 0; round < MOST_ROUNDS && (round < FEWEST_ROUNDS || clock_now() < deadline);
         round++) {
        if (!run_round(contest, bout))
            return;
        soft = MIN(soft, contest->soft.duration);
        hardware = MIN(hardware, contest->hardware.duration);
    }
    contest->agreements++;
    contest->soft_time += soft;
    contest->hardware_time += hardware;
}

static bool note_input(struct contest *contest, const void *input, size_t size)
{
    uint64_t hash = XXH3_64bits(input, size);
    for (size_t i = 0; i < contest->input_count; i++)
        if (contest->inputs[i] == hash)
            return false;
    contest->inputs[contest->input_count++] = hash;
    return true;
}

static bool is_over(const struct contest *contest)
{
    return contest->verdict.outcome != CONTEST_NOT_HELD || contest->input_count == MOST_INPUTS ||
           contest->offers == MOST_OFFERS || contest->spent >= CONTEST_TIME;
}

bool contest_try(struct contest *contest, const char *path, const void *input, size_t size)
{
    if (is_over(contest))
        return true;
    contest->offers++;
    uint64_t start = clock_now();
    if (note_input(contest, input, size))
        run_bout(contest, &(struct bout){path, input ?: "", size, contest->timeout_ms});
    contest->spent += clock_now() - start;
    return is_over(contest);
}

static void compare_speeds(struct contest *contest)
{
    if (!contest->agreements) {
        conclude(contest, CONTEST_UNPROVEN,
                 "the first inputs vary from run to run, or hang, so %s could not be checked",
                 hardware_name(contest));
        return;
    }
    double ratio = (double)contest->soft_time / (double)MAX(contest->hardware_time, 1);
    conclude(contest, ratio > 1 ? CONTEST_HARDWARE_IS_FASTER : CONTEST_SOFT_IS_FASTER,
             "%s gives the same maps as soft, at %.2f times its speed (inputs compared: %zu)",
             hardware_name(contest), ratio, contest->agreements);
}

void contest_decide(struct contest *contest, struct contest_verdict *verdict)
{
    if (contest->verdict.outcome == CONTEST_NOT_HELD)
        compare_speeds(contest);
    *verdict = contest->verdict;
    log_message(verdict->outcome == CONTEST_HARDWARE_DIFFERS ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO,
                "%s", verdict->explanation);
}

static void try_corpus(struct contest *contest, const struct corpus *corpus)
{
    bool is_decided = false;
    for (size_t i = 0; i < corpus->inputs.count && !is_decided; i++) {
        const char *path = corpus->inputs.items[i].path;
        char *input;
        size_t size;
        if (file_read(path, CORPUS_MAX_INPUT_SIZE, &input, &size) < 0)
            continue;
        is_decided = contest_try(contest, path, input, size);
        free(input);
    }
    if (!corpus->inputs.count)
        contest_try(contest, NULL, RUNNER_PLACEHOLDER, strlen(RUNNER_PLACEHOLDER));
}

int contest_hold(struct target *target, struct runner_options options, const struct corpus *corpus,
                 uint64_t timeout_ms, struct contest_verdict *verdict)
{
    struct contest_verdict found = {0};
    const struct source_ops *ops = NULL;
    if (target->source == SOURCE_AUTO && source_choose(SOURCE_AUTO, &ops) == 0 &&
        contest_is_due(target, ops->kind)) {
        struct contest *contest;
        options.target = target;
        int result = contest_create(&options, ops->kind, timeout_ms, &contest);
        if (result < 0)
            return result;
        try_corpus(contest, corpus);
        contest_decide(contest, &found);
        contest_destroy(contest);
    }
    /* Hardware that is busy now would go unchecked if it came free. */
    target->prefers_soft = contest_chose_soft(&found) || (ops && ops->kind == SOURCE_SOFT);
    if (verdict)
        *verdict = found;
    return 0;
}
