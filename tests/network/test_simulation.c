/* The simulated network, beside the kernel's. */
#include "tests/network/isolated.h"

#define LONG_MESSAGE "0123456789012345678901234567890123456789012345678901234567890123456789"
#define TALK "one" NEXT "describe" NEXT "two\nlines" NEXT LONG_MESSAGE

static void assert_as_real(const char *socket, const char *peer, const char *command)
{
    const char *simulated = replies(format("--source none --socket %s", socket), command);
    cr_expect_str_eq(simulated, real_replies(peer, command), "%s:\n%s", command, simulated);
}

Test(simulation, each_way_of_waiting_gets_the_messages_as_they_were_sent)
{
    const char *const ways[] = {"block", "batch", "poll",   "select", "level",
                                "edge",  "once",  "nested", "spin",   "doze"};
    set_input(TALK);
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        assert_as_real("tcp:7000", "tcp:7000", format("server tcp:7000 %s plain", ways[i]));
        assert_as_real("udp:7000", "udp:7000", format("server udp:7000 %s plain", ways[i]));
    }
}

Test(simulation, a_server_may_poll_by_the_count_of_bytes)
{
    set_input("one" NEXT "two");
    assert_as_real("udp:7000", "udp:7000", "server udp:7000 count plain");
}

Test(simulation, a_server_that_stops_at_a_key_goes_on)
{
    set_input("one");
    cr_expect_str_eq(replies("--socket auto", "server tcp:7000 block console"), "3:one\nbye\n");
    assert_steady("--socket auto", "server tcp:7000 block console", true);
}

Test(simulation, each_kind_of_socket_has_its_names_and_control_messages)
{
    const char *const kinds[][2] = {{"tcp:7000", "tcp6:7000"}, {"udp:7000", "udp6:7000"},
                                    {"unix:a", "unix:a"},      {"unix:@b", "unix:@b"},
                                    {"auto", "packets:c"},     {"unix:d", "datagrams:d"}};
    set_input(TALK);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        assert_as_real(kinds[i][0], kinds[i][1],
                       format("server-static %s poll plain", kinds[i][1]));
}

Test(simulation, a_client_gets_the_input_from_its_server)
{
    const char *const kinds[][2] = {
        {"tcp:7000", "tcp:7000"}, {"udp:7000", "udp6:7000"}, {"unix:a", "unix:a"}};
    set_input(TALK);
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        assert_as_real(kinds[i][0], format("--listen --greeted %s", kinds[i][1]),
                       format("server %s edge client", kinds[i][1]));
}

Test(simulation, threads_children_and_daemons_serve)
{
    const char *const models[] = {"thread", "pool", "fork", "exec", "pass", "prefork", "daemon"};
    set_input("one" NEXT "describe" NEXT "large");
    for (size_t i = 0; i < COUNT_OF(models); i++)
        assert_as_real("auto", "tcp:7000", format("server tcp:7000 block %s", models[i]));
}

Test(simulation, a_server_waits_for_a_program_that_it_starts)
{
    set_input("helper" NEXT "on");
    assert_as_real("auto", "tcp:7000", "server tcp:7000 level thread");
}

Test(simulation, a_thread_that_spins_does_not_keep_the_others_from_running)
{
    set_input("spin" NEXT "on");
    assert_as_real("auto", "tcp:7000", "server tcp:7000 block plain");
}

Test(simulation, each_source_and_the_seccomp_filter_give_the_same_replies)
{
    const char *command = "server tcp:7000 edge pool";
    set_input(TALK);
    const char *real = real_replies("tcp:7000", command);
    cr_expect_str_eq(replies("--socket auto --source soft-pt", command), real);
    cr_expect_str_eq(replies("--socket auto --heap --clock real", command), real);
    setenv("HWCOV_SECCOMP", "1", true);
    cr_expect_str_eq(replies("--socket auto --source none", command), real);
}

Test(simulation, empty_messages_are_datagrams_and_no_part_of_a_stream)
{
    set_input(NEXT "a" NEXT NEXT "b" NEXT);
    cr_expect_str_eq(replies("--socket auto", "server udp:7000 block plain"), "0:\n1:a\n0:\n1:b\n");
    cr_expect_str_eq(replies("--socket auto", "server tcp:7000 block plain"), "1:a\n1:b\nbye\n");
}

/* Four real hours would not fit the time limit of a command. */
Test(simulation, sleeps_and_timers_take_no_real_time)
{
    const char *hours = "60 minutes\n60 minutes\n60 minutes\n60 minutes\n";
    set_input("hour sleep" NEXT "hour alarm" NEXT "hour timerfd" NEXT "hour futex");
    cr_expect_str_eq(replies("--socket auto", "server udp:7000 block plain"), hours);
    set_input("hour sleep" NEXT "hour futex" NEXT "hour timerfd" NEXT "hour sleep");
    cr_expect_str_eq(replies("--socket auto", "server tcp:7000 poll pool"),
                     format("%sbye\n", hours));
}

Test(simulation, io_uring_is_refused)
{
    set_input("ring");
    cr_expect_str_eq(replies("--socket auto", "server udp:7000 block plain"),
                     "Function not implemented\n");
}

/* The neighbour is real, and serves one connection. */
Test(simulation, no_port_is_bound_and_nothing_leaves_unless_allowed)
{
    const char *const neighbours[] = {"tcp:7000", "unix:neighbour"};
    for (size_t i = 0; i < COUNT_OF(neighbours); i++) {
        set_input(format("ask %s", neighbours[i]));
        struct outcome run = isolated("server %s block daemon && "
                                      "for option in '' --allow-network; do "
                                      "hwcov run --socket tcp:7000 $option -- "
                                      "server tcp:7000 poll plain < seeds/input; done",
                                      neighbours[i]);
        cr_expect_str_eq(run.out, "Connection refused\nbye\n5:hello\nbye\n", "%s%s", run.out,
                         run.err);
    }
    /* The kernel would say that nothing listens there. */
    set_input("ask udp:7001");
    cr_expect_str_eq(replies("--socket auto", "server udp:7000 block plain"),
                     "Resource temporarily unavailable\n");
}

Test(simulation, musl_and_go_programs_are_served)
{
    require_program("musl-gcc");
    require_program("go");
    struct outcome built = shell("musl-gcc -static -D_GNU_SOURCE -w -o musl " SOURCE_ROOT
                                 "/tests/network/programs/server.c && "
                                 "GOCACHE=" BUILD_ROOT "/cache/go go build -o go " SOURCE_ROOT
                                 "/tests/network/programs/server.go");
    cr_assert_eq(built.code, 0, "%s", built.err);
    set_input(TALK);
    assert_as_real("auto", "tcp:7000", "./musl tcp:7000 edge pool");
    assert_as_real("auto", "tcp:7000", "./go");
    set_input("hour" NEXT "hour");
    cr_expect_str_eq(replies("--socket auto", "./go"), "4:hour\n4:hour\n");
    /* Each start of it takes other paths. */
    assert_contains(isolated("hwcov doctor -i seeds --socket auto -- ./go").out,
                    "Snapshot and fork agree");
}
