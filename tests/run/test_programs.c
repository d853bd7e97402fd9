/* Every source against native runs and single-stepping, on the programs in tests/programs. */
#include "tests/run/agreement.h"

AGREES(linking, pie, "branches", 7)
AGREES(linking, no_pie, "branches-no-pie", 7)
AGREES(linking, lazy_binding, "branches-lazy", 7)
AGREES(linking, stripped_without_unwind_tables, "branches-stripped", 7)
AGREES(linking, static_glibc, "branches-static", 7)
AGREES(linking, static_pie, "branches-static-pie", 7)
AGREES(linking, library_with_handler, "linked", 0)
AGREES(linking, plugins_at_one_address, "plugins aba", 0)
AGREES(linking, vdso, "vdso", 0)

Test(linking, static_musl)
{
    require_program("musl-gcc");
    struct outcome built = shell("cd " SOURCE_ROOT " && musl-gcc -O2 -static -D_GNU_SOURCE -I. "
                                 "tests/programs/branches.c tests/programs/announce.c -o %s",
                                 scratch("musl-static"));
    cr_assert_eq(built.code, 0, "%s", built.err);
    assert_sources_agree("./musl-static", 7);
}

AGREES(stacks, exceptions, "exceptions", 0)
RUNS_AS_NATIVE(stacks, static_exceptions, "exceptions-static", 0)
AGREES(stacks, longjmp, "longjmp", 0)
AGREES(stacks, coroutines, "coroutines", 0)
AGREES(stacks, backtrace, "backtrace", 0)

AGREES(threads, at_once, "threads", 0)
AGREES(threads, cancelled, "thread_life cancel", 0)
AGREES(threads, main_ends_first, "thread_life main-first", 4)
AGREES(threads, fork, "thread_life fork", 0)
AGREES(threads, exec, "thread_life exec", 0)
AGREES(threads, crash, "thread_life crash", 128 + SIGSEGV)
RUNS_AS_NATIVE(threads, many_in_turn, "thread_life many 100", 0)

Test(threads, more_in_turn_than_may_live_at_once)
{
    struct outcome run = run_under(HWCOV " run --source soft --", PROGRAMS "thread_life many 8200");
    assert_same_outcome(run, (struct outcome){0, "done\n"}, "soft");
}

AGREES(signals, handlers, "signal_handlers", 128 + SIGUSR2)
AGREES(signals, alternate_stack, "signal_altstack", 0)
AGREES(signals, suspend, "signal_suspend", 0)
RUNS_AS_NATIVE(signals, restart, "signal_restart", 0)

AGREES(processes, fork, "processes fork", 0)
AGREES(processes, vfork, "processes vfork", 0)
AGREES(processes, exec, "processes exec", 5)
AGREES(processes, fork_and_exec, "processes fork-exec", 0)
AGREES(processes, vfork_and_exec, "processes vfork-exec", 0)
AGREES(processes, posix_spawn, "processes spawn", 0)
AGREES(processes, clone, "processes clone", 0)
AGREES(processes, crashing_child, "processes crashing-child", 0)
RUNS_AS_NATIVE(processes, own_limit_on_addresses, "limits addresses", 0)
RUNS_AS_NATIVE(processes, own_limit_on_data, "limits data", 0)
RUNS_AS_NATIVE(processes, own_limit_and_exec, "limits addresses " PROGRAMS "branches", 7)

AGREES(crashes, null_write, "crash null-write", 128 + SIGSEGV)
AGREES(crashes, null_call, "crash null-call", 128 + SIGSEGV)
AGREES(crashes, call_into_data, "crash call-data", 128 + SIGSEGV)
AGREES(crashes, write_to_code, "crash write-code", 128 + SIGSEGV)
AGREES(crashes, past_file_end, "crash past-file-end", 128 + SIGBUS)
AGREES(crashes, abort, "crash abort", 128 + SIGABRT)
AGREES(crashes, killed, "crash killed", 128 + SIGKILL)
AGREES(crashes, broken_pipe, "crash broken-pipe", 128 + SIGPIPE)
AGREES(crashes, in_handler, "crash in-handler", 128 + SIGSEGV)
AGREES(crashes, while_ignored, "crash while-ignored", 128 + SIGSEGV)
RUNS_AS_NATIVE(crashes, no_room_for_a_signal_frame, "crash no-room-for-frame", 128 + SIGSEGV)

AGREES(generated, writable_and_executable, "generated rwx", 0)
AGREES(generated, never_both, "generated wx", 0)
RUNS_AS_NATIVE(generated, execute_only, "generated execute-only", 0)
AGREES(generated, mapped_twice, "generated dual", 0)
AGREES(generated, replaced, "generated replaced", 0)
AGREES(generated, written_by_the_kernel, "generated read", 0)
AGREES(generated, rewrites_itself, "generated rewriter", 0)
AGREES(generated, differs_in_child, "generated fork", 0)
/* A file's code that has been changed is generated code, and so need not be counted. */
RUNS_AS_NATIVE(generated, patched_value, "generated patched-value", 0)
RUNS_AS_NATIVE(generated, patched_branch, "generated patched-branch", 0)

Test(threads, exact_counts_survive_contention)
{
    const uint64_t few = 50, many = 300000;
    decision_list wanted = observe_stepped(format(PROGRAMS "threads_contended %lu", few)).decisions;
    /* The edges of the loop are the only ones taken this often, by eight threads. */
    vec_each (decision, &wanted)
        if (decision->count >= 8 * (few - 1))
            decision->count += 8 * (many - few);
    const char *command = format(PROGRAMS "threads_contended %lu", many);
    assert_same_decisions(observe_hwcov("--source soft", command).decisions, wanted, "soft");
    assert_same_decisions(observe_hwcov("--source soft-pt", command).decisions, wanted, "soft-pt");
}

Test(processes, surroundings_are_as_native)
{
    const char *command = PROGRAMS "surroundings 'two words' '' é --source";
    struct outcome native = run_under("", command);
    assert_contains(native.out, "argument 'two words'");
    assert_same_outcome(run_under(HWCOV " run --source soft --", command), native, "soft");
    assert_same_outcome(run_under(HWCOV " run --source none --", command), native, "none");
}
