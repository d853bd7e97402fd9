/* --exit auto ahead of exit(): where it ends runs, and where it must not. */
#include "base/file.h"
#include "tests/reset/bed.h"

#define SEED "seed"

static struct bed bed;
static const char *automatic[] = {TARGET_EXIT_AUTO};

static struct target wrecker(const char *shape)
{
    static const char *argv[] = {NULL, "@@", NULL};
    argv[0] = format(RESET_PROGRAMS "wrecker-%s", shape);
    return (struct target){argv, .exits = {automatic, 1}};
}

static const char *long_input(void)
{
    return format("%0150d", 0);
}

static void expect_native_run(const char *input)
{
    assert_ok(file_write(scratch("real"), input, strlen(input)));
    const char *native = shell("%s real; printf $?", bed.target.argv[0]).out;
    const char *text = bed_run(&bed, input);
    int status = bed.result.status;
    int code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    cr_assert_str_eq(format("%s%d", text, code), native, "%s", bed.target.argv[0]);
}

static void expect_early_end(struct target target, const char *output)
{
    bed_init(&bed, target);
    cr_assert_str_eq(bed_run(&bed, SEED), output, "%s", target.argv[0]);
    cr_assert_eq(bed.result.status, 0);
    cr_assert_not_null(strstr(runner_stats(bed.runner)->teardown, "wrecker-"));
    size_t size = runner_map_size(bed.runner);
    uint8_t *first = memcpy(malloc(size), bed.result.map, size);
    expect_native_run("!");
    bed_run(&bed, SEED);
    cr_assert_arr_eq(bed.result.map, first, size);
    free(first);
}

static void expect_whole_runs(struct target target)
{
    bed_init(&bed, target);
    expect_native_run(SEED);
    cr_assert_str_empty(runner_stats(bed.runner)->teardown);
    expect_native_run("!");
    expect_native_run(long_input());
    bed_finish(&bed);
}

Test(teardown, is_skipped_from_the_first_run_on)
{
    static const enum source_kind sources[] = {SOURCE_SOFT, SOURCE_NONE};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        struct target target = wrecker("plain");
        target.source = sources[i];
        expect_early_end(target, "parsed ");
        bed_finish(&bed);
    }
}

Test(teardown, is_found_below_main_and_after_the_parser)
{
    static const char *const shapes[] = {"nested", "parses_first", "static"};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        expect_early_end(wrecker(shapes[i]), "parsed ");
        bed_finish(&bed);
    }
}

Test(teardown, keeps_a_parser_that_follows_the_frees)
{
    expect_whole_runs(wrecker("parses_after"));
    expect_whole_runs(wrecker("parses_inside"));
}

Test(teardown, keeps_work_that_the_first_input_does_not_reach)
{
    expect_whole_runs(wrecker("parses_rarely"));
    expect_whole_runs(wrecker("parses_inline"));
}

Test(teardown, keeps_a_parser_that_frees_its_buffer)
{
    expect_early_end(wrecker("parser_frees"), "checked ");
    bed_finish(&bed);
    expect_whole_runs(wrecker("parser_frees_after"));
}

Test(teardown, is_not_in_a_loop_that_ran_once)
{
    expect_whole_runs(wrecker("loops"));
}

Test(teardown, is_not_in_a_function_that_has_another_caller)
{
    expect_early_end(wrecker("calls_twice"), "parsed ");
    cr_assert_str_eq(bed_run(&bed, long_input()), "finishing torn down parsed ");
    bed_finish(&bed);
}

Test(teardown, stays_if_it_is_small)
{
    expect_whole_runs(wrecker("small"));
}

Test(teardown, stays_for_exit_codes_and_leaks)
{
    struct target target = wrecker("plain");
    target.crash_exit_code = 3;
    expect_whole_runs(target);
    target = wrecker("plain");
    target.heap.leaks = true;
    expect_whole_runs(target);
}

Test(teardown, finds_exit_in_a_stripped_static_program)
{
    struct target target = {ARGV(RESET_PROGRAMS "starter-stripped", "nothing", "@@")};
    bed_init(&bed, target);
    bed_run(&bed, "late");
    cr_assert_eq(WTERMSIG(bed.result.status), SIGABRT);
    bed_finish(&bed);
    target.exits = (text_list){automatic, 1};
    bed_init(&bed, target);
    bed_run(&bed, SEED);
    cr_assert_eq(bed.result.status, 3 << 8);
    bed_run(&bed, "late");
    cr_assert_eq(bed.result.status, 3 << 8);
    bed_finish(&bed);
}

Test(teardown, is_named_by_doctor)
{
    struct outcome outcome = shell("printf " SEED " > seed && " HWCOV " doctor -i seed -- %s @@",
                                   wrecker("plain").argv[0]);
    cr_assert_not_null(strstr(outcome.out, "--exit auto ends runs at wrecker-plain+0x"), "%s",
                       outcome.out);
}

Test(teardown, is_left_out_of_the_first_map_that_afl_gets)
{
    require_program("afl-showmap");
    const char *program = wrecker("plain").argv[0];
    struct outcome outcome =
        shell("mkdir in && printf " SEED " | tee in/1 > in/2 &&"
              "afl-showmap -q -t 60000 -i in -o whole -- " HWCOV " afl -- %s @@ &&"
              "afl-showmap -q -t 60000 -i in -o cut -- " HWCOV " afl --exit auto -- %s @@ &&"
              "afl-showmap -q -t 60000 -i in -o named -- " HWCOV " afl --exit tear_down -- %s @@ &&"
              "cmp cut/1 cut/2 && cmp cut/1 named/1 && ! cmp -s cut/1 whole/1 && printf steady",
              program, program, program);
    cr_assert_not_null(strstr(outcome.out, "steady"), "%s", outcome.out);
}
