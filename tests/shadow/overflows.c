/* --stack and --globals. The table in docs/faults.md is what these tests expect. */
#include <string.h>

#include "arch/host.h"
#include "config.h"
#include "tests/shadow/ways.h"

#define BOUNDS(source) NAMELESS "'" HWCOV "' run --stack --globals --source " source " -- "
#define ALL_CHECKS NAMELESS "'" HWCOV "' run --all-checks --source soft -- "
#define VALGRIND                                                                           \
    "valgrind -q --undef-value-errors=no --read-inline-info=no --exit-on-first-error=yes " \
    "--error-exitcode=99 "

enum column {
    STRIPPED = 2,
    SYMBOLS,
    DWARF,
    OPTIMIZED,
    NATIVE,
    ASAN,
    MEMCHECK,
};

/* The first word of a case's cell: "yes", "no" or "some"; NULL if it has no row. */
static const char *promised(const char *name, enum column column)
{
    const char *cell = strstr(read_file(SOURCE_ROOT "/docs/faults.md", NULL), format("`%s`", name));
    for (unsigned i = 1; cell && i < column; i++)
        cell = strchr(cell, '|') + 1;
    return cell ? format("%.*s", (int)strcspn(cell + 1, " "), cell + 1) : NULL;
}

static void expect_cell(const char *name, enum column column, bool finds)
{
    cr_expect_str_eq(promised(name, column), finds ? "yes" : "no", "%s, column %d", name, column);
}

static const char *kind_of(const char *name)
{
    if (strncmp(name, "member", strlen("member")) == 0)
        return "intra-object-overflow";
    return name[0] == 's' ? "stack-buffer-overflow" : "global-buffer-overflow";
}

/* A copy, by its path from PROGRAMS. */
static const char *stripped(const char *program, const char *options)
{
    cr_assert_eq(shell("strip %s -o copy '" PROGRAMS "%s'", options, program).code, 0);
    const char *path = shell("realpath --relative-to='" PROGRAMS "' copy").out;
    return format("%.*s", (int)strcspn(path, "\n"), path);
}

/* Optimized AArch64 code may reach a nameless constant from the address of the one before. */
static bool is_excepted(const char *name, enum column column)
{
    return host_isa() == ISA_A64 && column == OPTIMIZED && !strcmp(name, "global_constant_read");
}

static void expect_column(const char *way, const char *program, enum column column)
{
    for (const struct case_result *at = run_cases(way, program); at->name; at++) {
        const char *cell = promised(at->name, column);
        cr_assert_not_null(cell, "%s has no row", at->name);
        if (strcmp(cell, "yes") == 0 && !is_excepted(at->name, column))
            expect_finding(at, kind_of(at->name));
        else if (strcmp(cell, "no") == 0)
            cr_expect_str_empty(kind_in(at->report), "%s: %s", at->name, at->report);
    }
}

Test(overflows, with_dwarf)
{
    expect_column(BOUNDS("soft"), "overflows", DWARF);
    expect_column(ALL_CHECKS, "overflows-optimized", OPTIMIZED);
}

Test(overflows, in_a_static_program_with_canaries)
{
    static const char *const cases[] = {"stack_indexed_write", "stack_long_over_read",
                                        "stack_memcpy", "global_loop", "member_on_stack"};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_finding(BOUNDS("soft-pt"), "overflows-static", cases[i], kind_of(cases[i]));
}

Test(overflows, with_symbols)
{
    expect_column(BOUNDS("soft"), stripped("overflows", "-g"), SYMBOLS);
}

Test(overflows, when_stripped)
{
    expect_column(BOUNDS("soft"), stripped("overflows", ""), STRIPPED);
}

Test(overflows, on_native_code)
{
    expect_column(BOUNDS("none"), "overflows", NATIVE);
}

Test(overflows, beside_asan)
{
    if (shell("test -x '" PROGRAMS "overflows-asan'").code)
        cr_skip_test("the compiler has no AddressSanitizer");
    unsigned found = 0, matched = 0;
    for (const struct case_result *at =
             run_cases("env ASAN_OPTIONS=symbolize=0:detect_leaks=0 ", "overflows-asan");
         at->name; at++) {
        bool finds = *kind_in(at->report);
        expect_cell(at->name, ASAN, finds);
        found += finds;
        matched += finds && strcmp(promised(at->name, OPTIMIZED), "yes") == 0;
    }
    cr_expect_geq(matched * 5, found * 4);
}

