/* The world fails around hwcov. There is a fallback or a named cause, and nothing stored is lost.
 */
#include <sys/time.h>
#include <unistd.h>

#include "tests/run/agreement.h"

#define CONFINE BUILD_ROOT "/tests/run/confine "
#define MAGIC PROGRAMS "magic"
#define MISBEHAVE PROGRAMS "misbehave "

enum {
    USUAL_CODE = 16
};

static void set_up(void)
{
    adopt_orphans();
    shell("mkdir in crashes; printf BU >in/a; printf segv >crashes/a");
    /* LeakSanitizer needs ptrace and more itself. */
    setenv("ASAN_OPTIONS", "detect_leaks=0", true);
}

TestSuite(faults, .init = set_up);

static void serve_under(struct afl_client *client, const char *wrapper, const char *arguments)
{
    serve_with(client, serving_options_under(wrapper, arguments));
}

static void stop(struct afl_client *client)
{
    assert_ok(afl_client_finish(client, SIGTERM));
    assert_nothing_left();
}

static void assert_fails(const char *command, int code, const char *cause)
{
    struct outcome outcome = shell("%s", command);
    cr_assert_eq(outcome.code, code, "%s: code %d: %s", command, outcome.code, outcome.err);
    assert_contains(outcome.err, cause);
}

/* Snapshots must work, and runs give the status and the map that they give anywhere. */
static void assert_serves(const char *wrapper, const char *options, bool has_map)
{
    struct afl_client client;
    serve_under(&client, wrapper, format("--reset snapshot %s -- " MAGIC, options));
    cr_assert_eq(serve_input(&client, "exit"), 42);
    pid_t first = client.child;
    cr_assert_eq(serve_input(&client, "BU"), 0);
    cr_assert_eq(client.child, first, "%s %s: a fork", wrapper, options);
    if (has_map) {
        shell(HWCOV " run --source soft --map map -- " MAGIC " <in/a");
        assert_same_map(client.map.bytes, client.map_size, "map", wrapper);
    }
    cr_assert_eq(serve_input(&client, "segv"), 128 + SIGSEGV);
    stop(&client);
}

Test(faults, a_container_costs_nothing)
{
    assert_serves(CONFINE "container", "", true);
    struct outcome triage = shell(CONFINE "container " HWCOV " triage -i crashes -o store -- " MAGIC
                                          " && cat store/*/crash.json");
    assert_contains(triage.out, "\"main\"");
}

Test(faults, linux_5_10_is_enough)
{
    assert_serves(CONFINE "linux-5.10", "--source soft", true);
    assert_serves(CONFINE "linux-5.10", "--source none", false);
}

Test(faults, seccomp_stands_in_for_syscall_user_dispatch)
{
    static const char *const commands[] = {"signal_handlers", "signal_restart", "threads",
                                           "processes fork-exec"};
    const char *wrapper = "HWCOV_SECCOMP=1 " HWCOV " run --source none --";
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        const char *command = format(PROGRAMS "%s", commands[i]);
        assert_same_outcome(run_under(wrapper, command), run_under("", command), command);
    }
    const char *count = "grep Seccomp_filters /proc/self/status";
    cr_assert_str_neq(run_under(wrapper, count).out, run_under("", count).out);
}

Test(faults, a_refused_call_is_named_with_the_way_out)
{
    assert_fails(CONFINE "no-ptrace " HWCOV " run -- " MAGIC, 125, "--cap-add SYS_PTRACE");
    assert_fails(CONFINE "no-ptrace " HWCOV " cov -i in -o out -- " MAGIC, 1, "ptrace is refused");
    assert_fails(CONFINE "no-memfd " HWCOV " run -- " MAGIC, 125, "memfd_create");
    assert_fails("HWCOV_SECCOMP=1 " CONFINE "container " HWCOV " run --source none -- " MAGIC, 125,
                 "pidfd_getfd");
    assert_nothing_left();
}

