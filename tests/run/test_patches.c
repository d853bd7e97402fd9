/* System calls of native code that are patched, with either way of trapping them. */
#include <sys/mman.h>

#include "tests/run/agreement.h"

static void assert_as_native(const char *behaviour)
{
    const char *const wrappers[] = {"", "env HWCOV_SECCOMP=1 "}, *const builds[] = {"", "-static"};
    for (size_t i = 0; i < COUNT_OF(wrappers); i++) {
        const char *command = format(PROGRAMS "hot_calls%s %s", builds[i], behaviour);
        const char *hwcov = format("%s" HWCOV " run --source none --", wrappers[i]);
        struct outcome native = run_under("", command);
        cr_assert_eq(native.code, 0, "%s: %s", command, native.err);
        assert_same_outcome(run_under(hwcov, command), native, command);
    }
}

#define AS_NATIVE(name)          \
    Test(patches, name)          \
    {                            \
        assert_as_native(#name); \
    }

AS_NATIVE(joins)
AS_NATIVE(threads)
AS_NATIVE(storm)
AS_NATIVE(cancellation)
AS_NATIVE(children)
AS_NATIVE(rewrites)
AS_NATIVE(debugged)

static void need_protection_keys(void)
{
    if (pkey_alloc(0, 0) < 0)
        cr_skip_test("this machine has no protection keys");
}

Test(patches, are_hidden_from_readers, .init = need_protection_keys)
{
    assert_as_native("reads_itself");
    assert_as_native("watches_itself");
    assert_as_native("writes_itself");
}

static void assert_later_runs_see_no_patch(const char *program)
{
    const char *const resets[] = {"fork", "snapshot"};
    allow_repeats();
    for (size_t i = 0; i < COUNT_OF(resets); i++) {
        struct afl_client client;
        serve(&client, format("--source none --reset %s -- " PROGRAMS "%s reads-if-asked",
                              resets[i], program));
        for (const char *input = "hhrrhr"; *input; input++)
            cr_assert_eq(serve_input(&client, format("%c", *input)), 0, "%s", resets[i]);
        afl_client_finish(&client, 0);
    }
}

Test(patches, are_hidden_from_later_runs)
{
    assert_later_runs_see_no_patch("hot_calls");
}

/* Its constants lie among its code, which so cannot be hidden. */
Test(patches, are_taken_back_if_they_change_a_run)
{
    assert_later_runs_see_no_patch("hot_calls-mixed");
    cr_assert(strstr(read_file(scratch("served.err"), NULL), "behaves otherwise"));
}

Test(patches, that_a_run_makes_invent_no_crash_and_hide_none)
{
    struct afl_client client;
    allow_repeats();
    serve(&client, "--source none -- " PROGRAMS "hot_calls-mixed reads-if-asked");
    cr_assert_eq(serve_input(&client, "b"), 0);
    afl_client_finish(&client, 0);
    serve(&client, "--source none -- " PROGRAMS "hot_calls-mixed reads-if-asked");
    cr_assert_eq(serve_input(&client, "c"), 128 + SIGABRT);
    afl_client_finish(&client, 0);
    cr_assert_null(strstr(read_file(scratch("served.err"), NULL), "behaves otherwise"));
}

/* Under the filter, the reader might be seen asleep in another call. */
Test(patches, interruptions)
{
    const char *command = PROGRAMS "hot_calls interruptions";
    assert_same_outcome(run_under(HWCOV " run --source none --", command), run_under("", command),
                        command);
}

Test(patches, spare_the_trap)
{
    const char *command =
        "HWCOV_SECCOMP=1 " HWCOV " run --source none -- " PROGRAMS "hot_calls sleeps";
    cr_assert_str_eq(shell("%s", command).out, "few\n");
    cr_assert_str_eq(shell("HWCOV_NO_PATCHES=1 %s", command).out, "many\n");
}

Test(patches, outlive_each_reset)
{
    const char *const resets[] = {"fork", "snapshot"};
    setenv("HWCOV_SECCOMP", "1", true);
    for (size_t i = 0; i < COUNT_OF(resets); i++) {
        struct afl_client client;
        serve(&client,
              format("--source none --reset %s -- " PROGRAMS "hot_calls sleeps-once", resets[i]));
        cr_assert_eq(serve_input(&client, "x"), 1);
        int trapping_runs = 0;
        for (int run = 0; run < 100; run++)
            trapping_runs += serve_input(&client, "x");
        cr_assert_lt(trapping_runs, 50, "%s", resets[i]);
        afl_client_finish(&client, 0);
    }
}
