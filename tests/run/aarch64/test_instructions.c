/* Every source against native runs and single-stepping, on the programs in assembly. The suite
 * `quick` is what an emulated guest runs by default. */
#include <sys/auxv.h>

#include "tests/run/agreement.h"

#define STORM PROGRAMS "random-sve 24 storm"

static void require_pac(void)
{
    if (!(getauxval(AT_HWCAP) & HWCAP_PACA) || !(getauxval(AT_HWCAP) & HWCAP_FLAGM))
        cr_skip_test("this processor is older than Armv8.4, or has no pointer authentication");
}

static void require_sve(void)
{
    require_pac();
    if (!(getauxval(AT_HWCAP) & HWCAP_SVE))
        cr_skip_test("this processor has no SVE");
}

static void require_bti(void)
{
    if (!(getauxval(AT_HWCAP2) & HWCAP2_BTI))
        cr_skip_test("this processor has no BTI");
}

AGREES(instructions, addressing, "addressing", 0)
AGREES(instructions, exclusives, "exclusives", 0)
RUNS_AS_NATIVE(instructions, contended_exclusives, "exclusives 20000", 0)
AGREES(signals, faults_show_the_original_state, "signal_pc", 0)
RUNS_AS_NATIVE(signals, a_store_exclusive_faults, "signal_pc exclusive", 0)
RUNS_AS_NATIVE(pages, data_changes_by_tagged_addresses, "old_pages tagged-data", 0)
RUNS_AS_NATIVE(pages, code_changes_by_a_tagged_address, "old_pages tagged-code", 0)
RUNS_AS_NATIVE(pages, patched_code_is_put_back, "old_pages patched-code", 0)

AGREES(crashes, trap, "crash trap", 128 + SIGTRAP)
AGREES(crashes, undefined, "wild undefined", 128 + SIGILL)
AGREES(crashes, unallocated, "wild unallocated", 128 + SIGILL)
AGREES(crashes, privileged, "wild privileged", 128 + SIGILL)
AGREES(crashes, smashed_return, "wild smashed-return", 128 + SIGSEGV)
AGREES(crashes, odd_jump, "wild odd-jump", 128 + SIGBUS)
AGREES(crashes, no_stack, "wild no-stack", 128 + SIGSEGV)
AGREES(crashes, off_the_end, "wild off-the-end", 128 + SIGSEGV)
AGREES(crashes, literal_off_the_end, "wild literal-off-the-end", 128 + SIGSEGV)

TestSuite(pac, .init = require_pac);
AGREES(pac, wrong_signature, "wild wrong-signature", 128 + SIGABRT)

TestSuite(bti, .init = require_bti);
AGREES(bti, branches, "branches-bti", 7)
AGREES(bti, signal_handlers, "signal_handlers-bti", 128 + SIGUSR2)
AGREES(bti, jump_past_the_pad, "wild jump-past-the-pad", 128 + SIGILL)
AGREES(bti, call_to_a_jump_pad, "wild call-to-a-jump-pad", 128 + SIGILL)
AGREES(bti, jump_to_a_call_pad, "wild jump-to-a-call-pad", 128 + SIGILL)

/* HWCOV_RANDOM_PROGRAMS asks for a longer search, of up to 24. */
static int seed_count(void)
{
    return atoi(getenv("HWCOV_RANDOM_PROGRAMS") ?: "2");
}

/* Signals at any instruction change neither the result nor the count of an edge. */
static void assert_storm_changes_nothing(const char *level, int seed)
{
    static const char *const counting[] = {"--source soft", "--source soft-pt"};
    static const char *const mapping[] = {"--map map", "--map map --all-checks --compcov"};
    const char *range = "--range guarded_start-guarded_end";
    const char *calm = format(PROGRAMS "random-%s %d long", level, seed);
    const char *storm = format(PROGRAMS "random-%s %d storm", level, seed);
    struct outcome native = run_under("", calm);
    cr_assert_eq(native.code, 0, "%s: %s", calm, native.err);
    struct observation wanted = observe_hwcov(format("--source soft %s", range), calm);
    assert_same_outcome(wanted.outcome, native, calm);
    for (size_t i = 0; i < COUNT_OF(counting); i++) {
        struct observation run = observe_hwcov(format("%s %s", counting[i], range), storm);
        assert_same_outcome(run.outcome, native, format("%s, %s", storm, counting[i]));
        assert_same_decisions(run.decisions, wanted.decisions,
                              format("%s, %s", storm, counting[i]));
    }
    for (size_t i = 0; i < COUNT_OF(mapping); i++)
        assert_same_outcome(run_under(format(HWCOV " run --source soft %s --", mapping[i]), storm),
                            native, format("%s, %s", storm, mapping[i]));
}

static void check_seeds(const char *level)
{
    for (int seed = 1; seed <= seed_count(); seed++) {
        cr_log_info("seed %d", seed);
        assert_sources_agree(format(PROGRAMS "random-%s %d", level, seed), 0);
        assert_storm_changes_nothing(level, seed);
    }
}

Test(instructions, random_programs)
{
    check_seeds("v8");
}

Test(pac, random_programs)
{
    check_seeds("pac");
}

Test(sve, random_programs, .init = require_sve)
{
    check_seeds("sve");
}

Test(quick, a_random_program, .init = require_sve)
{
    const char *command = PROGRAMS "random-sve 24";
    struct observation stepped = observe_stepped(command);
    struct observation counted = observe_hwcov("--source soft --map map", command);
    assert_same_outcome(counted.outcome, stepped.outcome, "soft");
    assert_same_decisions(counted.decisions, stepped.decisions, "soft");
    assert_same_outcome(run_under(HWCOV " run --source soft --map map --", STORM),
                        run_under("", STORM), "a storm");
}
