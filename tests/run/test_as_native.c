/* Programs that use for themselves what hwcov uses: filters, ptrace, fault signals, descriptors. */
#include "tests/run/agreement.h"

RUNS_AS_NATIVE(own_filter, trap, "filters trap", 0)
RUNS_AS_NATIVE(own_filter, allow_list, "filters allow-list", 111)
RUNS_AS_NATIVE(own_filter, kills_on_an_emulated_call, "filters kill", 128 + SIGSYS)
RUNS_AS_NATIVE(own_filter, stacked, "filters stacked", 0)
RUNS_AS_NATIVE(own_filter, arithmetic, "filters arithmetic", 0)
RUNS_AS_NATIVE(own_filter, by_address, "filters by-address", 0)
RUNS_AS_NATIVE(own_filter, strict_mode, "filters strict", 111)
RUNS_AS_NATIVE(own_filter, threads, "filters threads", 0)
RUNS_AS_NATIVE(own_filter, exec, "filters exec", 0)
RUNS_AS_NATIVE(own_filter, user_dispatch, "filters dispatch", 0)

RUNS_AS_NATIVE(introspection, parent_death_signal, "introspection death-signal", 0)
RUNS_AS_NATIVE(introspection, list_of_descriptors, "introspection descriptors", 0)
RUNS_AS_NATIVE(introspection, high_descriptor, "introspection high-descriptor", 0)
RUNS_AS_NATIVE(introspection, blocked_fault_signals, "introspection blocked-faults", 0)
RUNS_AS_NATIVE(introspection, thread_for_signals, "introspection signal-thread", 0)
RUNS_AS_NATIVE(introspection, debugged_child, "introspection debugged-child", 0)
RUNS_AS_NATIVE(introspection, attach, "introspection attach", 0)
RUNS_AS_NATIVE(introspection, debugger_check, "introspection debugger-check", 0)

Test(introspection, pid_namespace)
{
    if (shell("unshare --user --pid --fork true").code != 0)
        cr_skip_test("this machine allows no user namespaces");
    assert_runs_as_native(PROGRAMS "introspection pid-namespace", 0);
}

Test(introspection, a_signal_to_the_parent_is_told)
{
    assert_contains(shell(HWCOV " run -- " PROGRAMS "introspection signal-parent").err,
                    "a signal to its parent");
}

/* As on machines with no syscall user dispatch. */
Test(introspection, under_hwcovs_own_filter)
{
    const char *const commands[] = {
        "filters trap",         "filters allow-list",           "filters exec",
        "introspection attach", "introspection debugged-child", "introspection blocked-faults"};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        const char *command = format(PROGRAMS "%s", commands[i]);
        assert_same_outcome(
            run_under("env HWCOV_SECCOMP=1 " HWCOV " run --source none --", command),
            run_under("", command), command);
    }
}
