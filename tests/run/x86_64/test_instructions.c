/* Every source against native runs and single-stepping, on the programs in assembly. */
#include "tests/run/agreement.h"

AGREES(instructions, flags, "flags", 0)
AGREES(instructions, red_zone, "red_zone", 0)
AGREES(instructions, loops, "loops", 0)
AGREES(instructions, data_in_text, "data_in_text", 0)
AGREES(instructions, overlap, "overlap", 0)
AGREES(instructions, returns, "returns", 0)
AGREES(instructions, collisions, "collisions", 0)
AGREES(instructions, scratch, "scratch", 0)
AGREES(instructions, addressing, "addressing", 0)
AGREES(instructions, long_blocks, "long_blocks", 0)
RUNS_AS_NATIVE(instructions, alignment_check, "alignment_check", 0)
AGREES(instructions, control_flow_protection, "branches-cet", 7)

Test(instructions, avx2)
{
    if (!__builtin_cpu_supports("avx2"))
        cr_skip_test("this processor has no AVX2");
    assert_sources_agree(PROGRAMS "avx2", 0);
}

Test(instructions, avx512)
{
    if (!__builtin_cpu_supports("avx512f"))
        cr_skip_test("this processor has no AVX-512");
    assert_sources_agree(PROGRAMS "avx512", 0);
}

Test(generated, a_full_code_cache_is_recycled)
{
    struct afl_client client;
    /* This limit gives the smallest cache. */
    serve_with(&client,
               serving_options_under("prlimit --fsize=16000000",
                                     "--source soft --reset fork -- " PROGRAMS "generated flood"));
    shell("printf x | " HWCOV " run --source soft --map map -- " PROGRAMS "generated flood");
    int forkservers = 0;
    for (uint8_t index = 1; forkservers < 2; index++) {
        cr_assert_neq(index, 0, "the cache never fills");
        cr_assert_eq(serve_input(&client, format("%c", index)), 0);
        assert_same_map(client.map.bytes, client.map_size, "map", "a run");
        forkservers = atoi(shell("uniq served.out | wc -l").out);
    }
    afl_client_finish(&client, SIGTERM);
    cr_assert_str_empty(shell("grep -v 'not covered' served.err").out);
}

Test(generated, a_cache_that_earlier_runs_have_filled_hides_no_crash)
{
    struct afl_client client;
    serve_with(&client, serving_options_under("prlimit --fsize=16000000",
                                              "--source soft --reset fork -- " PROGRAMS
                                              "generated flood-and-crash"));
    cr_assert_eq(serve_input(&client, "a"), 128 + SIGABRT);
    cr_assert_eq(serve_input(&client, "b"), 128 + SIGABRT);
    afl_client_finish(&client, SIGTERM);
    cr_assert_str_empty(shell("grep -v 'not covered' served.err").out);
}

AGREES(crashes, trap, "crash trap", 128 + SIGILL)
AGREES(crashes, divide, "wild divide", 128 + SIGFPE)
AGREES(crashes, breakpoint, "wild breakpoint", 128 + SIGTRAP)
AGREES(crashes, privileged, "wild privileged", 128 + SIGSEGV)
AGREES(crashes, undefined, "wild undefined", 128 + SIGILL)
AGREES(crashes, smashed_return, "wild smashed-return", 128 + SIGSEGV)
AGREES(crashes, no_stack, "wild no-stack", 128 + SIGSEGV)
AGREES(crashes, off_the_end, "wild off-the-end", 128 + SIGSEGV)

AGREES(signals, faults_show_the_original_state, "signal_pc", 0)

/* The program counts its own rounds and ticks, which fixes the count of every edge in its loop. */
static void check_timer(const char *options)
{
    struct observation run = observe_hwcov(options, PROGRAMS "signal_timer");
    cr_assert_eq(run.outcome.code, 0, "code %d: %s", run.outcome.code, run.outcome.err);
    uint64_t rounds = strtoull(run.outcome.out, NULL, 10), total = 0, rearmed = 0;
    struct range loop = {symbol_address(PROGRAMS "signal_timer", "hot_loop"),
                         symbol_address(PROGRAMS "signal_timer", "broken")};
    vec_each (decision, &run.decisions) {
        if (range_holds(loop, decision->from.offset))
            total += decision->count;
        else
            rearmed += decision->count == 999;
    }
    cr_assert_eq(total, 7 * rounds, "%lu decisions in %lu rounds of 7", total, rounds);
    cr_assert_gt(rearmed, 0);
}

Test(signals, timer_in_hot_loop)
{
    check_timer("--source soft");
    struct outcome plain = run_under(HWCOV " run --source soft --", PROGRAMS "signal_timer");
    cr_assert_eq(plain.code, 0, "code %d: %s", plain.code, plain.err);
}

Test(signals, timer_in_hot_loop_with_packets)
{
    check_timer("--source soft-pt");
    check_timer("--source soft-pt --pt-return-compression --pt-timing");
}

/* HWCOV_RANDOM_PROGRAMS asks for a longer search. */
Test(instructions, random_programs)
{
    int count = atoi(getenv("HWCOV_RANDOM_PROGRAMS") ?: "6");
    for (int seed = 1; seed <= count; seed++) {
        struct outcome built =
            shell("python3 " SOURCE_ROOT "/tests/programs/x86_64/random_program.py %d >random.S && "
                  "cc -I" SOURCE_ROOT " random.S -Wl,-z,now,--whole-archive " PROGRAMS
                  "libannounce.a " PROGRAMS "libexercise.a -Wl,--no-whole-archive -o random",
                  seed);
        cr_assert_eq(built.code, 0, "%s", built.err);
        cr_log_info("seed %d", seed);
        assert_sources_agree("./random", 0);
    }
}
