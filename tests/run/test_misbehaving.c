/* Whatever the target does and however hwcov ends, the status is right and nothing is left. */
#include <sys/resource.h>
#include <unistd.h>

#include "tests/run/serving.h"

#define MISBEHAVE PROGRAMS "misbehave "

enum {
    USUAL_CODE = 16
};

static const char *const sources[] = {"soft", "soft-pt", "none"};
/* Each source with each way to reset. `auto` only chooses between the two. */
static const char *const modes[] = {
    "soft --reset fork",    "soft --reset snapshot", "soft-pt --reset fork",
    "soft-pt --reset auto", "none --reset fork",     "none --reset snapshot",
};

/* Low limits are quicker to reach. */
static void set_up(void)
{
    adopt_orphans();
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){1024, 1024});
    setrlimit(RLIMIT_STACK, &(struct rlimit){2 * MIB, 2 * MIB});
}

TestSuite(misbehaving, .init = set_up);
TestSuite(ending, .init = adopt_orphans);

static void start(struct afl_client *client, const char *mode, const char *behaviour)
{
    unlink(scratch("served.out"));
    serve(client, format("--source %s -- " MISBEHAVE "%s", mode, behaviour));
}

/* A good run must now give what it gives on its own. */
static void assert_recovered(struct afl_client *client, const char *mode)
{
    cr_assert_eq(serve_input(client, "good"), USUAL_CODE, "%s", mode);
    if (access(scratch("map"), F_OK) < 0)
        shell("printf good | " HWCOV " run --source soft --map map -- " MISBEHAVE);
    if (!strstr(mode, "none"))
        assert_same_map(client->map.bytes, client->map_size, "map", mode);
}

static void stop(struct afl_client *client, int signal)
{
    assert_ok(afl_client_finish(client, signal));
    assert_nothing_left();
}

static void check_served(const char *mode, const char *behaviour, int code)
{
    struct afl_client client;
    start(&client, mode, behaviour);
    for (int round = 0; round < 2; round++) {
        int served = serve_input(&client, "");
        cr_assert_eq(served, code, "afl, %s: code %d", mode, served);
        /* Noise in one map would blind a fuzzer for good. */
        cr_assert_null(memmem(client.map.bytes, client.map_size, "\xa5\xa5\xa5\xa5", 4), "%s",
                       mode);
        assert_recovered(&client, mode);
    }
    assert_ok(afl_client_finish(&client, SIGTERM));
}

static void check_survived(const char *behaviour, int code)
{
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        struct outcome run = run_under(format(HWCOV " run --source %s --", sources[i]),
                                       format(MISBEHAVE "%s", behaviour));
        cr_assert_eq(run.code, code, "run, %s: code %d: %s", sources[i], run.code, run.err);
    }
    for (size_t i = 0; i < COUNT_OF(modes); i++)
        check_served(modes[i], behaviour, code);
    assert_nothing_left();
}

#define SURVIVES(name, behaviour, code)  \
    Test(misbehaving, name)              \
    {                                    \
        check_survived(behaviour, code); \
    }

SURVIVES(closes_descriptors, "close-descriptors", USUAL_CODE)
SURVIVES(replaces_descriptors, "replace-descriptors", USUAL_CODE)
SURVIVES(uses_all_descriptors, "use-all-descriptors", USUAL_CODE)
SURVIVES(blocks_signals, "block-signals", USUAL_CODE)
SURVIVES(blocks_signals_and_crashes, "block-and-crash", 128 + SIGSEGV)
SURVIVES(resets_signals, "reset-signals", USUAL_CODE)
SURVIVES(ignores_signals, "ignore-signals", USUAL_CODE)
SURVIVES(exhausts_the_stack, "exhaust-stack", 128 + SIGSEGV)
SURVIVES(exhausts_memory, "exhaust-memory", USUAL_CODE)
SURVIVES(daemonizes, "daemonize", USUAL_CODE)
SURVIVES(leaves_children, "leave-children", USUAL_CODE)
SURVIVES(leaves_a_thread, "leave-thread", USUAL_CODE)
SURVIVES(stops_and_continues, "stop-and-continue", USUAL_CODE)
SURVIVES(uses_an_alternate_stack, "exhaust-stack-with-another", USUAL_CODE)
SURVIVES(overwrites_shared_memory, "overwrite-shared-memory", USUAL_CODE)
SURVIVES(clears_shared_memory, "clear-shared-memory", USUAL_CODE)

Test(misbehaving, overflows_a_mapping_and_meets_nothing_of_hwcov)
{
    check_served("soft --reset fork", "overflow-mapping", 128 + SIGSEGV);
    cr_assert_str_empty(read_file(scratch("served.err"), NULL));
}

static void check_abandoned(const char *behaviour, int code, const char *cause)
{
    struct afl_client client;
    start(&client, "soft", behaviour);
    assert_recovered(&client, "soft");
    cr_assert_eq(serve_input(&client, ""), code);
    assert_recovered(&client, "soft");
    stop(&client, SIGTERM);
    assert_contains(read_file(scratch("served.err"), NULL), cause);
}

