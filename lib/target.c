/* hwcov_target: the runner, behind a stable interface. */
#include <string.h>

#include "abi/findings.h"
#include "arch/probing.h"
#include "lib/common.h"
#include "probes/dictionary.h"

_Static_assert((int)HWCOV_SOURCE_NONE == SOURCE_NONE && (int)HWCOV_RESET_SNAPSHOT == RESET_SNAPSHOT,
               "choices are passed on as they are");
_Static_assert((int)HWCOV_COMPARE_EQUAL == RELATION_EQUAL &&
                   (int)HWCOV_COMPARE_LESS == RELATION_LESS,
               "relations are passed on as they are");
_Static_assert(COUNT_OF(((struct hwcov_crash *)0)->registers) <= REGISTER_CAPACITY,
               "registers are copied whole");

enum {
    KNOWN_FLAGS = 2 * HWCOV_TARGET_SYMBOLIZE - 1
};

struct hwcov_target {
    struct string_store strings;
    text_list argv, environment, settings;
    uint64_t flags;
    struct target target;
    struct runner *runner;
    struct run_result outcome;
    struct public_coverage coverage;
    VEC(struct hwcov_comparison) comparisons;
    struct hwcov_crash crash;
    struct hwcov_run run;
    struct dictionary dictionary;
    VEC(struct hwcov_token) tokens;
};

/* New options need nothing here: they arrive through `settings`. */
static int describe(struct hwcov_target *handle, const struct hwcov_target_options *options)
{
    struct string_store *strings = &handle->strings;
    strings_keep_list(strings, options->argv, &handle->argv);
    strings_keep_list(strings, options->environment, &handle->environment);
    handle->target = (struct target){
        .argv = handle->argv.items,
        .directory = strings_keep(strings, options->directory),
        .source = options->source,
        .map_size = options->map_size,
        .entry = strings_keep(strings, options->entry),
        .persistent = strings_keep(strings, options->persistent),
        .persistent_end = strings_keep(strings, options->persistent_end),
        .input_args = strings_keep(strings, options->input_args),
        .hook = strings_keep(strings, options->hook),
        .loop_count = options->loop_count,
        .compcov = options->flags & HWCOV_TARGET_COMPCOV,
        .heap.enabled = options->flags & HWCOV_TARGET_HEAP,
        .heap.full_stacks = options->flags & HWCOV_TARGET_HEAP_STACKS,
        .heap.symbolize = options->flags & HWCOV_TARGET_SYMBOLIZE,
        .reset = options->reset,
        .clock = options->flags & HWCOV_TARGET_REAL_CLOCK ? CLOCK_KIND_REAL : CLOCK_KIND_DEFAULT,
        .unpacked_folder = strings_keep(strings, options->unpacked_folder),
    };
    strings_keep_list(strings, (const char *const[]){options->exit, NULL}, &handle->target.exits);
    strings_keep_list(strings, options->modules, &handle->target.scope.modules);
    strings_keep_list(strings, options->ranges, &handle->target.scope.ranges);
    strings_keep_list(strings, options->excludes, &handle->target.scope.excludes);
    strings_keep_list(strings, options->settings, &handle->settings);
    int result = strings->result;
    vec_each (setting, &handle->settings)
        result = result ?: target_set(&handle->target, *setting);
    return result;
}

static void note_crash(void *context, const struct runner_crash *state)
{
    struct hwcov_crash *crash = context;
    struct edge_end place = edge_end_at(state->space, state->pc);
    *crash = (struct hwcov_crash){state->signal,
                                  state->code,
                                  state->address,
                                  state->pc,
                                  place.module ? place.module->path : NULL,
                                  place.offset};
    memcpy(crash->registers, state->registers, sizeof crash->registers);
}

int hwcov_target_create(const struct hwcov_target_options *options, struct hwcov_target **target)
{
    struct hwcov_target_options known;
    int result = options_copy(&known, sizeof known, options);
    if (result < 0)
        return result;
    if (known.source > HWCOV_SOURCE_NONE || known.reset > HWCOV_RESET_SNAPSHOT ||
        (known.flags & ~(uint64_t)KNOWN_FLAGS))
        return fail(ERROR_USAGE, "the source, reset or flags are unknown to this libhwcov");
    bool is_once = known.flags & HWCOV_TARGET_ONCE;
    if (!is_once && (known.record_folder || (known.flags & HWCOV_TARGET_WAIT_CHILDREN)))
        return fail(ERROR_USAGE, "to record, or to wait for children, set HWCOV_TARGET_ONCE");
    struct hwcov_target *handle = calloc(1, sizeof *handle);
    if (!handle)
        return fail_memory();
    handle->flags = known.flags;
    result = describe(handle, &known);
    struct runner_options runner_options = {
        .target = &handle->target,
        .input = is_once ? RUNNER_INPUT_INHERITED : RUNNER_INPUT_GIVEN,
        .single_run = is_once,
        .exact = known.flags & HWCOV_TARGET_EDGES,
        .record_folder = strings_keep(&handle->strings, known.record_folder),
        .logs_comparisons = known.flags & HWCOV_TARGET_CMPLOG,
        .folds_extremes = !(known.flags & HWCOV_TARGET_IJON_EXTREMES),
        .waits_for_children = known.flags & HWCOV_TARGET_WAIT_CHILDREN,
        .unconfirmed_folder = strings_keep(&handle->strings, known.unconfirmed_folder),
        .stdout_fd = known.stdout_fd,
        .stderr_fd = known.stderr_fd,
        .environment = handle->environment.items,
        .on_crash = known.flags & HWCOV_TARGET_CRASH_STATE ? note_crash : NULL,
        .context = &handle->crash,
    };
    if (result == 0)
        result = handle->strings.result ?: runner_create(&runner_options, &handle->runner);
    if (result < 0)
        hwcov_target_destroy(handle);
    else
        *target = handle;
    return result;
}

