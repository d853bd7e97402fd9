/* A replay is the campaign's run, and only evidence makes a fix. */
#include "forkserver/input/history.h"
#include "tests/triage/support.h"

#define QUICK "--timeout 60000 --no-heap "
#define PICKY "'" PROGRAMS "picky'"
#define FIXED_PICKY "'" PROGRAMS "picky-fixed'"

static void expect_outcome(const char *arguments, const char *outcome, const char *reason)
{
    json_t *report =
        parse_json(hwcov(0, format("regress store --json - " QUICK "%s", arguments)).out);
    json_t *result = json_array_get(json_object_get(report, "results"), 0);
    cr_expect_str_eq(document_text(result, "outcome"), outcome, "%s: %s", arguments,
                     document_text(result, "reason"));
    assert_contains(document_text(result, "reason"), reason);
}

Test(replay, a_pass_without_evidence_is_no_fix)
{
    write_inputs("in", "x");
    triage(QUICK "-- " PICKY " @@");
    expect_outcome("--update -- " FIXED_PICKY " @@ missing", "unchecked", "never read");
    hwcov(1, "regress store --strict " QUICK "-- " FIXED_PICKY " @@ missing");
    setenv("PICKY_CALM", "", true);
    expect_outcome("--update", "unchecked", "the build that had the fault");
    shell("strip -o stripped " PICKY);
    expect_outcome("--update -- ./stripped @@", "unchecked", "the build that had the fault");
    unsetenv("PICKY_CALM");
    setenv("PICKY_BROKEN", "", true);
    expect_outcome("--update -- " FIXED_PICKY " @@", "unchecked", "whatever its input");
    assert_contains(shell("cat store/*/crash.json").out, "\"status\": \"open\"");
    unsetenv("PICKY_BROKEN");
    expect_outcome("-- " FIXED_PICKY " @@", "fixed", "");
}

Test(replay, triage_says_when_an_input_was_never_read)
{
    write_inputs("in", "x");
    struct outcome outcome = hwcov(0, "triage -i in -o store " QUICK "-- " PICKY " missing");
    assert_contains(outcome.err, "never read its input");
    assert_contains(outcome.out, "in/x: the program never read it");
}

Test(replay, a_bucket_keeps_its_extension)
{
    write_inputs("in", "extra.cfg extra.txt");
    json_t *bucket = bucket_for(triage(QUICK "-- " PICKY " @@"), "e");
    cr_expect_eq(size_of(bucket, "originals"), 1);
    cr_expect_str_eq(input_of(bucket), "e");
    expect_outcome("", "open", "");
    expect_outcome("-- " FIXED_PICKY " @@", "fixed", "");
}

Test(replay, a_store_keeps_its_input_path)
{
    write_inputs("in", "x");
    setenv("PICKY_PATH", "settings", true);
    bucket_for(triage(QUICK "--input-path settings -- " PICKY), "x");
    expect_outcome("-- " PICKY, "open", "");
}

Test(replay, an_exit_that_stands_for_a_crash_belongs_to_its_caller)
{
    write_inputs("in", "1 1. 2");
    setenv("AFL_CRASH_EXITCODE", "23", true);
    json_t *buckets = triage(QUICK "-- " PICKY " @@");
    assert_contains(document_text(bucket_for(buckets, "1"), "summary"), "exit-code in quit_early");
    assert_contains(document_text(bucket_for(buckets, "2"), "summary"), "exit-code in quit_late");
    unsetenv("AFL_CRASH_EXITCODE");
    expect_outcome("-- " PICKY " @@", "open", "");
}

Test(replay, a_crash_gets_the_earlier_runs_that_it_needs)
{
    shell("mkdir -p in/main/queue in/main/crashes && cd in/main && touch fuzzer_stats && "
          "printf fire >crashes/id:000000 && mkdir -p " HISTORY_FOLDER "/sig06-Ab12Cd && "
          "cd " HISTORY_FOLDER
          "/sig06-Ab12Cd && for n in $(seq 10 29); do printf $((n+30)) >0$n; done && "
          "printf arm >013 && printf fire >030-crash");
    struct outcome outcome =
        hwcov(0, "triage -i in -o store " QUICK "--persistent handle -- " PICKY " @@");
    assert_contains(outcome.err, "only after earlier runs: 1");
    assert_contains(outcome.out, "Needs 1 earlier run");
    cr_expect_str_eq(shell("rm -r in; cat store/*/history/* store/*/input").out, "armf");
    expect_outcome("", "open", "");
    expect_outcome("--persistent handle -- " FIXED_PICKY " @@", "fixed", "");
}

Test(replay, a_crash_that_spoils_the_next_run_gets_a_bucket)
{
    write_inputs("in", "l");
    setenv("PICKY_LOCK", scratch("lock"), true);
    bucket_for(triage(QUICK "-- " PICKY " @@"), "l");
    expect_outcome("", "open", "");
}

Test(replay, a_crash_that_passes_natively_is_marked)
{
    write_inputs("in", "d 1");
    json_t *buckets = triage(QUICK "--date 1000000000 --crash-exit-code 23 -- " PICKY " @@");
    cr_expect_str_eq(document_text(bucket_for(buckets, "d"), "native"), "passes");
    cr_expect_str_eq(document_text(bucket_for(buckets, "1"), "native"), "fails");
    const char *told = strstr(hwcov(0, "triage -o store").out, "Fails only under hwcov");
    cr_assert(told && !strstr(told + 1, "Fails only under hwcov"));
}

Test(replay, a_bucket_keeps_its_date)
{
    write_inputs("in", "d");
    triage(QUICK "--date 1000000000 -- " PICKY " @@");
    triage(QUICK "--date 1600000000 -- " PICKY " @@");
    expect_outcome("", "open", "");
    expect_outcome("--date 1600000000", "unchecked", "the build that had the fault");
}

Test(replay, a_target_and_a_bucket_without_a_date_have_that_of_the_first_release)
{
    write_inputs("in", "o");
    shell("echo '{\"version\": 1, \"command\": [\"%s\", \"@@\"]}' >hwcov-target.json",
          PROGRAMS "picky");
    bucket_for(triage(QUICK), "o");
    shell("sed -i /clock_date/d store/*/crash.json");
    expect_outcome("", "open", "");
}

Test(replay, a_bare_campaign_gives_its_date)
{
    shell("mkdir -p in/main/queue in/main/crashes && cd in/main && touch fuzzer_stats fuzzer_setup"
          " && printf d >crashes/id:000000 && "
          "echo '{\"version\": 1, \"date\": 1000000000}' >hwcov-status.json");
    bucket_for(triage(QUICK "-- " PICKY " @@"), "d");
}
