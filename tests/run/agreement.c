#include "tests/run/agreement.h"

#include "config.h"

#define AS_PERF_DEFAULTS " --pt-return-compression --pt-timing --pt-interrupts 7"

static const char *const tracers[] = {
    "--source soft",
    "--source soft-pt",
    "--source soft-pt" AS_PERF_DEFAULTS,
#if HAVE_LIBIPT
    "--source soft-pt --decoder reference",
    "--source soft-pt --decoder reference" AS_PERF_DEFAULTS,
#endif
};

static struct outcome run_natively(const char *command, int code)
{
    struct outcome native = run_under("", command);
    cr_assert_eq(native.code, code, "natively, the code is %d: %s", native.code, native.err);
    return native;
}

/* Each run leaves a map, in a file named after the source. */
static void check_single_runs(const char *command, struct outcome native)
{
    static const char *const sources[] = {"none", "soft", "soft-pt"};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        const char *wrapper = format(HWCOV " run --source %s --map %s --", sources[i], sources[i]);
        assert_same_outcome(run_under(wrapper, command), native, wrapper);
    }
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
            assert_same_map(client.map.bytes, client.map_size, "soft", what);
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
    check_single_runs(command, native);
    check_servers(command, native, false);
}

void assert_sources_agree(const char *command, int code)
{
    struct outcome native = run_natively(command, code);
    struct observation stepped = observe_stepped(command);
    assert_same_outcome(stepped.outcome, native, "the stepper");
    check_single_runs(command, native);
    for (size_t i = 0; i < COUNT_OF(tracers); i++) {
        struct observation traced = observe_hwcov(tracers[i], command);
        assert_same_outcome(traced.outcome, native, tracers[i]);
        assert_same_decisions(traced.decisions, stepped.decisions, tracers[i]);
    }
    size_t size;
    const char *map = read_file(scratch("soft-pt"), &size);
    assert_same_map((const uint8_t *)map, size, "soft", "soft-pt");
    /* A static program's start-up is in scope, and a server has another environment. */
    check_servers(command, native, !strstr(command, "static"));
}
