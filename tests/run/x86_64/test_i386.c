/* Every source against native runs and single-stepping, on 32-bit programs. */
#include "tests/run/agreement.h"

AGREES(i386, pie, "i386/branches", 7)
RUNS_AS_NATIVE(i386, static_glibc, "i386/branches-static", 7)
RUNS_AS_NATIVE(i386, starts_a_64_bit_program, "i386/processes fork-exec " PROGRAMS "processes", 0)

AGREES(slow_i386, static_glibc, "i386/branches-static", 7)
AGREES(slow_i386, coroutines, "i386/coroutines", 0)
AGREES(slow_i386, threads, "i386/threads", 0)
AGREES(slow_i386, null_call, "i386/crash null-call", 128 + SIGSEGV)
AGREES(slow_i386, static_pie, "i386/branches-static-pie", 7)
AGREES(slow_i386, stripped, "i386/branches-stripped", 7)
AGREES(slow_i386, exceptions, "i386/exceptions", 0)
AGREES(slow_i386, becomes_a_64_bit_program, "i386/processes exec " PROGRAMS "processes", 5)
AGREES(slow_i386, comes_from_a_64_bit_program, "processes exec " PROGRAMS "i386/processes", 5)
AGREES(slow_i386, is_spawned_by_a_64_bit_program, "processes spawn " PROGRAMS "i386/processes", 0)
AGREES(slow_i386, no_pie, "i386/branches-no-pie", 7)
AGREES(slow_i386, lazy_binding, "i386/branches-lazy", 7)
AGREES(slow_i386, plugins, "i386/plugins aba", 0)
AGREES(slow_i386, vdso, "i386/vdso", 0)
AGREES(slow_i386, longjmp, "i386/longjmp", 0)
AGREES(slow_i386, cancelled, "i386/thread_life cancel", 0)
AGREES(slow_i386, main_ends_first, "i386/thread_life main-first", 4)
AGREES(slow_i386, thread_forks, "i386/thread_life fork", 0)
AGREES(slow_i386, thread_calls_exec, "i386/thread_life exec", 0)
AGREES(slow_i386, thread_crashes, "i386/thread_life crash", 128 + SIGSEGV)
AGREES(slow_i386, library, "i386/linked", 0)
AGREES(slow_i386, backtrace, "i386/backtrace", 0)
AGREES(slow_i386, handlers, "i386/signal_handlers", 128 + SIGUSR2)
AGREES(slow_i386, alternate_stack, "i386/signal_altstack", 0)
AGREES(slow_i386, suspend, "i386/signal_suspend", 0)
RUNS_AS_NATIVE(slow_i386, restart, "i386/signal_restart", 0)
AGREES(slow_i386, fork, "i386/processes fork", 0)
AGREES(slow_i386, vfork, "i386/processes vfork", 0)
AGREES(slow_i386, exec, "i386/processes exec", 5)
AGREES(slow_i386, fork_and_exec, "i386/processes fork-exec", 0)
AGREES(slow_i386, posix_spawn, "i386/processes spawn", 0)
AGREES(slow_i386, clone, "i386/processes clone", 0)
AGREES(slow_i386, null_write, "i386/crash null-write", 128 + SIGSEGV)
AGREES(slow_i386, call_into_data, "i386/crash call-data", 128 + SIGSEGV)
AGREES(slow_i386, write_to_code, "i386/crash write-code", 128 + SIGSEGV)
AGREES(slow_i386, past_file_end, "i386/crash past-file-end", 128 + SIGBUS)
AGREES(slow_i386, abort, "i386/crash abort", 128 + SIGABRT)
AGREES(slow_i386, trap, "i386/crash trap", 128 + SIGILL)
AGREES(slow_i386, in_handler, "i386/crash in-handler", 128 + SIGSEGV)
RUNS_AS_NATIVE(slow_i386, many_threads, "i386/thread_life many 100", 0)
RUNS_AS_NATIVE(slow_i386, no_room_for_a_signal_frame, "i386/crash no-room-for-frame", 128 + SIGSEGV)

static void check_source(const char *source, const char *command)
{
    const char *wrapper = format(HWCOV " run --source %s --", source);
    struct outcome native = run_under("", command);
    cr_assert_eq(native.code, 0, "natively, the code is %d: %s", native.code, native.err);
    assert_same_outcome(run_under(wrapper, command), native, wrapper);
}

Test(i386, wild_calls_fault_in_the_memory_of_hwcov)
{
    check_source("soft", PROGRAMS "i386/wild-calls 0");
    check_source("soft-pt", PROGRAMS "i386/wild-calls 0");
    struct outcome native =
        run_under(HWCOV " run --source none --", PROGRAMS "i386/wild-calls 900000");
    cr_assert_eq(native.code, 0, "%s", native.err);
}

Test(i386, random_encodings_do_what_they_do_natively)
{
    check_source("soft", PROGRAMS "i386/encodings 5000");
}

Test(slow_i386, many_random_encodings)
{
    check_source("soft", PROGRAMS "i386/encodings 50000");
}

static void check_random_programs(int first, int last)
{
    for (int seed = first; seed <= last; seed++) {
        struct outcome built = shell(
            "python3 " SOURCE_ROOT "/tests/programs/i386/random_program.py %d >random.s && "
            "cc -m32 -no-pie random.s -Wl,-z,now,--whole-archive " PROGRAMS
            "i386/libannounce.a " PROGRAMS "i386/libexercise.a -Wl,--no-whole-archive -o random",
            seed);
        cr_assert_eq(built.code, 0, "%s", built.err);
        cr_log_info("seed %d", seed);
        assert_sources_agree("./random", 0);
        check_source("soft", "./random interrupted");
        check_source("soft-pt", "./random interrupted");
    }
}

Test(i386, random_programs)
{
    check_random_programs(1, 1);
}

/* HWCOV_RANDOM_PROGRAMS asks for a longer search. */
Test(slow_i386, random_programs)
{
    check_random_programs(2, atoi(getenv("HWCOV_RANDOM_PROGRAMS") ?: "20"));
}
