/* --heap in a runner: with each way to reset a process, and with each kind of check. */
#include <string.h>
#include <sys/wait.h>

#include "abi/findings.h"
#include "forkserver/runner.h"
#include "tests/shadow/ways.h"

static struct runner *start_with(struct target *target, struct runner_options options)
{
    static const char *const argv[] = {PROGRAMS "turns", "@@", NULL};
    target->argv = target->argv ?: argv;
    target->heap.enabled = true;
    struct runner *runner;
    options.target = target;
    assert_ok(runner_create(&options, &runner));
    return runner;
}

static struct runner *start(struct target *target)
{
    return start_with(target, (struct runner_options){0});
}

static struct run_result run(struct runner *runner, const char *input)
{
    struct run_result result;
    assert_ok(runner_run(runner, input, strlen(input), 0, &result));
    return result;
}

/* Small letters are correct work, and capitals are faults. */
static void run_each(struct runner *runner, const char *inputs)
{
    for (const char *input = inputs; *input; input++) {
        int status = run(runner, format("%c", *input)).status;
        cr_assert_eq(status & ~WCOREFLAG, *input >= 'a' ? 0 : SIGABRT, "%c of %s gave %#x", *input,
                     inputs, status);
    }
}

static void try_reset(struct target target, const char *expected)
{
    struct runner *runner = start(&target);
    run_each(runner, "sloslosxs");
    cr_assert_str_eq(runner_stats(runner)->reset, expected);
    if (target.reset != RESET_FORK)
        cr_assert_eq(runner_stats(runner)->forks, 1);
    run_each(runner, "UsoOslFsWs");
    cr_assert_eq(runner_stats(runner)->unconfirmed_crashes, 0);
    runner_destroy(runner);
}

static void try_resets(enum source_kind source)
{
    try_reset((struct target){.source = source, .reset = RESET_FORK}, "fork");
    try_reset((struct target){.source = source, .reset = RESET_SNAPSHOT}, "snapshot");
    try_reset((struct target){.source = source,
                              .reset = RESET_SNAPSHOT,
                              .entry = "take_input",
                              .exits = {(const char *[]){"finished"}, 1}},
              "snapshot");
    try_reset((struct target){.source = source, .persistent = "take_input"}, "persistent");
}

Test(resets, with_inline_checks)
{
    try_resets(SOURCE_SOFT);
}

Test(resets, with_a_trace)
{
    try_resets(SOURCE_SOFT_PT);
}

Test(resets, with_guards)
{
    try_resets(SOURCE_NONE);
}

/* From its fourth run, a worker keeps the pages of small blocks. Large ones then take their place.
 */
Test(resets, with_pages_kept_from_run_to_run)
{
    struct runner *runner = start(&(struct target){.source = SOURCE_NONE, .reset = RESET_SNAPSHOT});
    run_each(runner, "sssslsslsUssssFssssWsssslG");
    cr_assert_eq(runner_stats(runner)->unconfirmed_crashes, 0);
    runner_destroy(runner);
}

Test(resets, of_a_static_program)
{
    static const char *const argv[] = {PROGRAMS "turns-static", "@@", NULL};
    try_reset((struct target){.argv = argv, .source = SOURCE_SOFT, .reset = RESET_SNAPSHOT},
              "snapshot");
    try_reset((struct target){.argv = argv, .source = SOURCE_NONE, .persistent = "take_input"},
              "persistent");
}

Test(resets, on_an_older_kernel)
{
    setenv("HWCOV_HEAP", "guards=mprotect", true);
    try_resets(SOURCE_NONE);
}

/* The string ends just before a guard, or the end of its bounds, and the log reads further. */
Test(resets, beside_cmplog)
{
    static const enum source_kind sources[] = {SOURCE_SOFT, SOURCE_NONE};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        struct runner *runner = start_with(&(struct target){.source = sources[i]},
                                           (struct runner_options){.logs_comparisons = true});
        run_each(runner, "csUc");
        const struct findings *findings = runner_findings(runner);
        size_t size = findings->bytes_count * sizeof(*findings->bytes);
        cr_assert_not_null(memmem(findings->bytes, size, "open sesame", 11));
        cr_assert_not_null(memmem(findings->bytes, size, "aaaaaaaaaaaa", 12));
        runner_destroy(runner);
    }
}

static bool give_one_map(bool lifetimes, const char *first, const char *second)
{
    struct target target = {.source = SOURCE_SOFT, .heap.lifetimes = lifetimes};
    /* Two launches have two address-space layouts. */
    struct runner *one = start(&target), *other = start(&target);
    size_t size = numbering_layout(runner_numbering(one))->size;
    run(other, "s");
    bool same = memcmp(run(one, first).map, run(other, second).map, size) == 0;
    runner_destroy(one);
    runner_destroy(other);
    return same;
}

Test(lifetimes, tell_sites_apart_but_not_layouts)
{
    cr_assert(give_one_map(false, "xb", "xc"));
    cr_assert_not(give_one_map(true, "xb", "xc"));
    cr_assert(give_one_map(true, "xb", "xz"));
}
