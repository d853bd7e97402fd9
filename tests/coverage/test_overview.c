/* What a summary leads with, and what it says of functions. */
#include <stdlib.h>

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
    cr_assert_str_eq(must(COV " -o out -- ./zapp > table && sed '/^$/q' table | sed 's/.*  //'"),
                     "module\nzapp\nlibused.so\ntotal, with the unused modules\n\n");
    must("! head -1 table | grep lines && ! grep '^libidle' table && "
         "grep -q '^Unused.*: libidle.so.$' table && grep -q '^Unused.*: libidle' out/summary.md");
    json_t *report = read_report("out");
    assert_number(report_function(report, "tidy"), "calls", 2);
    cr_assert_str_eq(text_at(report, "modules/0/role"), "program");
    cr_assert_str_eq(text_at(report, "modules/2/role"), "unused");
}
