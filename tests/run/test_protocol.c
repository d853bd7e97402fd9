/* `hwcov afl` against the test client. */
#include "tests/run/serving.h"

#define MAGIC PROGRAMS "magic"

static void assert_map_of(struct afl_client *client, const char *command, const char *input)
{
    shell("printf '%s' >single", input);
    run_under(HWCOV " run --source soft --map map --", command);
    cr_assert_eq(client->map.bytes[0], 1);
    assert_same_map(client->map.bytes, client->map_size, "map", input);
}

/* Each input must give the status of a native run and the map of a single one, whatever ran before.
 */
static void check_inputs(struct afl_client_options options, const char *single)
{
    static const struct {
        const char *input;
        int status;
    } runs[] = {
        {"a long first input", 0}, {"B", 0},          {"segv", SIGSEGV}, {"BU", 0},
        {"BUG", SIGABRT},          {"exit", 42 << 8}, {"kill", SIGKILL}, {"", 0},
    };
    struct afl_client client;
    serve_with(&client, options);
    cr_assert_eq(client.new_handshake, options.modern);
    for (size_t i = 0; i < COUNT_OF(runs); i++) {
        int status = afl_client_run(&client, runs[i].input);
        cr_assert_eq(status & ~WCOREFLAG, runs[i].status, "'%s' gave %#x", runs[i].input, status);
        assert_map_of(&client, single, runs[i].input);
    }
    afl_client_finish(&client, SIGTERM);
}

static void check_handshake(bool modern, bool shared_input)
{
    struct afl_client_options by_file = serving_options("--source soft -- " MAGIC " input");
    struct afl_client_options by_stdin = serving_options("--source soft-pt -- " MAGIC);
    by_file.modern = by_stdin.modern = modern;
    by_file.shared_input = by_stdin.shared_input = shared_input;
    check_inputs(by_file, MAGIC " single");
    check_inputs(by_stdin, MAGIC " <single");
}

Test(protocol, old_handshake)
{
    check_handshake(false, false);
}

Test(protocol, old_handshake_with_shared_input_on_offer)
{
    check_handshake(false, true);
}

Test(protocol, new_handshake)
{
    check_handshake(true, true);
}

static void check_hang(const char *source)
{
    struct afl_client client;
    serve(&client, format("--source %s -- " MAGIC " input", source));
    assert_ok(afl_client_begin(&client, "hang", 4));
    await_output("served.out", "hanging");
    cr_assert_eq(afl_client_kill(&client), SIGKILL);
    cr_assert_eq(serve_input(&client, "BU"), 0);
    if (strcmp(source, "none") != 0)
        assert_map_of(&client, MAGIC " single", "BU");
    afl_client_finish(&client, SIGTERM);
    shell("rm served.out");
}

Test(protocol, a_killed_hang_leaves_no_mark_on_the_next_run)
{
    check_hang("soft");
    check_hang("soft-pt");
    check_hang("none");
}

static void check_random_kills(const char *source)
{
    struct afl_client client;
    serve(&client, format("--source %s -- " MAGIC " input", source));
    for (int round = 0; round < 100; round++) {
        assert_ok(afl_client_begin(&client, "BU", 2));
        for (volatile int delay = 0; delay < round * 2000; delay++)
            continue;
        int status = afl_client_kill(&client);
        cr_assert(status == 0 || status == SIGKILL, "%#x: %s", status, error_message());
        cr_assert_eq(serve_input(&client, "B"), 0);
    }
    assert_map_of(&client, MAGIC " single", "B");
    afl_client_finish(&client, SIGTERM);
}

Test(protocol, kills_at_any_moment)
{
    check_random_kills("soft");
    check_random_kills("soft-pt");
}

static void check_plugins(const char *source)
{
    static const char *const orders[] = {"a", "b", "ba", "a"};
    struct afl_client client;
    serve(&client, format("--source %s -- " PROGRAMS "plugins", source));
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        cr_assert_eq(serve_input(&client, orders[i]), 0);
        assert_map_of(&client, PROGRAMS "plugins <single", orders[i]);
    }
    afl_client_finish(&client, SIGTERM);
}

Test(protocol, runs_load_different_plugins_at_one_address)
{
    check_plugins("soft");
    check_plugins("soft-pt");
}

Test(protocol, the_target_sees_nothing_of_afl)
{
    struct afl_client client;
    struct afl_client_options options = serving_options("-- " PROGRAMS "surroundings");
    options.modern = options.shared_input = true;
    serve_with(&client, options);
    cr_assert_eq(serve_input(&client, ""), 0);
    afl_client_finish(&client, SIGTERM);
    assert_contains(read_file(scratch("served.out"), NULL), "descriptor 0");
    cr_assert_str_empty(shell("grep -e __AFL_SHM -e 'descriptor 19[89]' served.out").out);
}

Test(protocol, a_small_segment_is_not_overrun)
{
    struct afl_client client;
    struct afl_client_options options = serving_options("-- readelf -h " MAGIC);
    options.map_capacity = 4096;
    serve_with(&client, options);
    cr_assert_eq(serve_input(&client, ""), 0);
    afl_client_finish(&client, SIGTERM);
}
