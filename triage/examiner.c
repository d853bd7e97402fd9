/* A run is out of time only if a quarter of that time was its own. One that mostly waited for a
 * core is repeated with up to 64 times the limit, so a busy machine invents no hang. The last
 * branches come from the hardware trace or, in place of `soft`, from a run under `soft-pt`. */
#include "triage/examiner.h"

#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

#include "abi/heap.h"
#include "base/clock.h"
#include "base/error.h"
#include "triage/panics.h"
#include "triage/spin.h"
#include "triage/transcript.h"
#include "triage/waiting.h"

enum {
    FIRST_TRY_SHARE = 4, /* the first run gets this part of the time, so that a hang costs little */
    SHORT_RUN_SHARE = 4,
    HEAP_SLOWDOWN = 4,
    UNINIT_SLOWDOWN = 4, /* on top of that */
    STRETCH_STEP = 4,    /* of a time limit, on a busy machine */
    MAX_STRETCH = 64,
};

/* The target, started in one mode. */
struct instance {
    struct examiner *examiner;
    struct target target;
    struct runner *runner;
    struct unwinder *unwinder;
};

/* Where a debugger is to get a run. */
struct debug_stop {
    struct runner_crash place;  /* as the last captured run came to it */
    examiner_debugger debugger; /* NULL unless the run under way is to stop there */
    void *context;
    int result;
};

struct examiner {
    const struct examiner_options *options;
    struct instance instances[MODE_COUNT];
    struct output_tail *output;
    bool lacks_branches, lacks_uninit;
    uint64_t date; /* at which the instances were started */
    /* Of the run under way. */
    struct instance *instance;
    bool is_capturing;
    int capture_result;
    uint64_t waited; /* for a core, by a run that is out of time */
    struct run_result result;
    struct crash crash;
    struct debug_stop stop;
    size_t last_words_size;
    char last_words[OUTPUT_TAIL_SIZE]; /* what it wrote, unless a capture has taken that */
};

static bool wants_heap(const struct target *target)
{
    return checker_is_wanted(&target->heap);
}

static struct target target_for(const struct target *given, unsigned mode)
{
    struct target target = *given;
    const struct source_ops *source;
    bool is_soft = source_choose(target_source(given), &source) == 0 && source->kind == SOURCE_SOFT;
    /* Hardware that is busy may be free a moment later. */
    target.prefers_soft |= is_soft;
    /* The soft source counts edges, but keeps no order. */
    if (mode & MODE_BRANCHES && is_soft)
        target.source = SOURCE_SOFT_PT;
    if (target.reset == RESET_AUTO && !(mode & MODE_HISTORY))
        target.reset = RESET_FORK;
    target.heap.all_checks = true;
    target.heap.uninit |= !!(mode & MODE_UNINIT);
    /* They slow every allocation. Soft needs them only for the record, as it sees each write. */
    target.heap.full_stacks |= mode & MODE_BRANCHES || !is_soft;
    if (!(mode & MODE_HEAP))
        target.heap = (struct heap_options){0};
    return target;
}

int examiner_try_target(struct examiner_options *options, struct runner **runner)
{
    struct target target = target_for(options->target, MODE_HEAP);
    struct runner_options start = {.target = &target};
    int result = 0;
    if (options->heap) {
        result = runner_create(&start, runner);
        if (result == 0) {
            options->lacks_heap = runner_stats(*runner)->lacks_heap;
            runner_destroy(*runner);
        }
    }
    *runner = NULL;
    if (result < 0 && wants_heap(options->target))
        return result;
    char *reason = result < 0 ? strdup(error_message()) : NULL;
    options->heap = options->heap && result == 0;
    start.target = options->target;
    result = runner_create(&start, runner);
    if (reason && result == 0)
        log_info("going on without the heap checker: %s", reason);
    free(reason);
    return result;
}

