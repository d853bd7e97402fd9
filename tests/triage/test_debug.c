/* hwcov debug with the real gdb, and hwcov reproduce. */
#include <signal.h>

#include "tests/triage/support.h"

#define SOURCE SOURCE_ROOT "/tests/triage/stops.c"

/* Makes "store", whose only bucket is that of the letter. */
static void make_store(const char *build, const char *letter, const char *target)
{
    struct outcome built = shell("gcc -w -g -pthread %s '" SOURCE "' -o stops", build);
    cr_assert_eq(built.code, 0, "%s", built.err);
    shell("rm -rf in store; mkdir in; printf %s >in/a.txt", letter);
    json_t *buckets = triage(format("--no-minimize --runs 1 -j 1 %s", target));
    cr_assert_eq(json_array_size(buckets), 1);
}

static const char *debug(const char *commands)
{
    require_program("gdb");
    return hwcov(0, format("debug store/*/ --gdb 'gdb -nx' --batch %s", commands)).out;
}

static void assert_stops_at(const char *out, const char *letter)
{
    const char *line = shell("grep -n '/\\* %s \\*/' '" SOURCE "' | cut -d: -f1", letter).out;
    assert_contains(out, format("\nLine %ld of", strtol(line, NULL, 10)));
}

static void assert_finding(const char *letter, const char *kind)
{
    if (shell(HWCOV " run --uninit -- true").code != 0)
        cr_skip_test("this machine lacks a check that stops at the access");
    make_store("", letter, "-t 20000 -- ./stops @@");
    cr_assert_eq(shell("ls -d store/%s-*", kind).code, 0);
    const char *out = debug("--ex 'info line *$pc' --ex 'print index' --ex backtrace");
    assert_stops_at(out, letter);
    assert_contains(out, "$1 = 8\n");
    assert_contains(out, " in main (");
}

Test(debug, stops_at_an_overflow_of_the_stack)
{
    assert_finding("s", "stack-buffer-overflow");
}

Test(slow_debug, stops_at_an_overflow_of_a_global)
{
    assert_finding("g", "global-buffer-overflow");
}

Test(slow_debug, stops_at_the_use_of_an_uninitialized_value)
{
    assert_finding("u", "use-of-uninitialized-value");
}

Test(debug, stops_before_a_write_to_the_heap_with_every_thread_in_the_original)
{
    if (shell(HWCOV " run --source soft -- true").code != 0)
        cr_skip_test("only the translator stops at this access");
    make_store("", "t", "-t 20000 -- ./stops @@");
    const char *out = debug("--ex 'info line *$pc' --ex 'print block[8] == 2' --ex stepi "
                            "--ex 'print block[8] == 2' --ex 'thread apply all backtrace'");
    assert_stops_at(out, "h");
    assert_contains(out, "$1 = 0\n");
    assert_contains(out, "$2 = 1\n");
    assert_contains(out, " in await_thread (");
}

Test(slow_debug, selects_the_caller_of_what_gave_up)
{
    static const char *const cases[][3] = {
        {"", "c", ""}, {"-static", "c", ""}, {"", "a", ""}, {"", "x", "--crash-exit-code 42"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        make_store(cases[i][0], cases[i][1], format("-t 20000 %s -- ./stops", cases[i][2]));
        assert_stops_at(debug("--ex 'info line *$pc - 1'"), cases[i][1]);
    }
}

Test(slow_debug, a_hang_is_stopped_in_its_loop)
{
    make_store("", "l", "-t 50 --no-heap -- ./stops @@");
    assert_stops_at(debug("--ex 'info line *$pc'"), "l");
    hwcov(124, "reproduce store/timeout");
}

Test(debug, gdb_can_go_on_or_start_again)
{
    make_store("", "n", "-t 20000 -- ./stops @@");
    const char *out = debug("--ex 'info line *$pc' --ex continue --ex 'break fail' --ex run");
    assert_stops_at(out, "n");
    assert_contains(out, "Program received signal SIGSEGV");
    assert_contains(out, "Breakpoint 1, fail (letter=110 'n'");
}

Test(reproduce, the_report_has_a_command_for_each_bucket)
{
    make_store("", "n", "-t 20000 -- ./stops @@");
    shell("mv store 'my store'");
    hwcov(0, "triage -o 'my store' | sed -n 's/^  Reproduce: //p' >command");
    struct outcome outcome = shell("sh command >native");
    cr_expect_eq(outcome.code, 128 + SIGSEGV, "%s", outcome.err);
    assert_contains(outcome.err, "null-dereference in fail");
    cr_expect_eq(shell("export TMPDIR=$PWD; cd / && sh \"$TMPDIR/native\"").code, 128 + SIGSEGV);

    assert_contains(hwcov(0, "reproduce 'my store/null' -- cat @@").err, "does not fail");
    assert_contains(hwcov(1, "debug 'my store/null' -- cat @@").err, "does not fail");
    assert_contains(hwcov(1, "debug 'my store/null' --gdb absent").err, "install gdb");
    assert_contains(hwcov(1, "debug 'my store'").err, "Give STORE/BUCKET");
}

Test(reproduce, commands_without_hwcov_get_the_saved_variables)
{
    shell("echo 'char *getenv(); int main() { if (getchar() && !strcmp(getenv(\"MODE\") ?: \"\", "
          "\"a $b\") && strstr(getenv(\"LD_PRELOAD\") ?: \"\", \"libm\")) *(volatile int *)0 = 1; "
          "}' | "
          "gcc -w -include stdio.h -include string.h -xc - -o a=b; mkdir in; echo x >in/a");
    struct outcome sorted = shell("AFL_PRELOAD=libm.so.6 AFL_TARGET_ENV=\"MODE='a \\$b'\" " HWCOV
                                  " triage -i in -o store --no-minimize --no-heap --runs 1 -j 1 "
                                  "-t 20000 -- ./a=b");
    assert_contains(sorted.out, "null-dereference");
    hwcov(128 + SIGSEGV, "reproduce store/null >native");
    cr_expect_eq(shell("sh native").code, 128 + SIGSEGV);
    assert_contains(debug("--ex run"), "Program received signal SIGSEGV");
}

Test(reproduce, exits_with_the_code_that_stands_for_a_crash)
{
    make_store("", "x", "-t 20000 --no-heap --crash-exit-code 42 -- ./stops");
    hwcov(42, "reproduce store/exit");
}
