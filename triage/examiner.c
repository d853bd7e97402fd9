#include "triage/examiner.h"

#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/error.h"
#include "triage/panics.h"
#include "triage/spin.h"
#include "triage/waiting.h"

enum {
    FIRST_TRY_SHARE = 4, /* the first run gets this part of the time, so that a hang costs little */
    SHORT_RUN_SHARE = 4,
    HEAP_SLOWDOWN = 4,
    STRETCH_STEP = 4, /* of a time limit, on a busy machine */
    MAX_STRETCH = 64,
};

/* The target, started in one way. */
struct lane {
    struct examiner *examiner;
    struct target target;
    struct runner *runner;
    struct unwinder *unwinder;
};

struct examiner {
    const struct examiner_options *options;
    struct lane lanes[WAY_COUNT];
    struct output_tail *output;
    bool lacks_branches;
    /* Of the run under way. */
    struct lane *lane;
    bool is_capturing;
    int capture_result;
    uint64_t waited; /* for a core, by a run that is out of time */
    struct run_result result;
    struct crash crash;
    size_t last_words_size;
    char last_words[OUTPUT_TAIL_SIZE]; /* what it wrote, unless a capture has taken that */
};

static bool wants_heap(const struct target *target)
{
    return target->heap.enabled || target->heap.leaks || target->heap.lifetimes;
}

static struct target target_for(const struct target *given, unsigned way)
{
    struct target target = *given;
    const struct source_ops *source;
    bool is_soft = source_choose(target.source, &source) == 0 && source->kind == SOURCE_SOFT;
    /* The soft source counts edges, but keeps no order. */
    if (way & WAY_BRANCHES && is_soft)
        target.source = SOURCE_SOFT_PT;
    if (target.reset == RESET_AUTO && !(way & WAY_HISTORY))
        target.reset = RESET_FORK;
    target.heap.enabled = true;
    /* They slow every allocation. Soft needs them only for the record, as it sees each write. */
    target.heap.full_stacks = way & WAY_BRANCHES || !is_soft;
    if (!(way & WAY_HEAP))
        target.heap = (struct heap_options){0};
    return target;
}