int examiner_create(const struct examiner_options *options, struct examiner **created)
{
    struct examiner *examiner = calloc(1, sizeof *examiner);
    if (!examiner)
        return fail_memory();
    examiner->options = options;
    int result = output_tail_create(&examiner->output);
    if (result < 0)
        free(examiner);
    else
        *created = examiner;
    return result;
}

static void close_instances(struct examiner *examiner, unsigned spared_modes)
{
    crash_clear(&examiner->crash);
    for (unsigned mode = 0; mode < MODE_COUNT; mode++) {
        struct instance *instance = &examiner->instances[mode];
        if (mode & spared_modes)
            continue;
        unwinder_destroy(instance->unwinder);
        runner_destroy(instance->runner);
        *instance = (struct instance){0};
    }
}

/* A traced start is slow, and decides nothing. */
void examiner_restart(struct examiner *examiner)
{
    close_instances(examiner, MODE_BRANCHES);
}

void examiner_destroy(struct examiner *examiner)
{
    if (!examiner)
        return;
    close_instances(examiner, 0);
    output_tail_destroy(examiner->output);
    crash_finish(&examiner->crash);
    free(examiner);
}

/* A child may crash before the process that decides the run, so the last call counts. */
static void capture(void *context, const struct runner_crash *state)
{
    struct instance *instance = context;
    struct examiner *examiner = instance->examiner;
    if (state->signal == SIGKILL)
        examiner->waited = waiting_time(state->tid);
    if (!examiner->is_capturing || examiner->stop.debugger)
        return;
    crash_clear(&examiner->crash);
    examiner->crash.output_size = output_tail_take(examiner->output, examiner->crash.output);
    examiner->capture_result = crash_capture(&examiner->crash, state, instance->unwinder);
}

static bool wants_debugger(void *context, const struct runner_crash *state)
{
    struct examiner *examiner = ((struct instance *)context)->examiner;
    struct runner_crash *place = &examiner->stop.place;
    if (!examiner->is_capturing)
        return false;
    if (examiner->stop.debugger)
        return !examiner->stop.result && state->signal == place->signal &&
               (state->pc == place->pc || state->signal == SIGKILL);
    /* The abort that follows a finding is the checker's own. */
    if (!place->is_finding || place->pid != state->pid)
        *place = *state;
    return false;
}

static void call_debugger(void *context, const struct runner_crash *state)
{
    struct debug_stop *stop = &((struct instance *)context)->examiner->stop;
    stop->result = stop->debugger(stop->context, state) ?: 1;
}

static unsigned mode_for(const struct testcase *testcase, unsigned mode)
{
    return testcase->history ? mode | MODE_HISTORY : mode;
}

/* Start-up may read the clock, so another date takes another start. */
static void set_date(struct examiner *examiner, const struct testcase *testcase)
{
    uint64_t date = testcase->date ? testcase->date : examiner->options->target->date;
    if (date != examiner->date)
        close_instances(examiner, 0);
    examiner->date = date;
}

static int open_instance(struct examiner *examiner, unsigned mode)
{
    struct instance *instance = examiner->instance = &examiner->instances[mode];
    if (instance->runner)
        return 0;
    instance->examiner = examiner;
    instance->target = target_for(examiner->options->target, mode);
    instance->target.date = examiner->date;
    static const struct runner_debugger debugger = {wants_debugger, call_debugger};
    struct runner_options options = {
        .target = &instance->target,
        .exact = mode & MODE_EXACT,
        .last_branches = mode & MODE_BRANCHES,
        .skips_server_startup = true,
        .skips_reviews = true,
        .memory_limit = examiner->options->memory_limit,
        .stderr_fd = output_tail_fd(examiner->output),
        .on_crash = capture,
        .debugger = &debugger,
        .context = instance,
    };
    int result = instance->unwinder ? 0 : unwinder_create(&instance->unwinder);
    return result ?: runner_create(&options, &instance->runner);
}

