/* What the library gives beside edges, and the target options that reach it as settings. */
#include <hwcov.h>
#include <signal.h>
#include <sys/wait.h>

#include "tests/support/support.h"

#define MAGIC BUILD_ROOT "/tests/programs/magic"
#define PUZZLES BUILD_ROOT "/tests/probes/puzzles"
#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})

static struct hwcov_target *target;

static void stop(void)
{
    hwcov_target_destroy(target);
    target = NULL;
}

TestSuite(feedback, .fini = stop);

static int try_start(const char *const *argv, uint64_t flags, const char *const *settings)
{
    struct hwcov_target_options options = {sizeof options, argv, .flags = flags,
                                           .settings = settings};
    stop();
    return hwcov_target_create(&options, &target);
}

static void start(const char *const *argv, uint64_t flags, const char *const *settings)
{
    cr_assert_eq(try_start(argv, flags, settings), 0, "%s", hwcov_error_message());
}

static const struct hwcov_run *run(const char *input, uint64_t timeout_ms)
{
    const struct hwcov_run *ran;
    cr_assert_eq(hwcov_target_run(target, input, strlen(input), timeout_ms, &ran), 0, "%s",
                 hwcov_error_message());
    return ran;
}

/* Padded to the size that the puzzles read. */
static const char *guess(const char *start)
{
    return format("%-48s", start);
}

static bool give_one_map(const char *first, const char *second)
{
    size_t size = hwcov_target_map_size(target);
    uint8_t *map = memcpy(malloc(size), run(first, 0)->coverage->map, size);
    const struct hwcov_coverage *coverage = run(second, 0)->coverage;
    cr_assert_eq(coverage->map_size, size);
    bool same = memcmp(map, coverage->map, size) == 0;
    free(map);
    return same;
}

Test(feedback, settings_name_the_input)
{
    start(LIST("sh", "-c", "case $0 in */a.png) exit 7; esac", "@@"), 0, LIST("input-name=a.png"));
    cr_assert_eq(run("x", 0)->status, W_EXITCODE(7, 0));
    const char *path = scratch("fixed");
    start(LIST(MAGIC, path), 0, LIST(format("--input-path=%s", path)));
    cr_assert_eq(run("exit", 0)->status, W_EXITCODE(42, 0));
}

Test(feedback, settings_may_repeat)
{
    start(LIST(MAGIC), 0, LIST("exit=abort", "exit=raise"));
    cr_assert_eq(run("abort", 0)->status, 0);
    cr_assert_eq(run("kill", 0)->status, 0);
    cr_assert_eq(run("exit", 0)->status, W_EXITCODE(42, 0));
}

Test(feedback, a_bad_setting_is_named)
{
    static const char *const bad[] = {"absent=1", "reset=never", "heap=1", "entry", "map-size=x"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        cr_assert_eq(try_start(LIST(MAGIC), 0, LIST(bad[i])), -HWCOV_ERROR_USAGE, "%s", bad[i]);
        assert_contains(hwcov_error_message(), format("%.*s", (int)strcspn(bad[i], "="), bad[i]));
    }
}

Test(feedback, compcov_rewards_a_partial_match)
{
    start(LIST(PUZZLES, "strcmp", "@@"), 0, NULL);
    cr_assert(give_one_map(guess(""), guess("        xyzz")));
    start(LIST(PUZZLES, "strcmp", "@@"), HWCOV_TARGET_COMPCOV, NULL);
    cr_assert_not(give_one_map(guess(""), guess("        xyzz")));
}

Test(feedback, ijon_tells_two_walks_apart)
{
    /* East twice and then west or south: the same edges, but other places. */
    shell("echo 'step, ijon_set, position, 4' >notes");
    start(LIST(BUILD_ROOT "/tests/probes/maze"), 0, NULL);
    cr_assert(give_one_map("0020", "0013"));
    start(LIST(BUILD_ROOT "/tests/probes/maze"), 0, LIST(format("ijon=%s", scratch("notes"))));
    cr_assert_not(give_one_map("0020", "0013"));
}

Test(feedback, cmplog_gives_both_operands)
{
    start(LIST(PUZZLES, "strcmp", "@@"), HWCOV_TARGET_CMPLOG, NULL);
    const struct hwcov_run *ran = run(guess("        guess"), 0);
    bool has_string = false, has_number = false;
    for (size_t i = 0; i < ran->comparison_count; i++) {
        const struct hwcov_comparison *seen = &ran->comparisons[i];
        if (seen->flags & HWCOV_COMPARE_STRING)
            has_string |=
                !memcmp(seen->operands[0], "guess", 5) && !memcmp(seen->operands[1], "xyzz", 4);
        else if (!(seen->flags & HWCOV_COMPARE_MEMORY)) /* the result of read() */
            has_number |=
                seen->size == 8 && seen->operands[0][0] == 48 && seen->operands[1][0] == 48;
    }
    cr_assert(has_string);
    cr_assert(has_number);
}

Test(feedback, the_dictionary_has_what_the_program_compares_with)
{
    start(LIST(PUZZLES, "strcmp", "@@"), 0, NULL);
    const struct hwcov_token *tokens;
    size_t count, found = 0;
    cr_assert_eq(hwcov_target_dictionary(target, &tokens, &count), 0);
    for (size_t i = 0; i < count; i++)
        found += strcmp(format("%.*s", (int)tokens[i].size, tokens[i].bytes), "xyzzy-plugh") == 0;
    cr_assert_geq(found, 1);
}

Test(feedback, a_crash_has_its_place)
{
    start(LIST(MAGIC), HWCOV_TARGET_CRASH_STATE, NULL);
    const struct hwcov_crash *crash = run("segv", 0)->crash;
    cr_assert(crash && crash->signal == SIGSEGV && crash->code == SEGV_MAPERR && !crash->address);
    cr_assert_str_eq(shell("addr2line -fe %s %#lx | head -n 1", crash->module, crash->offset).out,
                     "main\n");
    cr_assert_null(run("exit", 0)->crash);
    crash = run("hang", 200)->crash;
    cr_assert(crash && crash->signal == SIGKILL);
}

Test(feedback, a_single_run_is_not_repeated)
{
    const struct hwcov_run *ran;
    start(LIST("sh", "-c", "exit 3"), HWCOV_TARGET_ONCE, NULL);
    cr_assert_eq(run("", 0)->status, W_EXITCODE(3, 0));
    cr_assert_eq(hwcov_target_run(target, "", 0, 0, &ran), -HWCOV_ERROR_USAGE);
}
