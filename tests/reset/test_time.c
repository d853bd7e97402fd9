/* Time and chance. The program checks itself, and a native run shows that its checks are fair. */
#include <time.h>

#include "tests/reset/bed.h"

#define MOMENTS RESET_PROGRAMS "moments"
#define CHECKS "smrikpfccxt"

enum {
    PAST = 1000000000,
    FUTURE = 2100000000
};

static void pass_checks(struct target target, const char *letters)
{
    static struct bed bed;
    target.argv = ARGV(MOMENTS);
    bed_init(&bed, target);
    for (const char *letter = letters; *letter; letter++) {
        bed_run_bytes(&bed, letter, 1);
        cr_expect_eq(bed.result.status, 0, "check '%c': status %#x", *letter, bed.result.status);
    }
    bed_finish(&bed);
}

Test(time, the_checks_pass_natively)
{
    for (const char *letter = CHECKS; *letter; letter++) {
        struct outcome outcome = shell("printf %c >in; " MOMENTS " <in", *letter);
        cr_expect_eq(outcome.code, 0, "%s", outcome.err);
    }
}

Test(time, holds_in_translated_code)
{
    pass_checks(
        (struct target){.source = SOURCE_SOFT, .reset = RESET_SNAPSHOT, .start = START_KIND_AUTO},
        CHECKS);
}

Test(time, holds_in_native_code_at_a_past_date)
{
    pass_checks((struct target){.source = SOURCE_NONE, .date = PAST}, CHECKS);
}

Test(time, holds_from_a_late_start_at_a_future_date)
{
    pass_checks((struct target){.source = SOURCE_SOFT, .entry = "check", .date = FUTURE}, CHECKS);
}

Test(time, holds_with_the_real_clock)
{
    pass_checks((struct target){.source = SOURCE_SOFT, .clock = CLOCK_KIND_REAL}, CHECKS);
}

Test(time, earlier_runs_do_not_count_against_a_cpu_limit)
{
    pass_checks((struct target){.source = SOURCE_SOFT, .reset = RESET_SNAPSHOT}, "cccccccx");
}

Test(time, a_constructor_can_wait_for_a_date)
{
    setenv("DAWN_WAITS", "", true);
    pass_checks((struct target){.source = SOURCE_NONE, .date = FUTURE}, "v");
}

Test(time, a_random_name_is_free_in_every_run)
{
    struct target target = {
        .source = SOURCE_SOFT, .directory = scratch(""), .start = START_KIND_AUTO};
    pass_checks(target, "nnn");
    target.files = FILES_REAL;
    pass_checks(target, "nnn");
}

Test(time, a_persistent_loop_never_goes_back)
{
    pass_checks((struct target){.source = SOURCE_SOFT, .persistent = "check"}, "lllsll");
}

/* A run that a busy machine has held up sees the real pace, so the commonest output counts. */
static const char *usual_output(struct target target, const char *input)
{
    static struct bed bed;
    target.argv = ARGV(MOMENTS);
    target.date = PAST;
    const char *last = "";
    for (int starts = 0; starts < 10; starts++) {
        bed_init(&bed, target);
        const char *first = format("%s", bed_run(&bed, input));
        bool is_steady = strcmp(first, bed_run(&bed, input)) == 0;
        bed_finish(&bed);
        if (is_steady && strcmp(first, last) == 0)
            return last;
        last = is_steady ? first : last;
    }
    cr_assert_fail("runs differ; the last gave %s", bed.text);
    return NULL;
}

Test(time, runs_are_alike_however_they_start)
{
    const char *expected = usual_output((struct target){.source = SOURCE_NONE}, "v");
    assert_contains(expected, format("%d", PAST));
    struct target late = {.source = SOURCE_SOFT, .entry = "check", .reset = RESET_FORK};
    cr_assert_str_eq(usual_output((struct target){.source = SOURCE_SOFT}, "v"), expected);
    cr_assert_str_eq(usual_output(late, "v"), expected);
    struct target automatic = {.source = SOURCE_SOFT, .start = START_KIND_AUTO};
    cr_assert_str_eq(usual_output(automatic, "v"), expected);
}

Test(time, children_get_the_same_random_bytes_in_every_run)
{
    const char *expected = usual_output((struct target){.source = SOURCE_NONE}, "t");
    cr_assert_str_eq(usual_output((struct target){.source = SOURCE_SOFT}, "t"), expected);
}

Test(time, a_new_certificate_is_valid)
{
    require_program("openssl");
    struct outcome outcome =
        shell("openssl req -x509 -newkey ed25519 -nodes -subj /CN=a -days 1 -keyout key -out cert"
              " && " HWCOV " run --source none --clock fixed -- openssl verify -CAfile cert cert");
    cr_assert_eq(outcome.code, 0, "%s", outcome.err);
}