static bool has_failed(const struct examiner *examiner)
{
    int status = examiner->result.status;
    if (examiner->result.timed_out || WIFSIGNALED(status) ||
        target_exit_is_crash(examiner->options->target, status))
        return true;
    return WEXITSTATUS(status) == PANICS_RUST_EXIT_CODE &&
           panics_has_rust(examiner->last_words, examiner->last_words_size);
}

static int run_history(struct runner *runner, const struct testcase *testcase)
{
    const struct history *history = testcase->history;
    runner_retire(runner);
    int result = 0;
    for (uint64_t run = history->first; run < history->count && result == 0; run++) {
        const history_input *input = history_at(history, run);
        result = runner_run(runner, input->items, input->count, testcase->timeout_ms,
                            &(struct run_result){0});
    }
    return result;
}

/* 1 if it failed. */
static int run_once(struct examiner *examiner, const struct testcase *testcase, bool is_capturing)
{
    struct runner *runner = examiner->instance->runner;
    int result = runner_name_input(runner, testcase->name ?: "");
    if (result == 0 && testcase->history)
        result = run_history(runner, testcase);
    if (result < 0)
        return result;
    if (is_capturing && !examiner->stop.debugger) {
        crash_clear(&examiner->crash);
        examiner->stop.place = (struct runner_crash){0};
    }
    output_tail_take(examiner->output, NULL);
    examiner->is_capturing = is_capturing;
    examiner->capture_result = 0;
    examiner->waited = 0;
    result = runner_run(runner, testcase->bytes, testcase->size, testcase->timeout_ms,
                        &examiner->result);
    examiner->is_capturing = false;
    if (result == 0 && examiner->capture_result < 0)
        result = fail_memory();
    examiner->last_words_size = output_tail_take(examiner->output, examiner->last_words);
    return result ?: has_failed(examiner);
}

/* As run_once(), with more time if the run or this thread has mostly waited for a core. */
static int run(struct examiner *examiner, const struct testcase *testcase, unsigned mode,
               bool is_capturing)
{
    int result = open_instance(examiner, mode_for(testcase, mode));
    struct testcase stretched = *testcase;
    for (; result == 0; stretched.timeout_ms *= STRETCH_STEP) {
        uint64_t before = waiting_time(gettid());
        int failed = run_once(examiner, &stretched, is_capturing);
        if (failed <= 0 || !examiner->result.timed_out || examiner->result.out_of_memory ||
            testcase->is_hurried)
            return failed;
        uint64_t lost_ms = MAX(examiner->waited, waiting_time(gettid()) - before) / MILLISECOND;
        if (lost_ms + testcase->timeout_ms / STRETCH_STEP <= stretched.timeout_ms ||
            stretched.timeout_ms >= testcase->timeout_ms * MAX_STRETCH)
            return failed;
    }
    return result;
}

/* What only the end of the run tells. */
static int complete_crash(struct examiner *examiner, const struct testcase *testcase)
{
    struct crash *crash = &examiner->crash;
    const struct run_result *result = &examiner->result;
    int signal = result->timed_out ? SIGKILL : WTERMSIG(result->status);
    if (!crash->has_state || crash->state.signal != signal) {
        crash_clear(crash);
        crash->output_size = examiner->last_words_size;
        memcpy(crash->output, examiner->last_words, crash->output_size);
        if (signal)
            crash_classify_signal(crash, signal);
    }
    if (!signal)
        crash_classify_exit(crash, WEXITSTATUS(result->status));
    if (result->out_of_memory)
        crash_name(crash, CRASH_OUT_OF_MEMORY, "more than %" PRIu64 " MiB were in use",
                   examiner->options->memory_limit / MIB);
    else if (result->timed_out)
        crash_name(crash, CRASH_TIMEOUT, "still running after %" PRIu64 " ms",
                   testcase->timeout_ms);
    else if (signal == SIGKILL)
        crash_name(crash, CRASH_OUT_OF_MEMORY, "killed, as the kernel does when memory runs out");
    if (signal == SIGKILL)
        crash->rule = RULE_FUNCTION;
    const struct socket_exchange *exchange = runner_exchange(examiner->instance->runner);
    if (exchange && !(crash->transcript = transcript_to_json(exchange)))
        return fail_memory();
    int count = vec_reserve(&crash->branches, (size_t)PIPELINE_TAIL_SIZE)
                    ?: runner_last_branches(examiner->instance->runner, crash->state.tid,
                                            crash->branches.items, PIPELINE_TAIL_SIZE);
    crash->branches.count = MAX(count, 0);
    return MIN(count, 0);
}