Test(misbehaving, a_run_that_hwcov_cannot_carry_on_ends_no_campaign)
{
    check_abandoned("fork-without-memory", 0, "counts as out of memory");
    check_abandoned("unmap-shared-memory", 128 + SIGSEGV, "counts as a crash");
}

static void start_hanging(struct afl_client *client, const char *source, const char *behaviour,
                          const char *sign)
{
    start(client, source, behaviour);
    assert_ok(afl_client_begin(client, "", 0));
    await_output("served.out", sign);
}

static void check_timeout(const char *behaviour, const char *sign)
{
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        struct afl_client client;
        start_hanging(&client, modes[i], behaviour, sign);
        cr_assert_eq(afl_client_kill(&client), SIGKILL, "%s", modes[i]);
        assert_recovered(&client, modes[i]);
        assert_ok(afl_client_finish(&client, SIGTERM));
    }
    assert_nothing_left();
}

Test(misbehaving, stops_itself)
{
    check_timeout("stop", "stopping");
}

Test(misbehaving, stops_its_group)
{
    check_timeout("stop-group", "stopping");
}

Test(misbehaving, kills_its_parent)
{
    struct afl_client client;
    start(&client, "soft", "kill-parent");
    for (int round = 0; round < 2; round++) {
        cr_assert_eq(serve_input(&client, ""), 128 + SIGKILL);
        cr_assert_eq(serve_input(&client, "good"), USUAL_CODE);
    }
    stop(&client, SIGTERM);
}

Test(misbehaving, is_killed_in_the_middle_of_a_request)
{
    struct afl_client client;
    start(&client, "soft", "map-without-end");
    for (int round = 0; round < 20; round++) {
        assert_ok(afl_client_begin(&client, "", 0));
        await_output("served.out", format("%d is mapping", client.child));
        /* With the supervisor stopped, the program can only sleep in wait for an answer. */
        cr_assert_eq(kill(client.server, SIGSTOP), 0);
        await_state(client.server, 'T');
        await_state(client.child, 'S');
        cr_assert_eq(kill(client.child, SIGKILL), 0);
        cr_assert_eq(kill(client.server, SIGCONT), 0);
        cr_assert_eq(afl_client_kill(&client), SIGKILL);
        cr_assert_eq(serve_input(&client, "good"), USUAL_CODE);
    }
    stop(&client, SIGTERM);
}

Test(misbehaving, ends_before_its_child_has_begun)
{
    struct afl_client client;
    start(&client, "soft", "leave-unborn-child");
    for (int round = 0; round < 20; round++) {
        cr_assert_eq(serve_input(&client, ""), USUAL_CODE);
        pid_t child = atoi(shell("tail -n 1 served.out").out);
        cr_assert(child > 1 && kill(child, 0) < 0, "child %d is left in round %d", child, round);
    }
    stop(&client, SIGTERM);
}

Test(misbehaving, a_timeout_by_another_signal_is_no_crash)
{
    struct afl_client client;
    start(&client, "soft", "write-without-end");
    cr_assert_eq(serve_input(&client, "good"), USUAL_CODE);
    assert_ok(afl_client_begin(&client, "", 0));
    await_output("served.out", "more");
    kill(client.child, SIGTERM);
    cr_assert_eq(afl_client_wait(&client), SIGTERM);
    cr_assert_neq(access(scratch("hwcov-unconfirmed"), F_OK), 0);
    stop(&client, SIGTERM);
}

Test(misbehaving, writes_without_end)
{
    check_timeout("write-without-end", "more");
}

Test(misbehaving, hangs_with_children)
{
    check_timeout("hang-with-children", "hanging");
}

/* With no signal, the server sees only that its pipes close. */
static void check_server_ending(int signal)
{
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        struct afl_client client;
        start(&client, sources[i], "leave-children");
        cr_assert_eq(serve_input(&client, ""), USUAL_CODE);
        stop(&client, signal);
        start_hanging(&client, sources[i], "hang-with-children", "hanging");
        stop(&client, signal);
    }
}

Test(ending, the_client_goes_away)
{
    check_server_ending(0);
}

Test(ending, the_server_is_terminated)
{
    check_server_ending(SIGTERM);
}

Test(ending, the_server_is_killed)
{
    check_server_ending(SIGKILL);
}

Test(ending, a_single_run_is_terminated_or_killed)
{
    static const int signals[] = {SIGTERM, SIGKILL};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct outcome started =
            shell("rm -f log; " HWCOV " run -- " MISBEHAVE "hang-with-children >log & echo $!");
        pid_t hwcov = atoi(started.out);
        cr_assert_gt(hwcov, 1);
        await_output("log", "hanging");
        kill(hwcov, signals[i]);
        assert_nothing_left();
    }
}