Test(faults, an_exec_that_cannot_reach_hwcov_runs_untraced)
{
    const char *own = "unshare --user --map-root-user --pid --fork --mount-proc";
    if (shell("%s unshare --pid --fork true", own).code != 0)
        cr_skip_test("this machine allows no user namespaces");
    struct outcome run =
        shell("%s " HWCOV " run -- unshare --pid --fork --mount-proc echo inside", own);
    cr_assert_eq(run.code, 0, "%s", run.err);
    cr_assert_str_eq(run.out, "inside\n");
    assert_contains(run.err, "runs untraced");
}

static const char *const writers[] = {
    "run --edges out/link -- " MAGIC,           "decode --edges out/edges packets",
    "cov -i in -o out/cov -- " MAGIC,           "merge -o out/cov out/cov/coverage.hwcov",
    "triage -i crashes -o out/store -- " MAGIC,
};

static void assert_writers_fail(const char *world, const char *cause)
{
    const char *list = "find out -type f -o -type l | sort | xargs cksum";
    const char *before = shell("%s", list).out;
    for (size_t i = 0; i < COUNT_OF(writers); i++)
        assert_fails(format(CONFINE "%s " HWCOV " %s", world, writers[i]), i ? 1 : 125, cause);
    cr_assert_str_eq(shell("%s", list).out, before);
}

Test(faults, a_full_disk_or_a_closed_folder_loses_nothing)
{
    struct outcome stored = shell("umask 0; mkdir -m 700 out; ln -s edges out/link; " HWCOV
                                  " run --record packets --edges out/edges -- " MAGIC " && " HWCOV
                                  " %s && " HWCOV " %s",
                                  writers[2], writers[4]);
    cr_assert_eq(stored.code, 0, "%s", stored.err);
    /* Only reports follow the umask. */
    cr_assert_str_empty(shell("find out ! -type l -perm /077 ! -path 'out/cov*'").out);
    shell("printf abort >crashes/b");
    assert_writers_fail("full-disk", "No space left");
    shell("find out -type d | xargs chmod 500");
    assert_writers_fail("no-root", "Permission denied");
    shell("chmod -R u+w out");
}

Test(faults, a_limit_on_file_size_is_met_or_named)
{
    assert_serves("prlimit --fsize=20000000", "--source soft", true);
    assert_fails("prlimit --fsize=100000 " HWCOV " run -- " MAGIC, 125, "ulimit -f");
    shell(HWCOV " run --record packets -- " PROGRAMS "branches");
    assert_fails("prlimit --fsize=200 " HWCOV " decode --edges edges packets", 1, "File too large");
}

Test(faults, a_memory_limit_is_met_or_named)
{
    if (shell("prlimit --as=1000000000 " HWCOV " --version").code != 0)
        cr_skip_test("a sanitizer needs more address space than any limit gives");
    assert_serves("prlimit --as=80000000", "--source soft", true);
    assert_contains(read_file(scratch("served.err"), NULL),
                    "of the 76 MiB that the program may map");
    assert_fails("prlimit --as=45000000 " HWCOV " run --source soft --edges edges -- " MAGIC, 125,
                 "ulimit -v");
}

Test(faults, shared_memory_and_the_input_are_private)
{
    struct outcome modes = shell(
        "umask 0; " HWCOV
        " cov --files real --compcov -i in -o out -- sh -c 'read a b c server rest "
        "</proc/$PPID/stat; read a b c hwcov rest </proc/$server/stat; stat -Lc %%a $0 ${0%%/*} "
        "$(find /proc/$hwcov/fd -lname \"/memfd:*\") >modes' @@ >log && sort -u modes");
    cr_assert_str_eq(modes.out, "600\n700\n", "%s%s", modes.out, modes.err);
}

enum generation {
    KEEPER = 1,
    FORKSERVER
};

/* 0 if it is gone already. */
static pid_t descendant(pid_t pid, enum generation generation)
{
    for (unsigned i = 0; pid && i < generation; i++)
        pid = atoi(shell("pgrep -o -P %d", pid).out);
    return pid;
}

static void check_killed_in_a_run(enum generation victim, const char *reset)
{
    struct afl_client client;
    shell("rm -f served.out has-hung");
    serve(&client, format("--files real --reset %s -- " MISBEHAVE "hang-once", reset));
    assert_ok(afl_client_begin(&client, "", 0));
    await_output("served.out", "hanging");
    pid_t pid = descendant(client.server, victim);
    cr_assert(pid > 1 && kill(pid, SIGKILL) == 0);
    cr_assert_eq(afl_client_wait(&client), USUAL_CODE << 8);
    stop(&client);
}