static int find_loop(struct examiner *examiner, const struct testcase *testcase, unsigned mode)
{
    struct testcase shorter = *testcase;
    shorter.timeout_ms = testcase->timeout_ms / SHORT_RUN_SHARE ?: 1;
    struct table counts = {0};
    int result =
        spin_remember(examiner->result.edges, &counts) ?: run(examiner, &shorter, mode, false);
    struct crash *crash = &examiner->crash;
    if (result > 0)
        crash->loop = spin_find(&crash->stack, &counts, examiner->result.edges);
    if (crash->loop.module)
        crash->rule = RULE_LOOP;
    table_finish(&counts);
    return MIN(result, 0);
}

static bool can_trace(struct examiner *examiner, unsigned mode)
{
    if (examiner->options->target->source == SOURCE_NONE || examiner->lacks_branches)
        return false;
    examiner->lacks_branches = open_instance(examiner, mode | MODE_BRANCHES) < 0;
    if (examiner->lacks_branches)
        log_warning_once("going on without the last branches: %s", error_message());
    return !examiner->lacks_branches;
}

static int observe_once(struct examiner *examiner, const struct testcase *testcase, unsigned mode)
{
    bool is_first = !examiner->instances[mode_for(testcase, mode)].runner;
    int result = run(examiner, testcase, mode, true);
    /* The first run also pays for translating the code, which must not pass for a hang. */
    if (result > 0 && is_first && examiner->result.timed_out && !examiner->result.out_of_memory)
        result = run(examiner, testcase, mode, true);
    if (result <= 0)
        return result;
    result = complete_crash(examiner, testcase);
    if (result == 0 && mode & MODE_EXACT && examiner->result.timed_out &&
        !examiner->result.out_of_memory)
        result = find_loop(examiner, testcase, mode);
    return result ?: 1;
}

int examiner_observe(struct examiner *examiner, const struct testcase *testcase, unsigned mode,
                     const struct crash **crash)
{
    *crash = &examiner->crash;
    set_date(examiner, testcase);
    mode = mode_for(testcase, mode);
    unsigned untraced = mode & ~MODE_BRANCHES;
    if (mode == untraced) {
        int result = observe_once(examiner, testcase, untraced);
        if (result <= 0 || examiner->crash.rule != RULE_BRANCH || !can_trace(examiner, mode))
            return result;
    }
    int result =
        can_trace(examiner, mode) ? observe_once(examiner, testcase, mode | MODE_BRANCHES) : 0;
    return result ?: observe_once(examiner, testcase, untraced);
}

static struct testcase slowed_for(const struct testcase *testcase, unsigned mode)
{
    struct testcase slowed = *testcase;
    slowed.timeout_ms *= mode & MODE_HEAP ? HEAP_SLOWDOWN : 1;
    slowed.timeout_ms *= mode & MODE_UNINIT ? UNINIT_SLOWDOWN : 1;
    return slowed;
}

