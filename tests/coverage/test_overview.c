/* What a summary leads with, and what it says of functions. */
#include <stdlib.h>

#include "coverage/analysis/references.h"
#include "tests/coverage/fixture.h"

static unsigned long address_of(const char *name)
{
    return strtoul(must("grep -F ' %s' symbols | grep ' %s$'", name, name), NULL, 16);
}

static json_t *stripped_function(json_t *report, const char *name)
{
    return report_function(report, format("sub_%lx", address_of(name)));
}

static void report_with_and_without_symbols(void)
{
    build_app("sections.cpp", "-O2");
    make_inputs("in", "a c");
    must("nm app > symbols && " COV " --module app -i in -o whole -- ./app > whole.txt && "
         "strip app && " HWCOV " merge -o stripped whole > stripped.txt");
}

Test(overview, gives_cold_parts_to_their_functions)
{
    report_with_and_without_symbols();
    json_t *whole = read_report("whole"), *stripped = read_report("stripped");
    static const char *const names[] = {"comes_back", "gives_up"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *cold = format("0x%lx", address_of(format("%s.cold", names[i])));
        cr_assert_str_eq(text_at(report_function(whole, names[i]), "cold/offset"), cold);
        cr_assert_str_eq(text_at(stripped_function(stripped, names[i]), "cold/offset"), cold);
    }
    json_t *function = stripped_function(stripped, "comes_back");
    assert_number(function, "calls", 2);
    assert_number(function, "blocks/covered", number_at(function, "blocks/total"));
    assert_number(stripped_function(stripped, "only_jumped_to"), "calls", 2);
    cr_assert(json_equal(json_at(whole, "totals"), json_at(stripped, "totals")));
    must("! grep -F .cold whole/report.json");
}

Test(overview, names_the_parts_that_never_ran_and_hints_at_stripped_functions)
{
    report_with_and_without_symbols();
    cr_assert_str_eq(
        must("sed -n '/never ran:$/,/^$/p' whole.txt | sed -n 3,4p | cut -c 15- | tr -s ' '"),
        " 2 of 2 Decoder\n 2 of 2 unpack\n");
    assert_contains(read_file(scratch("stripped.txt"), NULL),
                    format("2 of 2  sub_%lx  \"The archive is damaged\"", address_of("unpack")));
    json_t *stripped = read_report("stripped");
    cr_assert_str_eq(text_at(stripped_function(stripped, "other"), "hint"), "calls sysconf");
    cr_assert_null(json_object_get(report_function(read_report("whole"), "other"), "hint"));
}

Test(overview, leads_with_the_program_and_the_libraries_that_it_used)
{
    build_with_libraries();
    cr_assert_str_eq(
        must(COV " -o out -- ./zapp > table 2> log && sed '/^$/q' table | sed 's/.*  //'"),
        "module\nzapp\nlibused.so\ntotal, with the unused modules\n\n");
    must("! grep warning log && ! head -1 table | grep lines && ! grep '^libidle' table && "
         "grep -q '^Unused.*: libidle.so.$' table && grep -q '^Unused.*: libidle' out/summary.md");
    json_t *report = read_report("out");
    assert_number(report_function(report, "tidy"), "calls", 2);
    cr_assert_str_eq(text_at(report, "modules/0/role"), "program");
    cr_assert_str_eq(text_at(report, "modules/2/role"), "unused");
}

Test(overview, cuts_hints_to_the_width_of_a_terminal)
{
    report_with_and_without_symbols();
    assert_contains(
        must("script -qec \"stty cols 58 && \"" HWCOV "\" merge -o narrow whole\" typescript"),
        "  \"The archive ...\r\n");
}

Test(overview, reads_hints_and_switches_in_aarch64_code)
{
    require_program("aarch64-linux-gnu-gcc");
    must("aarch64-linux-gnu-gcc -O2 -w --param case-values-threshold=4 '" PROGRAMS
         "choices.c' -o app && "
         "nm app > symbols && aarch64-linux-gnu-strip app");
    struct profile profile = {0};
    struct analysis analysis;
    analyze_unrun_app(&profile, &analysis);
    const struct module_analysis *module = analysis.modules.items;
    char hint[HINT_SIZE];
    reference_hint(module, analysis_function_at(module, address_of("table")), hint);
    cr_assert_str_eq(hint, "\"first\"; calls getppid, getuid");
    cr_assert_eq(module->switches.count, 1);
    unsigned letters = 0;
    vec_each (each, &module->cases)
        letters |= each->value >= 'a' && each->value <= 'g' ? 1U << (each->value - 'a') : ~0U;
    cr_assert_eq(letters, 0x7f);
    analysis_finish(&analysis);
    profile_finish(&profile);
}
