/* --persistent, on translated and on native code. */
#include <sys/wait.h>

#include "tests/reset/bed.h"

#define PARSER RESET_PROGRAMS "parser"
#define STREAM BUILD_ROOT "/tests/programs/stream"
#define each_source(source) \
    for (enum source_kind source = SOURCE_SOFT; source <= SOURCE_NONE; source++)

static struct bed bed;

static void loop_over_parse(enum source_kind source, struct target target)
{
    static const char *const argv[] = {PARSER, "@@", NULL};
    target.argv = argv;
    target.source = source;
    target.persistent = "parse";
    target.input_args = target.hook ? NULL : "2,3";
    bed_init(&bed, target);
}

Test(loop, restores_registers_and_keeps_memory)
{
    each_source(source)
    {
        loop_over_parse(source, (struct target){0});
        cr_assert_str_eq(bed_run(&bed, "one"), "call 1: one 1.5\n");
        cr_assert_str_eq(bed_run(&bed, "second"), "call 2: second 1.5\n");
        cr_assert_eq(bed.result.status, 0);
        bed_run(&bed, "exit");
        cr_assert_eq(bed.result.status, 4 << 8);
        cr_assert_str_eq(bed_run(&bed, ""), "call 1:  1.5\n");
        bed_finish(&bed);
    }
}

Test(loop, restores_memory_with_a_snapshot)
{
    each_source(source)
    {
        loop_over_parse(source, (struct target){.reset = RESET_SNAPSHOT});
        pid_t pid = bed_pid(&bed);
        bed_run(&bed, "exit");
        bed_run(&bed, "one");
        cr_assert_str_eq(bed_run(&bed, "two"), "call 1: two 1.5\n");
        cr_assert_eq(bed_pid(&bed), pid);
        bed_finish(&bed);
    }
}

Test(loop, has_a_count_and_an_end)
{
    each_source(source)
    {
        loop_over_parse(source, (struct target){.loop_count = 2, .persistent_end = "finish"});
        cr_assert_str_eq(bed_run(&bed, "a"), "call 1: a 1.5\nreturned\n");
        cr_assert_str_eq(bed_run(&bed, "b"), "call 2: b 1.5\nreturned\n");
        cr_assert_str_eq(bed_run(&bed, "c"), "call 1: c 1.5\nreturned\n");
        bed_finish(&bed);
    }
}

Test(loop, calls_a_qemu_mode_hook)
{
    each_source(source)
    {
        loop_over_parse(source, (struct target){.hook = RESET_PROGRAMS "libhook.so"});
        cr_assert_str_eq(bed_run(&bed, "one"), "call 1: one 3.0\n");
        cr_assert_str_eq(bed_run(&bed, "second"), "call 2: second 3.0\n");
        bed_finish(&bed);
    }
}

Test(loop, gives_one_map_for_one_input)
{
    static uint8_t first[NUMBERING_DEFAULT_LIMIT];
    for (enum source_kind source = SOURCE_SOFT; source <= SOURCE_SOFT_PT; source++) {
        loop_over_parse(source, (struct target){0});
        size_t size = numbering_layout(runner_numbering(bed.runner))->size;
        bed_run(&bed, "abc");
        if (source == SOURCE_SOFT)
            memcpy(first, bed.result.map, size);
        bed_run(&bed, "abcd");
        cr_assert(memcmp(first, bed.result.map, size) != 0);
        bed_run(&bed, "abc");
        cr_assert(memcmp(first, bed.result.map, size) == 0);
        bed_finish(&bed);
    }
}

Test(loop, confirms_a_crash_in_a_fresh_process)
{
    loop_over_parse(SOURCE_SOFT, (struct target){0});
    bed_run(&bed, "x");
    cr_assert_str_eq(bed_run(&bed, "crash"), "call 2: crash 1.5\n");
    cr_assert_eq(runner_stats(bed.runner)->repeats, 1);
    cr_assert_eq(WTERMSIG(bed.result.status), SIGSEGV);
    cr_assert_eq(runner_stats(bed.runner)->unconfirmed_crashes, 0);
    bed_finish(&bed);
}

Test(loop, reports_a_crash_that_needs_earlier_inputs_and_keeps_them)
{
    loop_over_parse(SOURCE_SOFT, (struct target){0});
    bed_run(&bed, "x");
    bed_run(&bed, "arm");
    bed_run(&bed, "fire");
    cr_assert_eq(WTERMSIG(bed.result.status), SIGSEGV);
    cr_assert_str_eq(shell("cat unconfirmed/sig11-*/*").out, "xarmfire");
    bed_finish(&bed);
}

static void expect_each_turn_to_read(enum source_kind source, const char *const *argv,
                                     const char *function, const char *first)
{
    bed_init(&bed, (struct target){.argv = argv, .source = source, .persistent = function});
    assert_contains(bed_run(&bed, first), ": one\n");
    bed_run(&bed, "two");
    cr_assert_str_eq(bed_run(&bed, "three"), "call 1: three\n");
    cr_assert_str_eq(bed_run(&bed, "four"), "call 1: four\n");
    cr_assert_str_eq(runner_stats(bed.runner)->reset, "snapshot");
    bed_finish(&bed);
}

Test(loop, restores_memory_if_later_turns_would_see_no_input)
{
    each_source(source)
    {
        expect_each_turn_to_read(source, ARGV(STREAM), "parse_stream", "one");
        expect_each_turn_to_read(source, ARGV(STREAM, "@@"), "parse_stream", "one;left;over");
        expect_each_turn_to_read(source, ARGV(STREAM, "@@", "once"), "parse_file", "one");
    }
}

Test(loop, keeps_memory_if_each_turn_reads)
{
    bed_init(&bed, (struct target){.argv = ARGV(STREAM, "@@", "anew"), .persistent = "parse_file"});
    bed_run(&bed, "one");
    bed_run(&bed, "");
    cr_assert_str_eq(bed_run(&bed, "three"), "call 3: three\n");
    bed_finish(&bed);
}

Test(loop, refuses_bad_locations)
{
    static const char *const cases[][2] = {
        {"--persistent never", "never reached"},
        {"--persistent $(printf %#x $((0x$(nm " PARSER " | sed -n 's/ T parse$//p') + 2)))",
         "instruction"},
        {"--persistent parse --input-args 1", "two different argument numbers"},
        {"--input-args 1,2", "needs --persistent"},
        {"--persistent parse --hook " PARSER, "does not define afl_persistent_hook"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct outcome outcome = shell(HWCOV " run %s -- " PARSER, cases[i][0]);
        cr_assert_eq(outcome.code, 125, "%s", cases[i][0]);
        assert_contains(outcome.err, cases[i][1]);
    }
}

Test(doctor, compares_resets_and_suggests_an_entry)
{
    shell("printf abc >seed");
    struct outcome outcome = shell(HWCOV " doctor -i seed -- " RESET_PROGRAMS "residue @@");
    cr_assert_eq(outcome.code, 0, "%s", outcome.err);
    assert_contains(outcome.out, "stability 100.00%");
    assert_contains(outcome.out, "Snapshot and fork agree");
    assert_contains(outcome.out, "Traced and native runs agree");
    assert_contains(outcome.out, "--entry residue:work ");
}