/* Counts one run. Under the heap checker, time and memory are not the program's own. */
static int attempt(struct examiner *examiner, const struct testcase *testcase, unsigned mode,
                   struct verdict *verdict)
{
    struct testcase slowed = slowed_for(testcase, mode);
    const struct crash *crash;
    int result = verdict->failures ? run(examiner, &slowed, mode, false)
                                   : examiner_observe(examiner, &slowed, mode, &crash);
    const struct run_result *last = &examiner->result;
    if (result > 0 && mode & MODE_HEAP && (last->timed_out || last->was_crowded))
        result = 0;
    if (result > 0 && !verdict->failures++)
        signature_of(&examiner->crash, &verdict->signature);
    if (result == 0 && WIFEXITED(last->status))
        verdict->exit_code = WEXITSTATUS(last->status);
    verdict->read_input |= result == 0 && last->read_input;
    verdict->mode = mode;
    verdict->runs++;
    return MIN(result, 0);
}

static int judge_in(struct examiner *examiner, const struct testcase *testcase, unsigned mode,
                    unsigned runs, struct verdict *verdict)
{
    int result = 0;
    while (result == 0 && verdict->runs < runs)
        result = attempt(examiner, testcase, mode, verdict);
    return result;
}

/* 1 if it passes a limit in the fastest mode, and again in the mode that finds its loop. Otherwise
 * the verdict is empty. */
static int judge_runaway(struct examiner *examiner, const struct testcase *testcase,
                         struct verdict *verdict)
{
    *verdict = (struct verdict){0};
    int result = observe_once(examiner, testcase, MODE_PLAIN);
    if (result > 0 && examiner->result.timed_out)
        result = attempt(examiner, testcase, MODE_EXACT, verdict);
    if (result < 0 || (verdict->failures && examiner->crash.state.signal == SIGKILL))
        return result ?: 1;
    *verdict = (struct verdict){0};
    return 0;
}

bool examiner_has_uninit(struct examiner *examiner, const struct testcase *testcase)
{
    if (!examiner->options->heap || examiner->lacks_uninit)
        return false;
    set_date(examiner, testcase);
    struct instance *last = examiner->instance;
    examiner->lacks_uninit = open_instance(examiner, MODE_HEAP | MODE_UNINIT) < 0;
    examiner->instance = last;
    if (examiner->lacks_uninit)
        log_info_once("going on without --uninit: %s", error_message());
    return !examiner->lacks_uninit;
}

/* Only for an input that fails in no other way, so a crash has one bucket with this check and
 * without. One run that passes is enough. */
static int judge_uninit(struct examiner *examiner, const struct testcase *testcase, unsigned runs,
                        struct verdict *verdict)
{
    if (examiner->options->target->heap.uninit || testcase->history ||
        !examiner_has_uninit(examiner, testcase))
        return 0;
    struct instance *last = examiner->instance;
    struct verdict found = {0};
    int result = attempt(examiner, testcase, MODE_HEAP | MODE_UNINIT, &found);
    if (result < 0 || !found.failures ||
        strcmp(found.signature.kind, heap_kind_name(HEAP_UNINITIALIZED)) != 0) {
        crash_clear(&examiner->crash);
        examiner->instance = last;
        return result;
    }
    result = judge_in(examiner, testcase, found.mode, runs, &found);
    *verdict = found;
    return result;
}

int examiner_judge(struct examiner *examiner, const struct testcase *testcase, unsigned runs,
                   struct verdict *verdict)
{
    unsigned mode = examiner->options->heap ? MODE_HEAP : MODE_PLAIN;
    struct testcase hurried = *testcase;
    hurried.timeout_ms = testcase->timeout_ms / FIRST_TRY_SHARE ?: 1;
    hurried.is_hurried = true;
    const struct crash *crash;
    int failed = examiner_observe(examiner, &hurried, mode, &crash);
    if (failed < 0)
        return failed;
    failed = failed && !examiner->result.was_crowded;
    *verdict = (struct verdict){.runs = 1, .failures = failed, .mode = mode};
    if (examiner->result.timed_out) {
        int result = judge_runaway(examiner, testcase, verdict);
        if (result != 0)
            return MIN(result, 0);
    } else if (failed) {
        signature_of(crash, &verdict->signature);
    } else {
        verdict->exit_code = WEXITSTATUS(examiner->result.status);
        verdict->read_input = examiner->result.read_input;
    }
    int result = judge_in(examiner, testcase, mode, runs, verdict);
    if (result < 0 || mode == MODE_PLAIN || verdict_is_steady(verdict))
        return result;
    /* The checker moves blocks, which hides some crashes. */
    struct verdict plain = {0};
    result = judge_in(examiner, testcase, MODE_PLAIN, runs, &plain);
    if (plain.failures >= verdict->failures)
        *verdict = plain;
    return result < 0 || verdict->failures ? result
                                           : judge_uninit(examiner, testcase, runs, verdict);
}

