/* `hwcov solve` on stripped programs. A native run judges what it finds. */
#include <signal.h>

#include "campaign/status.h"
#include "config.h"
#include "tests/triage/support.h"

#define RIDDLES BUILD_ROOT "/tests/solver/riddles-O"
#define SOLVE "solve -i seeds -o solved --time 10m --timeout 60000 "

static const char *riddles = RIDDLES;

static json_t *solve(const char *name, int level)
{
    shell("mkdir -p seeds; printf xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx >seeds/x");
    const char *command = format(SOLVE "--json -- '%s%d' %s @@", riddles, level, name);
    return parse_json(hwcov(0, command).out);
}

static int run_first_fault(const char *name, int level)
{
    return shell("set -- solved/*sig:*; [ -f \"$1\" ] && '%s%d' %s \"$1\"", riddles, level, name)
        .code;
}

static void answer(const char *program, const char *name, int level)
{
    riddles = program;
    solve(name, level);
    cr_expect_eq(run_first_fault(name, level), 128 + SIGABRT);
}

#if HAVE_I386_LIBC
#define ANSWERS_IN_32_BITS(name, level)                                    \
    Test(slow_i386, name##_at_O##level)                                    \
    {                                                                      \
        answer(BUILD_ROOT "/tests/programs/i386/riddles-O", #name, level); \
    }
#else
#define ANSWERS_IN_32_BITS(name, level)
#endif

#define ANSWERS_IN_64_BITS(name, level) \
    Test(riddles, name##_at_O##level)   \
    {                                   \
        answer(RIDDLES, #name, level);  \
    }

#define ANSWERS(name, level) ANSWERS_IN_32_BITS(name, level) ANSWERS_IN_64_BITS(name, level)

ANSWERS(arithmetic, 0);
ANSWERS(arithmetic, 2);
ANSWERS(equations, 2);
ANSWERS(mixing, 2);
ANSWERS(bit_fields, 2);
ANSWERS(base64, 2);
ANSWERS(hex, 2);
ANSWERS(checksum, 2);
ANSWERS(substitution, 2);
ANSWERS(numbers, 2);
ANSWERS(floats, 0);
ANSWERS(floats, 2);
ANSWERS(growth, 2);
ANSWERS(cases, 2);
ANSWERS(counted_matches, 2);
ANSWERS(packed_decimal, 2);
ANSWERS(adler, 2);
ANSWERS(remainders, 2);
ANSWERS_IN_64_BITS(wide_mixing, 2); /* in halves, its products cannot be inverted */
ANSWERS(varints, 2);
ANSWERS(scanned, 2);

Test(solve, finds_the_one_divisor_that_is_zero)
{
    solve("fault_divisor", 2);
    cr_expect_eq(run_first_fault("fault_divisor", 2), 128 + SIGFPE);
}

Test(solve, finds_overflows_on_a_covered_path)
{
    static const char *const names[] = {"fault_wrap", "fault_copy", "fault_index"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        shell("rm -rf solved");
        solve(names[i], 2);
        const char *report = shell("for input in solved/*sig:*; do '" HWCOV
                                   "' run --heap -- '" RIDDLES "2' %s \"$input\"; done",
                                   names[i])
                                 .err;
        assert_contains(report, "heap-buffer-overflow");
    }
}

Test(solve, reports_no_fault_where_there_is_none)
{
    json_t *totals = json_object_get(solve("fault_none", 2), "totals");
    cr_expect_geq(json_integer_value(json_object_get(totals, "risky_sites")), 3);
    cr_expect_eq(json_integer_value(json_object_get(totals, "faults")), 0);
}

Test(solve, says_why_a_branch_stays_closed)
{
    shell("printf xxxx >seed");
    const char *report =
        hwcov(0, "solve -i seed -o solved --timeout 60000 -- '" RIDDLES "0' hopeless @@").out;
    assert_contains(report, " impossible: no value of these bytes");
    assert_contains(report, "byte 0: seen 0xf2, wanted 0x4: impossible");
}

Test(solve, takes_standard_input_and_keeps_earlier_finds)
{
    shell("printf xxxxxxxxxxxxxxxx >seeds");
    const char *command = SOLVE "-- '" RIDDLES "2' arithmetic";
    hwcov(0, command);
    cr_expect_eq(run_first_fault("arithmetic", 2), 128 + SIGABRT);
    const char *before = shell("cksum solved/*").out;
    assert_contains(hwcov(0, command).out, "Wrote 0 new inputs, and 0 that fail");
    cr_expect_str_eq(shell("cksum solved/*").out, before);
}

Test(solve, refuses_what_it_cannot_use)
{
    shell("mkdir empty; printf '\\166\\302\\302\\366' >crash");
    assert_contains(hwcov(2, "solve -i empty -- true").err, "a folder with -o");
    assert_contains(hwcov(1, "solve -i empty -o solved -- true").err, "has no inputs");
    assert_contains(hwcov(1, "solve -i crash -o solved -- sh -c 'kill -SEGV $$'").err,
                    "every input crashes");
}

/* The campaign is stopped once the solver has found the crash, and afl-fuzz has taken an input. */
Test(solve, feeds_a_campaign_on_one_core)
{
    require_program("afl-fuzz");
    write_inputs("seeds", "xxxxxxxxxxxxxxxx");
    struct outcome campaign = shell(
        "'" HWCOV "' fuzz -i seeds -o out -j1 --timeout 60000 -- '" RIDDLES "2' equations @@ &\n"
        "until ls out/solver/crashes/id* out/main/queue/*sync:solver* >listed 2>&1; do\n"
        "    kill -0 $! || exit; sleep 0.1\n"
        "done; kill $!; wait $!");
    cr_assert_eq(campaign.code, 0, "%s", campaign.err);
    assert_contains(campaign.err, "1 of 1 instances");
    struct campaign_status status;
    assert_ok(campaign_status_read(scratch("out"), &status));
    cr_expect(status.solver_finds && status.solver_imports && status.solver_crashes);
    assert_contains(hwcov(0, "triage -i out --no-minimize --timeout 60000").out, "abort");
}
