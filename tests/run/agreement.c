#include "tests/run/agreement.h"

#include <sys/personality.h>
#include <unistd.h>

#include "config.h"

#define CORESIGHT "/sys/bus/event_source/devices/cs_etm/cpu0"
#define AS_PERF_DEFAULTS " --pt-return-compression --pt-timing --pt-interrupts 7"

static struct outcome run_natively(const char *command, int code)
{
    struct outcome native = run_under("", command);
    cr_assert_eq(native.code, code, "natively, the code is %d: %s", native.code, native.err);
    return native;
}

static void check_single_run(const char *source, const char *command, struct outcome native)
{
    const char *wrapper = format(HWCOV " run --source %s --", source);
    assert_same_outcome(run_under(wrapper, command), native, wrapper);
}

/* Later runs differ from the first in that they find translations and decoder caches ready. */
static void check_served_runs(const char *options, const char *command, struct outcome native,
                              bool same_map)
{
    struct afl_client client;
    serve(&client, format("%s -- %s", options, command));
    struct outcome wanted = {native.code, ""};
    for (int run = 1; run <= 3; run++) {
        const char *what = format("run %d of afl %s", run, options);
        int code = serve_input(&client, "");
        wanted.out = format("%s%s", wanted.out, native.out);
        assert_same_outcome((struct outcome){code, read_file(scratch("served.out"), NULL),
                                             read_file(scratch("served.err"), NULL)},
                            wanted, what);
        if (same_map)
            assert_same_map(client.map.bytes, client.map_size, "map", what);
    }
    afl_client_finish(&client, SIGTERM);
}

static void check_servers(const char *command, struct outcome native, bool same_map)
{
    /* Not --reset auto, which repeats some runs, and so their output. */
    check_served_runs("--source soft --reset fork", command, native, same_map);
    check_served_runs("--source soft --reset snapshot", command, native, same_map);
    check_served_runs("--source soft-pt --reset snapshot", command, native, same_map);
    check_served_runs("--source none --reset snapshot", command, native, false);
}

void assert_runs_as_native(const char *command, int code)
{
    struct outcome native = run_natively(command, code);
    check_single_run("none", command, native);
    check_single_run("soft", command, native);
    check_single_run("soft-pt", command, native);
    check_servers(command, native, false);
}

static void check_exact_run(const char *options, const char *command, struct observation stepped)
{
    struct observation traced = observe_hwcov(options, command);
    assert_same_outcome(traced.outcome, stepped.outcome, options);
    assert_same_decisions(traced.decisions, stepped.decisions, options);
}

/* Decoding a recording costs a third of another run. */
static void check_both_decoders(const char *options, const char *command,
                                struct observation stepped)
{
    check_exact_run(format("--source soft-pt --record packets %s", options), command, stepped);
    if (!HAVE_LIBIPT)
        return;
    struct outcome decoded =
        shell(HWCOV " decode --decoder reference --edges - packets | cmp edges - && rm -r packets");
    cr_assert_eq(decoded.code, 0, "libipt, %s: %s%s", options, decoded.out, decoded.err);
}

static void assert_map_is_softs(const char *name)
{
    size_t size;
    const char *map = read_file(scratch(name), &size);
    assert_same_map((const uint8_t *)map, size, "map", name);
}

void assert_sources_agree(const char *command, int code)
{
    /* The C library's string routines are in its scope, and decide by where in a page they start.
     */
    bool is_static = strstr(command, "static");
    if (is_static && personality(ADDR_NO_RANDOMIZE) < 0)
        cr_skip_test("ASLR cannot be turned off here, and a static program's edges depend on it");
    struct outcome native = run_natively(command, code);
    struct observation stepped = observe_stepped(command);
    assert_same_outcome(stepped.outcome, native, "the stepper");
    check_exact_run("--source soft --map map", command, stepped);
    check_both_decoders("--map packets-map", command, stepped);
    check_both_decoders(AS_PERF_DEFAULTS, command, stepped);
    assert_map_is_softs("packets-map");
    /* Generated code is out of a trace unit's reach. */
    if (access(CORESIGHT, F_OK) == 0 && !strstr(command, "/generated ")) {
        check_exact_run("--source etm --map etm-map", command, stepped);
        assert_map_is_softs("etm-map");
    }
    /* A static program's start-up is in scope, and a server has another environment. */
    if (is_static) {
        run_under(HWCOV " run --source soft --map counted --", command);
        assert_map_is_softs("counted");
    }
    check_servers(command, native, !is_static);
}