int examiner_repeat(struct examiner *examiner, const struct testcase *testcase,
                    const struct verdict *verdict, const struct crash **crash)
{
    struct testcase slowed = slowed_for(testcase, verdict->mode);
    *crash = &examiner->crash;
    set_date(examiner, testcase);
    return observe_once(examiner, &slowed, verdict->mode);
}

/* Both runs are forks of one process, so their addresses agree. */
int examiner_debug(struct examiner *examiner, const struct testcase *testcase,
                   const struct verdict *verdict, examiner_debugger debugger, void *context)
{
    struct debug_stop *stop = &examiner->stop;
    struct testcase slowed = slowed_for(testcase, verdict->mode);
    if (stop->place.signal != SIGKILL)
        slowed.timeout_ms *= MAX_STRETCH;
    *stop = (struct debug_stop){stop->place, debugger, context};
    int result = run_once(examiner, &slowed, true);
    stop->debugger = NULL;
    return stop->result ?: MIN(result, 0);
}

int examiner_probe(struct examiner *examiner, const struct testcase *testcase,
                   struct ending *ending)
{
    set_date(examiner, testcase);
    int result = run(examiner, testcase, MODE_PLAIN, false);
    if (result < 0)
        return result;
    const struct run_result *last = &examiner->result;
    *ending = (struct ending){last->status, last->read_input, 0, examiner->last_words_size,
                              examiner->last_words};
    for (size_t slot = 0, size = runner_map_size(examiner->instance->runner); slot < size; slot++)
        if (last->map[slot])
            ending->path = XXH3_64bits_withSeed(&slot, sizeof slot, ending->path);
    const struct socket_exchange *exchange = runner_exchange(examiner->instance->runner);
    for (size_t i = 0; exchange && i < exchange->steps.count; i++) {
        const struct exchange_step *step = &exchange->steps.items[i];
        if (step->is_reply && step->size)
            ending->replies = XXH3_64bits_withSeed(exchange->bytes.items + step->offset, step->size,
                                                   ending->replies);
    }
    return 0;
}

int examiner_run_alone(struct examiner *examiner, const struct testcase *testcase)
{
    set_date(examiner, testcase);
    int result = open_instance(examiner, MODE_PLAIN);
    if (result < 0)
        return result;
    struct runner *runner = examiner->instance->runner;
    result = runner_name_input(runner, testcase->name ? testcase->name : "");
    if (result < 0)
        return result;
    output_tail_take(examiner->output, NULL);
    examiner->result = (struct run_result){0};
    result = runner_run_alone(runner, testcase->bytes, testcase->size, testcase->timeout_ms,
                              &examiner->result.status);
    examiner->last_words_size = output_tail_take(examiner->output, examiner->last_words);
    return result < 0 ? result : has_failed(examiner);
}

bool examiner_loops(const struct examiner *examiner)
{
    return runner_loops(examiner->instance->runner);
}

const struct space *examiner_space(const struct examiner *examiner)
{
    return runner_space(examiner->instance->runner);
}

const struct crash *examiner_last_crash(const struct examiner *examiner)
{
    return examiner->crash.kind[0] ? &examiner->crash : NULL;
}
