/* --socket with each command, and what they say when it is wrong or missing. */
#include <signal.h>

#include "tests/network/isolated.h"

#define FAULT "open" NEXT "arm" NEXT "fire"

Test(tools, a_pool_of_threads_is_steady_from_a_snapshot)
{
    set_input("one" NEXT "hour sleep" NEXT "two");
    assert_steady("--socket auto", "server tcp:7000 edge pool", true);
}

Test(tools, a_daemon_becomes_the_forkserver)
{
    set_input("one" NEXT "two");
    assert_steady("--socket auto", "server udp:7000 poll daemon", true);
}

Test(tools, runs_start_before_the_processes_of_a_server_are_forked)
{
    set_input("one" NEXT "two");
    assert_steady("--socket auto", "server tcp:7000 block prefork", false);
}

Test(tools, a_crash_in_any_thread_or_process_is_the_runs)
{
    const char *const models[] = {"plain", "pool", "fork", "exec", "daemon"};
    for (size_t i = 0; i < 2 * COUNT_OF(models); i++) {
        set_input(i % 2 ? FAULT : "open" NEXT "arm" NEXT "xx_mgic!");
        struct outcome run = isolated(
            "hwcov run --source none --socket auto -- server tcp:7000 block %s < seeds/input",
            models[i / 2]);
        cr_expect_eq(run.code, 128 + (i % 2 ? SIGSEGV : SIGABRT), "%s: %s", models[i / 2], run.err);
        cr_expect_str_eq(run.out, "4:open\n3:arm\n");
    }
}

Test(tools, gdb_gets_the_thread_or_process_that_a_message_has_crashed)
{
    require_program("gdb");
    static const char *const cases[][2] = {{"pool", FAULT}, {"fork", "one" NEXT "copy too much"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        set_input(cases[i][1]);
        struct outcome debug = isolated(
            "rm -rf store; hwcov triage --no-minimize --runs 1 --socket tcp:7000 -i seeds -o store "
            "-- server tcp:7000 block %s >log && hwcov debug store/*/ --batch --ex 'info frame'",
            cases[i][0]);
        cr_assert_eq(debug.code, 0, "%s", debug.err);
        assert_contains(strstr(debug.out, "Stack level") ?: "", " in fault (");
    }
}

Test(tools, triage_and_regress_see_a_childs_heap_fault)
{
    set_input("one" NEXT "copy too much");
    struct outcome triage = isolated(
        "hwcov triage --heap --socket tcp:7000 -i seeds -o store -- server tcp:7000 block fork && "
        "cat store/*/report.txt");
    assert_contains(triage.out, "heap-buffer-overflow");
    assert_contains(triage.out, "fault");
    struct outcome regress = isolated("hwcov regress store");
    assert_contains(regress.out, "1 open, 0 fixed");
}

/* Only CmpLog can guess the eight bytes. cov then goes by the saved target. */
Test(tools, a_campaign_solves_a_comparison_in_a_later_message)
{
    require_program("afl-fuzz");
    set_input("one" NEXT "12345678");
    struct outcome fuzz =
        isolated("AFL_BENCH_UNTIL_CRASH=1 AFL_NO_AFFINITY=1 hwcov fuzz -j 1 -V 200 "
                 "--socket auto -i seeds -o out -- server tcp:7000 edge thread; "
                 "cat out/main/crashes/id*");
    assert_contains(fuzz.out, "xx_mgic!");
    struct outcome cov = isolated("hwcov cov -i out -o report && cat report/*.info");
    cr_assert_eq(cov.code, 0, "%s", cov.err);
    cr_expect(strstr(cov.out, ",answer\n") && !strstr(cov.out, "FNDA:0,answer\n"), "%s", cov.out);
}

Test(tools, cov_counts_the_start_up_in_each_run_without_repeating_it)
{
    set_input("one" NEXT "two");
    struct outcome cov =
        isolated("printf three > seeds/other; for start in auto entry; do "
                 "hwcov cov -j 1 --start $start --socket auto -i seeds -o $start -- "
                 "server tcp:7000 edge pool || exit; done; diff auto/*.info entry/*.info");
    cr_assert_eq(cov.code, 0, "%s%s", cov.out, cov.err);
    assert_contains(shell("cat auto/*.info").out, "FNDA:2,main");
}

static void assert_refused(const char *arguments, const char *said)
{
    const char *const commands[] = {"run", "fuzz -j 1 -V 1 -i seeds -o out"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        struct outcome run =
            isolated("rm -rf out; hwcov %s %s < seeds/input", commands[i], arguments);
        cr_expect_neq(run.code, 0);
        assert_contains(run.err, said);
    }
}

Test(tools, a_wrong_socket_gets_a_list_of_those_that_are_there)
{
    require_program("afl-fuzz");
    set_input("one");
    assert_refused("--socket auto -- server tcp:7000 poll plain udp:53 unix:a",
                   "listens on udp:53, unix:a, tcp:7000; give --socket one of them");
    assert_refused("--socket udp:7000 -- server tcp:7000 poll plain", "It listens on tcp:7000;");
    assert_refused("--socket tcp:1 -- server tcp:7000 poll client", "connects to tcp:7000");
    assert_refused("--socket auto -- server", "exited with status 2, and has opened no socket");
    assert_refused("--socket tcp -- server", "names no socket");
    assert_refused("--socket auto -- server @@", "leave @@ out");
}

Test(tools, without_the_option_a_waiting_server_gets_it_named)
{
    require_program("afl-fuzz");
    set_input("one");
    const char *advice = "listens on tcp:7000; if its input comes that way, give --socket tcp:7000";
    struct outcome fuzz =
        isolated("hwcov fuzz -t 300 -i seeds -o out -- server tcp:7000 poll plain");
    assert_contains(fuzz.err, advice);
    cr_expect_null(strstr(fuzz.err, "--timeout"), "%s", fuzz.err);
    assert_contains(isolated("hwcov doctor -i seeds -- server tcp:7000 poll plain").err, advice);
}
