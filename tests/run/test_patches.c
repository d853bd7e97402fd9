/* System calls of native code that are patched, with either way of trapping them. */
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