void hwcov_target_destroy(struct hwcov_target *target)
{
    if (!target)
        return;
    runner_destroy(target->runner);
    options_finish(target_options, &target->target);
    vec_finish(&target->argv);
    vec_finish(&target->environment);
    vec_finish(&target->settings);
    vec_finish(&target->coverage.edges);
    vec_finish(&target->comparisons);
    vec_finish(&target->tokens);
    dictionary_finish(&target->dictionary);
    text_list_free(&target->strings.strings);
    free(target);
}

/* The program can write to `findings`, so each count and size is read once, and bounded. */
static int list_comparisons(struct hwcov_target *target, const struct findings *findings)
{
    uint32_t numbers = *(const volatile uint32_t *)&findings->numbers_count;
    uint32_t bytes = *(const volatile uint32_t *)&findings->bytes_count;
    numbers = MIN(numbers, NUMBERS_CAPACITY);
    bytes = MIN(bytes, BYTES_CAPACITY);
    if (vec_reserve(&target->comparisons, numbers + bytes) < 0)
        return -ERROR_MEMORY;
    struct hwcov_comparison *next = target->comparisons.items;
    for (uint32_t i = 0; i < numbers; i++, next++) {
        struct compared_numbers seen = findings->numbers[i];
        *next = (struct hwcov_comparison){seen.id, seen.relation % HWCOV_COMPARE_FLOAT,
                                          MIN(seen.size, sizeof(uint64_t))};
        next->flags |= seen.traits & PROBE_IS_FLOAT ? HWCOV_COMPARE_FLOAT : 0;
        for (size_t side = 0; side < 2; side++)
            memcpy(next->operands[side], &seen.values[side], next->size);
    }
    for (uint32_t i = 0; i < bytes; i++, next++) {
        struct compared_bytes seen = findings->bytes[i];
        *next = (struct hwcov_comparison){seen.id, HWCOV_COMPARE_MEMORY,
                                          MIN(seen.size, sizeof next->operands[0])};
        next->flags |= seen.traits & PROBE_IS_STRING ? HWCOV_COMPARE_STRING : 0;
        for (size_t side = 0; side < 2; side++)
            memcpy(next->operands[side], seen.values[side], next->size);
    }
    target->run.comparisons = target->comparisons.items;
    target->run.comparison_count = numbers + bytes;
    return 0;
}

int hwcov_target_run(struct hwcov_target *target, const void *input, size_t size,
                     uint64_t timeout_ms, const struct hwcov_run **run)
{
    struct run_result *outcome = &target->outcome;
    bool is_once = target->flags & HWCOV_TARGET_ONCE;
    if (is_once && target->run.coverage)
        return fail(ERROR_USAGE, "a target with HWCOV_TARGET_ONCE has one run; create another");
    target->crash.signal = 0;
    int result = runner_run(target->runner, input, size, timeout_ms, outcome);
    if (result == 0 && is_once)
        result = runner_save_recording(target->runner);
    if (result < 0)
        return result;
    target->run = (struct hwcov_run){outcome->status, outcome->timed_out, &target->coverage.view};
    /* A child may have crashed in a run that ended otherwise. */
    if (WIFSIGNALED(outcome->status) && WTERMSIG(outcome->status) == target->crash.signal)
        target->run.crash = &target->crash;
    result = public_coverage_set(&target->coverage, outcome->map, hwcov_target_map_size(target),
                                 outcome->edges, &outcome->losses);
    if (result == 0 && (target->flags & HWCOV_TARGET_CMPLOG))
        result = list_comparisons(target, runner_findings(target->runner));
    if (result == 0)
        *run = &target->run;
    return result;
}

size_t hwcov_target_map_size(const struct hwcov_target *target)
{
    return runner_map_size(target->runner);
}

int hwcov_target_dictionary(struct hwcov_target *target, const struct hwcov_token **tokens,
                            size_t *count)
{
    int result = runner_fill_dictionary(target->runner, &target->dictionary);
    const uint8_t *records = target->dictionary.records.items;
    target->tokens.count = 0;
    for (size_t at = 0; at < target->dictionary.records.count && result == 0; at += 1 + records[at])
        result = vec_push(&target->tokens, (struct hwcov_token){records + at + 1, records[at]});
    *tokens = target->tokens.items;
    *count = target->tokens.count;
    return result;
}

void hwcov_target_signal(struct hwcov_target *target, int signal)
{
    runner_signal(target->runner, signal);
}

int hwcov_target_has_exited(const struct hwcov_target *target)
{
    return runner_has_exited(target->runner);
}

struct runner *target_runner(const struct hwcov_target *target)
{
    return target->runner;
}

const struct run_result *target_last_result(const struct hwcov_target *target)
{
    return &target->outcome;
}