Test(overflows, the_rows_of_the_heap)
{
    static const char *const names[] = {"write_in_slack", "quiet_read_in_slack", "read_after_free",
                                        "double_free"};
    const struct {
        enum column column;
        const char *way, *program;
    } runs[] = {{STRIPPED, ALL_CHECKS, stripped("faults", "")},
                {DWARF, ALL_CHECKS, "faults"},
                {OPTIMIZED, ALL_CHECKS, "faults-fortified"},
                {NATIVE, NAMELESS UNDER("none"), "faults"}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        for (size_t j = 0; j < COUNT_OF(runs); j++)
            expect_cell(names[i], runs[j].column,
                        *kind_in(run_case(runs[j].way, runs[j].program, names[i]).err));
    require_program("valgrind");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        expect_cell(names[i], MEMCHECK, run_case(VALGRIND, "faults", names[i]).code == 99);
}

Test(overflows, beside_memcheck)
{
    require_program("valgrind");
    for (const struct case_result *at = run_cases(VALGRIND, "overflows"); at->name; at++)
        expect_cell(at->name, MEMCHECK, at->code == 99);
}

Test(overflows, correct_code_raises_no_alarm)
{
    static const char *const programs[] = {"frames", "frames-optimized", "frames-static",
                                           "neighbours"};
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        for (const struct case_result *at = run_cases(ALL_CHECKS, programs[i]); at->name; at++)
            expect_clean(at);
}

/* --heap refuses it, and its unwinder and string routines cannot be told from its own code. */
Test(overflows, nor_does_a_stripped_static_program)
{
    const char *way = ALL_CHECKS;
    for (const struct case_result *at = run_cases(way, stripped("frames-static", "")); at->name;
         at++)
        expect_clean(at);
    assert_finding(way, stripped("overflows-static", ""), "stack_long_over_read",
                   "stack-buffer-overflow");
}

Test(overflows, each_option_checks_its_own)
{
    assert_clean("'" HWCOV "' run --stack --source soft -- ", "overflows", "global_memset");
    assert_clean("'" HWCOV "' run --globals --source soft -- ", "overflows", "stack_loop");
    assert_clean("'" HWCOV "' run --stack --source soft -- ", "faults", "quiet_read_in_slack");
}

Test(overflows, a_report_names_the_variable_and_the_line)
{
    const char *report = assert_finding("'" HWCOV "' run --stack --source soft -- ", "overflows",
                                        "stack_loop_in_callee", "stack-buffer-overflow");
    assert_contains(report, "WRITE of size 1 at");
    assert_contains(report, "0 bytes to the right of variable 'first'");
    assert_contains(report, "overflows.c:");
}

Test(overflows, a_check_that_cannot_apply_says_what_it_needs)
{
    assert_contains(run_case(BOUNDS("soft"), stripped("overflows", ""), "").err,
                    "needs a build with symbols");
    assert_contains(run_case(BOUNDS("none"), "overflows", "").err, "need --source soft");
}

/* No native run of these crashes. */
Test(overflows, triage_gives_each_a_bucket)
{
    struct outcome triage = shell(
        "mkdir in && for each in stack_loop global_loop member_on_heap; do echo $each >in/$each; "
        "done && '" HWCOV
        "' triage --timeout 60000 --runs 1 --no-minimize -i in -o store -- '" PROGRAMS
        "overflows' - @@");
    assert_contains(triage.out, "stack-buffer-overflow in stack_loop");
    assert_contains(triage.out, "global-buffer-overflow in global_loop");
    assert_contains(triage.out, "intra-object-overflow in rename_account");
}

Test(overflows, a_snapshot_keeps_the_checks)
{
    struct outcome runs = shell("mkdir in && for each in 1 3 5; do echo nothing >in/$each; echo "
                                "stack_return_address_read >in/$((each + 1)); "
                                "done && " NAMELESS "'" HWCOV
                                "' cov --stack --source soft --reset snapshot -j 1 --timeout 60000 "
                                "-i in -o all.cov -- '" PROGRAMS "overflows' - @@");
    assert_contains(format("%s%s", runs.out, runs.err), "3 crash");
}

#if HAVE_I386_LIBC
Test(slow_overflows, in_32_bits)
{
    expect_column(BOUNDS("soft"), "overflows-32", DWARF);
    expect_column(BOUNDS("none"), "overflows-32", NATIVE);
    expect_column(BOUNDS("soft"), stripped("overflows-32", ""), STRIPPED);
    /* An optimized index into a global may have had a constant folded in. */
    for (const struct case_result *at = run_cases(ALL_CHECKS, "overflows-optimized-32"); at->name;
         at++)
        if (strcmp(promised(at->name, OPTIMIZED), "yes") == 0 && at->name[0] != 'g')
            expect_finding(at, kind_of(at->name));
}

Test(slow_overflows, correct_32_bit_code_raises_no_alarm)
{
    static const char *const programs[] = {"frames-32", "frames-optimized-32", "frames-static-32",
                                           "correct-32", "correct-static-32"};
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        for (const struct case_result *at = run_cases(ALL_CHECKS, programs[i]); at->name; at++)
            cr_expect_eq(at->code, 0, "%s of %s: %s", at->name, programs[i], at->report);
}
#endif