Test(faults, a_run_is_repeated_if_the_keeper_or_the_forkserver_is_killed)
{
    check_killed_in_a_run(KEEPER, "snapshot");
    check_killed_in_a_run(FORKSERVER, "fork");
}

static int status_after_a_kill_of_the_worker(unsigned time_limit_ms)
{
    struct afl_client client;
    shell("rm -f served.out has-hung; printf 'run_time : 9\\nexec_timeout : %u\\n' >fuzzer_stats",
          time_limit_ms);
    serve(&client, "--files real -- " MISBEHAVE "hang-once");
    assert_ok(afl_client_begin(&client, "", 0));
    await_output("served.out", "hanging");
    usleep(5000);
    cr_assert_eq(kill(client.child, SIGKILL), 0);
    int status = afl_client_wait(&client);
    stop(&client);
    return status;
}

Test(faults, a_kill_before_the_clients_time_limit_is_no_crash)
{
    setenv("__AFL_OUT_DIR", scratch(""), true);
    cr_assert_eq(status_after_a_kill_of_the_worker(600000), USUAL_CODE << 8);
    cr_assert_eq(status_after_a_kill_of_the_worker(5), SIGKILL);
}

Test(faults, a_kill_of_afl_fuzz_leaves_no_shared_memory)
{
    require_program("afl-fuzz");
    struct outcome ended = shell(
        "unset ASAN_OPTIONS; printf seed >in/a\n"
        "AFL_SKIP_CPUFREQ=1 AFL_NO_AFFINITY=1 AFL_NO_UI=1 "
        "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1 afl-fuzz -t 10000 -V 60 -i in -o out -- " HWCOV
        " afl -- " MAGIC " >log 2>&1 & pid=$!\n"
        "has_segments() { awk -v pid=$pid '$5 == pid' /proc/sysvipc/shm | grep -q .; }\n"
        "until [ -s out/default/fuzzer_stats ]; do kill -0 $pid || exit; sleep 0.05; done\n"
        "has_segments && kill -KILL $pid || exit\n"
        "for _ in $(seq 600); do has_segments || exit 0; sleep 0.05; done; exit 1");
    cr_assert_eq(ended.code, 0, "%s", read_file(scratch("log"), NULL));
}

static volatile pid_t doomed;

static void kill_doomed(UNUSED int signal)
{
    kill(doomed, SIGKILL);
    doomed = 0;
}

Test(faults, their_death_at_any_moment_is_no_crash)
{
    struct afl_client client;
    serve(&client, "-- " MAGIC);
    signal(SIGALRM, kill_doomed);
    pid_t victim = 0;
    for (int round = 1; round <= 8; round++) {
        doomed = victim = descendant(client.server, round % 4 ? FORKSERVER : KEEPER);
        if (doomed)
            ualarm(round * 130, 0);
        for (int runs_after = 0; runs_after < 3; runs_after += !doomed)
            cr_assert_eq(serve_input(&client, "exit"), 42);
    }
    /* A few runs fit in before the keeper's death reaches the worker, and only a new keeper can
     * clean up after hwcov. */
    while (victim && descendant(client.server, KEEPER) == victim)
        cr_assert_eq(serve_input(&client, "exit"), 42);
    stop(&client);
}

Test(faults, a_kill_of_hwcov_as_it_starts_leaves_nothing)
{
    shell("for ms in 02 04 06 08 10 13 16 20 30; do timeout --foreground -s KILL 0.0$ms " HWCOV
          " run -- " MISBEHAVE "hang-with-children; done");
    assert_nothing_left();
}

Test(faults, a_kill_of_hwcov_leaves_no_input_file)
{
    pid_t hwcov = atoi(
        shell("mkfifo pipe told; cat told >name & " HWCOV
              " cov -t 60000 -i in -o out -- sh -c ': >made; echo $0 >told; read line <pipe' @@ "
              ">log & echo $!")
            .out);
    await_output("name", "/input");
    cr_assert(hwcov > 1 && kill(hwcov, SIGKILL) == 0);
    assert_nothing_left();
}
