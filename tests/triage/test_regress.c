#include "tests/triage/support.h"

#define PATIENT "--timeout 60000 --runs 1 "

static json_t *regress(int code, const char *arguments)
{
    return parse_json(hwcov(code, format("regress store --json - --runs 1 %s", arguments)).out);
}

static json_t *result_for(const json_t *report, const char *input)
{
    return bucket_for(json_object_get(report, "results"), input);
}

static const char *outcome_of(const json_t *report, const char *input)
{
    return document_text(result_for(report, input), "outcome");
}

Test(regress, open_fixed_and_regressed)
{
    require_program("xmllint");
    write_inputs("in", "!N !B !O");
    triage(PATIENT "-- " FAULTS);
    cr_expect_eq(document_number(json_object_get(regress(0, ""), "counts"), "open"), 3);
    regress(1, "--strict");

    json_t *report = regress(0, "-- " FIXED_FAULTS);
    cr_expect_str_eq(outcome_of(report, "!N"), "fixed");
    cr_expect_str_eq(outcome_of(report, "!O"), "fixed");
    cr_expect_str_eq(outcome_of(report, "!B"), "open");

    hwcov(0, "regress store --mark-fixed null --ticket 'BUG-1 <&>'");
    report = regress(1, "--junit junit.xml -- " FAULTS);
    cr_expect_str_eq(outcome_of(report, "!N"), "regressed");
    cr_expect_str_eq(outcome_of(report, "!O"), "open");
    cr_expect_str_eq(document_text(result_for(report, "!N"), "ticket"), "BUG-1 <&>");
    const char *counts =
        shell("xmllint --xpath 'concat(count(//testcase), count(//failure), count(//skipped), "
              "//testsuite/@failures)' junit.xml")
            .out;
    assert_contains(counts, "3121");
}

Test(regress, an_input_that_runs_on_into_another_fault_has_not_regressed)
{
    write_inputs("in", "!n !D");
    const char *name = document_text(
        bucket_for(triage(PATIENT "--no-minimize -- " FAULTS " counter"), "!D"), "bucket");
    hwcov(0, "regress store --mark-fixed null");
    json_t *result = result_for(regress(0, "-- " FIXED_FAULTS " counter"), "!n");
    cr_expect_str_eq(document_text(result, "outcome"), "different");
    cr_expect_str_eq(document_text(result, "same_as"), name);
    shell("rm -r store/%s", name);
    regress(1, "-- " FIXED_FAULTS " counter");
}

Test(regress, no_heap_checker_is_no_proof_of_a_fix)
{
    write_inputs("in", "!O");
    triage(PATIENT "-- " FAULTS);
    cr_expect_str_eq(outcome_of(regress(0, "--update -- '" PROGRAMS "faults-static' @@"), "!O"),
                     "unchecked");
    assert_contains(shell("cat store/*/crash.json").out, "\"status\": \"open\"");
}

Test(regress, a_wrong_name_marks_nothing)
{
    shell("cp -r '" SAMPLES "/store' .");
    assert_contains(hwcov(2, "regress store --mark-fixed arithmetic --mark-fixed nothing").err,
                    "0 buckets match");
    cr_expect_eq(shell("diff -r store '" SAMPLES "/store'").code, 0);
    hwcov(2, "regress store --ticket BUG-1");
}

Test(regress, a_program_that_never_sees_its_input_fixes_nothing)
{
    shell("cp -r '" SAMPLES "/store' . && cp '" SAMPLES "/hwcov-target.json' store");
    assert_contains(hwcov(0, "regress store " PATIENT "--no-heap -- true").out,
                    "never read its input");
}
