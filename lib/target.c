/* hwcov_target: the runner, behind a stable interface. */
#include "forkserver/runner.h"
#include "lib/common.h"

_Static_assert((int)HWCOV_SOURCE_NONE == SOURCE_NONE && (int)HWCOV_RESET_SNAPSHOT == RESET_SNAPSHOT,
               "choices are passed on as they are");

enum {
    KNOWN_FLAGS =
        HWCOV_TARGET_EDGES | HWCOV_TARGET_REAL_CLOCK | HWCOV_TARGET_HEAP | HWCOV_TARGET_COMPCOV
};

struct hwcov_target {
    struct string_store strings;
    text_list argv, environment;
    struct target target;
    struct runner *runner;
    struct public_coverage coverage;
    struct hwcov_run run;
};

static void describe(struct hwcov_target *handle, const struct hwcov_target_options *options)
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
        .reset = options->reset,
        .clock = options->flags & HWCOV_TARGET_REAL_CLOCK ? CLOCK_KIND_REAL : CLOCK_KIND_FIXED,
    };
    if (options->exit)
        strings_keep_list(strings, (const char *const[]){options->exit, NULL},
                          &handle->target.exits);
    strings_keep_list(strings, options->modules, &handle->target.scope.modules);
    strings_keep_list(strings, options->ranges, &handle->target.scope.ranges);
    strings_keep_list(strings, options->excludes, &handle->target.scope.excludes);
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
    struct hwcov_target *handle = calloc(1, sizeof *handle);
    if (!handle)
        return fail_memory();
    describe(handle, &known);
    struct runner_options runner_options = {
        .target = &handle->target,
        .exact = known.flags & HWCOV_TARGET_EDGES,
        .unconfirmed_folder = strings_keep(&handle->strings, known.unconfirmed_folder),
        .stdout_fd = known.stdout_fd,
        .stderr_fd = known.stderr_fd,
        .environment = handle->environment.items,
    };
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
    vec_finish(&target->target.scope.modules);
    vec_finish(&target->target.scope.ranges);
    vec_finish(&target->target.scope.excludes);
    vec_finish(&target->argv);
    vec_finish(&target->environment);
    vec_finish(&target->coverage.edges);
    strings_finish(&target->strings);
    free(target);
}

int hwcov_target_run(struct hwcov_target *target, const void *input, size_t size,
                     uint64_t timeout_ms, const struct hwcov_run **run)
{
    struct run_result outcome;
    int result = runner_run(target->runner, input, size, timeout_ms, &outcome);
    if (result == 0)
        result =
            public_coverage_set(&target->coverage, outcome.map, runner_numbering(target->runner),
                                outcome.edges, trace_losses_total(&outcome.losses));
    if (result < 0)
        return result;
    target->run = (struct hwcov_run){outcome.status, outcome.timed_out, &target->coverage.view};
    *run = &target->run;
    return 0;
}

size_t hwcov_target_map_size(const struct hwcov_target *target)
{
    return numbering_layout(runner_numbering(target->runner))->size;
}
