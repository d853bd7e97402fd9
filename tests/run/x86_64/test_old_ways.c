/* The vsyscall page, int 0x80 and the trap flag. */
#include "tests/run/agreement.h"

#define OLD_WAYS PROGRAMS "old_ways "

/* It ends with a bad pointer. Where the kernel has no such page, it ends sooner. */
RUNS_AS_NATIVE(old_ways, vsyscall, "old_ways vsyscall", 128 + SIGSEGV)
RUNS_AS_NATIVE(old_ways, steps_itself, "old_ways steps", 0)

static void require_int_80(void)
{
    if (shell(OLD_WAYS "int-80-signal").code != 0)
        cr_skip_test("this kernel has no 32-bit system calls");
}

Test(old_ways, int_80)
{
    require_int_80();
    assert_runs_as_native(OLD_WAYS "int-80", 3);
}

Test(old_ways, int_80_for_signals_is_stopped)
{
    require_int_80();
    const char *const sources[] = {"soft", "none"};
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        struct outcome run =
            shell(HWCOV " run --source %s -- " OLD_WAYS "int-80-signal", sources[i]);
        cr_assert_eq(run.code, 125);
        assert_contains(run.err, "system call 48 by int 0x80");
    }
}

Test(old_ways, stepping_translated_code_is_told)
{
    assert_contains(shell(HWCOV " run --source soft -- " OLD_WAYS "stepped-child").err,
                    "meets translated code");
}