int examiner_try_target(struct examiner_options *options, struct runner **runner)
{
    struct target target = target_for(options->target, WAY_HEAP);
    struct runner_options start = {.target = &target};
    int result = 0;
    if (options->heap) {
        result = runner_create(&start, runner);
        if (result == 0)
            runner_destroy(*runner);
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

static void close_lanes(struct examiner *examiner, unsigned spared_ways)
{
    crash_clear(&examiner->crash);
    for (unsigned way = 0; way < WAY_COUNT; way++) {
        struct lane *lane = &examiner->lanes[way];
        if (way & spared_ways)
            continue;
        unwinder_destroy(lane->unwinder);
        runner_destroy(lane->runner);
        *lane = (struct lane){0};
    }
}

/* A traced start is slow, and decides nothing. */
void examiner_restart(struct examiner *examiner)
{
    close_lanes(examiner, WAY_BRANCHES);
}

void examiner_destroy(struct examiner *examiner)
{
    if (!examiner)
        return;
    close_lanes(examiner, 0);
    output_tail_destroy(examiner->output);
    crash_finish(&examiner->crash);
    free(examiner);
}

/* A child may crash before the process that decides the run, so the last call counts. */
static void capture(void *context, const struct runner_crash *state)
{
    struct lane *lane = context;
    struct examiner *examiner = lane->examiner;
    if (state->signal == SIGKILL)
        examiner->waited = waiting_time(state->tid);
    if (!examiner->is_capturing)
        return;
    crash_clear(&examiner->crash);
    examiner->crash.output_size = output_tail_take(examiner->output, examiner->crash.output);
    examiner->capture_result = crash_capture(&examiner->crash, state, lane->unwinder);
}

static unsigned way_for(const struct specimen *specimen, unsigned way)
{
    return specimen->history ? way | WAY_HISTORY : way;
}

static int open_lane(struct examiner *examiner, unsigned way)
{
    struct lane *lane = examiner->lane = &examiner->lanes[way];
    if (lane->runner)
        return 0;
    lane->examiner = examiner;
    lane->target = target_for(examiner->options->target, way);
    struct runner_options options = {
        .target = &lane->target,
        .exact = way & WAY_EXACT,
        .last_branches = way & WAY_BRANCHES,
        .skips_reviews = true,
        .memory_limit = examiner->options->memory_limit,
        .stderr_fd = output_tail_fd(examiner->output),
        .on_crash = capture,
        .context = lane,
    };
    return (lane->unwinder ? 0 : unwinder_create(&lane->unwinder))
               ?: runner_create(&options, &lane->runner);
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

static int run_history(struct runner *runner, const struct specimen *specimen)
{
    const struct history *history = specimen->history;
    runner_retire(runner);
    int result = 0;
    for (uint64_t run = history->first; run < history->count && result == 0; run++) {
        const history_input *input = history_at(history, run);
        result = runner_run(runner, input->items, input->count, specimen->timeout_ms,
                            &(struct run_result){0});
    }
    return result;
}

/* 1 if it failed. */
static int run_once(struct examiner *examiner, const struct specimen *specimen, bool is_capturing)
{
    struct runner *runner = examiner->lane->runner;
    int result = runner_name_input(runner, specimen->name ?: "");
    if (result == 0 && specimen->history)
        result = run_history(runner, specimen);
    if (result < 0)
        return result;
    if (is_capturing)
        crash_clear(&examiner->crash);
    output_tail_take(examiner->output, NULL);
    examiner->is_capturing = is_capturing;
    examiner->capture_result = 0;
    examiner->waited = 0;
    result = runner_run(runner, specimen->bytes, specimen->size, specimen->timeout_ms,
                        &examiner->result);
    examiner->is_capturing = false;
    if (result == 0 && examiner->capture_result < 0)
        result = fail_memory();
    examiner->last_words_size = output_tail_take(examiner->output, examiner->last_words);
    return result ?: has_failed(examiner);
}

/* As run_once(). A run is out of time only if a quarter of its time was its own, and not spent by
 * it or by this thread in waiting for a core; otherwise it is repeated with more. */
static int run(struct examiner *examiner, const struct specimen *specimen, unsigned way,
               bool is_capturing)
{
    int result = open_lane(examiner, way_for(specimen, way));
    struct specimen stretched = *specimen;
    for (; result == 0; stretched.timeout_ms *= STRETCH_STEP) {
        uint64_t before = waiting_time(gettid());
        int failed = run_once(examiner, &stretched, is_capturing);
        if (failed <= 0 || !examiner->result.timed_out || examiner->result.out_of_memory ||
            specimen->is_hurried)
            return failed;
        uint64_t lost_ms = MAX(examiner->waited, waiting_time(gettid()) - before) / MILLISECOND;
        if (lost_ms + specimen->timeout_ms / STRETCH_STEP <= stretched.timeout_ms ||
            stretched.timeout_ms >= specimen->timeout_ms * MAX_STRETCH)
            return failed;
    }
    return result;
}

/* What only the end of the run tells. */
static int complete_crash(struct examiner *examiner, const struct specimen *specimen)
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
                   specimen->timeout_ms);
    else if (signal == SIGKILL)
        crash_name(crash, CRASH_OUT_OF_MEMORY, "killed, as the kernel does when memory runs out");
    if (signal == SIGKILL)
        crash->rule = RULE_FUNCTION;
    int count = vec_reserve(&crash->branches, (size_t)PIPELINE_TAIL_SIZE)
                    ?: runner_last_branches(examiner->lane->runner, crash->state.tid,
                                            crash->branches.items, PIPELINE_TAIL_SIZE);
    crash->branches.count = MAX(count, 0);
    return MIN(count, 0);
}

static int find_loop(struct examiner *examiner, const struct specimen *specimen, unsigned way)
{
    struct specimen shorter = *specimen;
    shorter.timeout_ms = specimen->timeout_ms / SHORT_RUN_SHARE ?: 1;
    struct table counts = {0};
    int result =
        spin_remember(examiner->result.edges, &counts) ?: run(examiner, &shorter, way, false);
    struct crash *crash = &examiner->crash;
    if (result > 0)
        crash->loop = spin_find(&crash->stack, &counts, examiner->result.edges);
    if (crash->loop.module)
        crash->rule = RULE_LOOP;
    table_finish(&counts);
    return MIN(result, 0);
}

static bool can_trace(struct examiner *examiner, unsigned way)
{
    if (examiner->options->target->source == SOURCE_NONE || examiner->lacks_branches)
        return false;
    examiner->lacks_branches = open_lane(examiner, way | WAY_BRANCHES) < 0;
    if (examiner->lacks_branches)
        log_warning_once("going on without the last branches: %s", error_message());
    return !examiner->lacks_branches;
}

static int observe_once(struct examiner *examiner, const struct specimen *specimen, unsigned way)
{
    bool is_first = !examiner->lanes[way_for(specimen, way)].runner;
    int result = run(examiner, specimen, way, true);
    /* The first run also pays for translating the code, which must not pass for a hang. */
    if (result > 0 && is_first && examiner->result.timed_out && !examiner->result.out_of_memory)
        result = run(examiner, specimen, way, true);
    if (result <= 0)
        return result;
    result = complete_crash(examiner, specimen);
    if (result == 0 && way & WAY_EXACT && examiner->result.timed_out &&
        !examiner->result.out_of_memory)
        result = find_loop(examiner, specimen, way);
    return result ?: 1;
}

int examiner_observe(struct examiner *examiner, const struct specimen *specimen, unsigned way,
                     const struct crash **crash)
{
    *crash = &examiner->crash;
    way = way_for(specimen, way);
    unsigned untraced = way & ~WAY_BRANCHES;
    if (way == untraced) {
        int result = observe_once(examiner, specimen, untraced);
        if (result <= 0 || examiner->crash.rule != RULE_BRANCH || !can_trace(examiner, way))
            return result;
    }
    int result =
        can_trace(examiner, way) ? observe_once(examiner, specimen, way | WAY_BRANCHES) : 0;
    return result ?: observe_once(examiner, specimen, untraced);
}

/* Counts one run in that way. Under the heap checker, time and memory are not the program's own. */
static int attempt(struct examiner *examiner, const struct specimen *specimen, unsigned way,
                   struct verdict *verdict)
{
    struct specimen slowed = *specimen;
    slowed.timeout_ms *= way & WAY_HEAP ? HEAP_SLOWDOWN : 1;
    const struct crash *crash;
    int result = verdict->failures ? run(examiner, &slowed, way, false)
                                   : examiner_observe(examiner, &slowed, way, &crash);
    const struct run_result *last = &examiner->result;
    if (result > 0 && way & WAY_HEAP && last->timed_out)
        result = 0;
    if (result > 0 && !verdict->failures++)
        signature_of(&examiner->crash, &verdict->signature);
    if (result == 0 && WIFEXITED(last->status))
        verdict->exit_code = WEXITSTATUS(last->status);
    verdict->read_input |= result == 0 && last->read_input;
    verdict->way = way;
    verdict->runs++;
    return MIN(result, 0);
}

static int judge_in(struct examiner *examiner, const struct specimen *specimen, unsigned way,
                    unsigned runs, struct verdict *verdict)
{
    int result = 0;
    while (result == 0 && verdict->runs < runs)
        result = attempt(examiner, specimen, way, verdict);
    return result;
}

/* 1 if it passes a limit in the fastest way, and again in the way that finds its loop. Otherwise
 * the verdict is empty. */
static int judge_runaway(struct examiner *examiner, const struct specimen *specimen,
                         struct verdict *verdict)
{
    *verdict = (struct verdict){0};
    int result = observe_once(examiner, specimen, WAY_PLAIN);
    if (result > 0 && examiner->result.timed_out)
        result = attempt(examiner, specimen, WAY_EXACT, verdict);
    if (result < 0 || (verdict->failures && examiner->crash.state.signal == SIGKILL))
        return result ?: 1;
    *verdict = (struct verdict){0};
    return 0;
}

int examiner_judge(struct examiner *examiner, const struct specimen *specimen, unsigned runs,
                   struct verdict *verdict)
{
    unsigned way = examiner->options->heap ? WAY_HEAP : WAY_PLAIN;
    struct specimen hurried = *specimen;
    hurried.timeout_ms = specimen->timeout_ms / FIRST_TRY_SHARE ?: 1;
    hurried.is_hurried = true;
    const struct crash *crash;
    int failed = examiner_observe(examiner, &hurried, way, &crash);
    if (failed < 0)
        return failed;
    *verdict = (struct verdict){.runs = 1, .failures = failed, .way = way};
    if (examiner->result.timed_out) {
        int result = judge_runaway(examiner, specimen, verdict);
        if (result != 0)
            return MIN(result, 0);
    } else if (failed) {
        signature_of(crash, &verdict->signature);
    } else {
        verdict->exit_code = WEXITSTATUS(examiner->result.status);
        verdict->read_input = examiner->result.read_input;
    }
    int result = judge_in(examiner, specimen, way, runs, verdict);
    if (result < 0 || way == WAY_PLAIN || verdict_is_steady(verdict))
        return result;
    /* The checker moves blocks, which hides some crashes. */
    struct verdict plain = {0};
    result = judge_in(examiner, specimen, WAY_PLAIN, runs, &plain);
    if (plain.failures >= verdict->failures)
        *verdict = plain;
    return result;
}

int examiner_probe(struct examiner *examiner, const struct specimen *specimen,
                   struct ending *ending)
{
    int result = run(examiner, specimen, WAY_PLAIN, false);
    if (result < 0)
        return result;
    const struct run_result *last = &examiner->result;
    *ending = (struct ending){last->status, last->read_input, 0, examiner->last_words_size,
                              examiner->last_words};
    for (size_t slot = 0, size = runner_map_size(examiner->lane->runner); slot < size; slot++)
        if (last->map[slot])
            ending->path = XXH3_64bits_withSeed(&slot, sizeof slot, ending->path);
    return 0;
}

const struct space *examiner_space(const struct examiner *examiner)
{
    return runner_space(examiner->lane->runner);
}

const struct crash *examiner_last_crash(const struct examiner *examiner)
{
    return examiner->crash.kind[0] ? &examiner->crash : NULL;
}
