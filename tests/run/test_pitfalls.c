/* The pitfalls in docs/reliability.md that no test of a feature covers. */
#include <sched.h>
#include <unistd.h>

#include "config.h"
#include "tests/run/serving.h"

#define BRANCHES PROGRAMS "branches"

Test(pitfalls, an_unknown_cpu_is_not_fatal)
{
    observe_hwcov("--source soft-pt --record packets", BRANCHES);
    struct outcome changed =
        shell("sed -i 's/\"family\": *0/\"family\": 19/; s/\"model\": *0/\"model\": 254/' "
              "packets/recording.json && grep -c '\"model\": 254' packets/recording.json");
    cr_assert_eq(changed.code, 0);
    struct outcome decoded =
        shell("for decoder in tuned %s; do " HWCOV
              " decode --strict --decoder $decoder --edges - packets | cmp edges - || exit; done",
              HAVE_LIBIPT ? "reference" : "");
    cr_assert_eq(decoded.code, 0, "%s%s", decoded.out, decoded.err);
}

Test(pitfalls, lost_trace_is_repeated_counted_and_told_once)
{
    struct afl_client client;
    allow_repeats();
    serve(&client, "--source soft-pt --pt-overflows 50 --reset fork -- " BRANCHES);
    for (int run = 0; run < 3; run++)
        cr_assert_eq(serve_input(&client, ""), 7);
    afl_client_finish(&client, 0);
    const char *status = read_file(scratch("hwcov-status.json"), NULL);
    assert_contains(status, "\"repeats\": 6");
    assert_contains(status, "\"lost_runs\": 3");
    cr_assert_str_eq(shell("grep -c 'lost trace' hwcov.log").out, "1\n");
}

Test(pitfalls, a_daemon_keeps_its_coverage_when_it_is_stopped)
{
    adopt_orphans();
    pid_t hwcov = atoi(shell(HWCOV " run --wait-children --edges edges -- " PROGRAMS
                                   "misbehave serve-as-daemon >log 9>announcements & echo $!")
                           .out);
    await_output("log", "serving");
    cr_assert(hwcov > 1 && kill(hwcov, SIGTERM) == 0);
    assert_nothing_left();
    /* 27 takes 111 steps to reach 1, and the parent takes only 16. */
    uint64_t most = 0;
    decision_list decisions = read_decisions("edges");
    vec_each (decision, &decisions)
        most = MAX(most, decision->count);
    cr_assert_geq(most, 70);
}

Test(pitfalls, an_empty_scope_is_an_error)
{
    struct outcome run = shell(HWCOV " run --exclude '*' -- " BRANCHES);
    cr_assert_eq(run.code, 125);
    assert_contains(run.err, "no code is in scope");
}

Test(pitfalls, doctor_compares_traced_with_untraced_runs)
{
    assert_contains(shell(HWCOV " doctor --json -- " BRANCHES).out, "\"untraced_agrees\": true");
    assert_contains(shell(HWCOV " doctor --json -- grep -q hwcov-code /proc/self/maps").out,
                    "\"untraced_agrees\": false");
}

Test(pitfalls, cmplog_and_a_loop_share_one_core)
{
    require_program("afl-fuzz");
    struct outcome fuzzed =
        shell("mkdir in; printf seed >in/a; AFL_SKIP_CPUFREQ=1 AFL_NO_AFFINITY=1 AFL_NO_UI=1 "
              "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1 taskset -c %d afl-fuzz -c 0 -s 1 -E 300 -t "
              "10000 -i in -o out -- " HWCOV " afl --persistent second -- " PROGRAMS "phases",
              sched_getcpu());
    cr_assert_eq(fuzzed.code, 0, "%s%s", fuzzed.out, fuzzed.err);
    cr_assert_not_null(strcasestr(fuzzed.out, "cmplog forkserver"), "%s", fuzzed.out);
    assert_contains(read_file(scratch("out/default/hwcov-status.json"), NULL), "\"persistent\"");
}
