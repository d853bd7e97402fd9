/* --heap on the command line. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "tests/shadow/ways.h"

Test(option, run_gives_full_stacks_with_names)
{
    const char *report =
        assert_finding(UNDER("soft"), "limits", "two_makers", "heap-use-after-free");
    assert_contains(report, "READ of size 4 at");
    assert_contains(report, " in inlined_reader ");
    assert_contains(report, " in second_maker ");
}

Test(option, a_static_program_has_them_too)
{
    const char *report =
        assert_finding(UNDER("none"), "limits-static", "two_makers", "heap-use-after-free");
    static const char *const parts[] = {"READ of size 4 at", " in inlined_reader ",
                                        "limits.c:", " in __interceptor_free ",
                                        " in second_maker "};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        assert_contains(report, parts[i]);
}

Test(option, packed_blocks_are_exact_with_inline_checks)
{
    const char *way = "env HWCOV_HEAP=live=64,symbolize=0 " UNDER("soft");
    assert_finding(way, "limits", "packed_read_after_free", "heap-use-after-free");
    assert_finding(way, "limits", "packed_read_past_end", "heap-buffer-overflow");
    cr_assert_eq(run_case(way, "limits", "churn").code, 0);
}

Test(option, an_oversized_request_is_a_finding_if_its_failure_is_ignored)
{
    const char *way = NAMELESS UNDER("soft");
    assert_clean(way, "limits", "oversized_and_tested");
    assert_finding(way, "limits", "oversized_and_used", "allocation-size-too-big");
    assert_finding(PRELOADED("symbolize=0"), "limits", "overflowing_count_and_used",
                   "calloc-overflow");
    assert_finding(PRELOADED("symbolize=0,oversized=all"), "limits", "oversized_and_tested",
                   "allocation-size-too-big");
    cr_assert_eq(run_case(PRELOADED("oversized=0"), "limits", "oversized_and_used").code,
                 128 + SIGSEGV);
}

Test(option, keeps_a_crash_that_no_instruction_raised)
{
    cr_assert_eq(
        shell(HWCOV " run --heap -- " BUILD_ROOT "/tests/programs/crash no-room-for-frame").code,
        128 + SIGSEGV);
}

Test(option, leaves_a_program_the_memory_that_it_limits_itself_to)
{
    struct outcome run =
        shell(HWCOV " run --heap -- " BUILD_ROOT "/tests/programs/limits addresses");
    cr_assert_eq(run.code, 0, "%s", run.err);
}

Test(option, leaks)
{
    const char *way = "'" HWCOV "' run --heap-leaks -- ";
    assert_contains(run_case(way, "limits", "leak").err, "Direct leak of 40 byte(s)");
    assert_clean(way, "limits", "no_leak");
    assert_contains(run_case(way, "limits-static", "leak").err, "Direct leak of 40 byte(s)");
    assert_clean(way, "limits-static", "no_leak");
}

Test(option, checks_the_programs_that_the_target_starts)
{
    assert_finding(UNDER("soft") "env ", "faults", "quiet_read_in_slack", "heap-buffer-overflow");
}

Test(option, stays_out_of_a_child_that_it_would_kill)
{
    if (access(PROGRAMS "faults-asan", X_OK) != 0)
        cr_skip_test("the compiler has no AddressSanitizer");
    struct outcome outcome =
        run_case(UNDER("none") "env ASAN_OPTIONS=detect_leaks=0 ", "faults-asan", "");
    cr_assert_eq(outcome.code, 0, "%s", outcome.err);
    assert_contains(outcome.err, "it is built with a sanitizer");
}

Test(option, refuses_what_it_cannot_check)
{
    static const char *const refusals[][2] = {
        {"own-allocator", "an allocator of its own"},
        {"own-allocator-hidden", "an allocator of its own"},
    };
    for (size_t i = 0; i < COUNT_OF(refusals); i++) {
        struct outcome outcome = run_case(UNDER("soft"), refusals[i][0], "");
        cr_assert_eq(outcome.code, 125);
        assert_contains(outcome.err, "--heap cannot check");
        assert_contains(outcome.err, refusals[i][1]);
    }
}

Test(option, warns_of_an_allocator_without_a_name)
{
    require_program("strip");
    assert_contains(
        shell("strip -o bare '" PROGRAMS "own-allocator-hidden' && " UNDER("soft") "./bare").err,
        "--heap cannot check");
}

Test(option, works_from_a_folder_with_a_space)
{
    struct outcome outcome =
        shell("mkdir -p 'a b/shadow' && cp '" HWCOV "' 'a b' && cp '" LIBRARY "' 'a b/shadow' && "
              "'a b/hwcov' run --heap --source none -- '" PROGRAMS "faults' double_free");
    cr_assert_str_eq(kind_in(outcome.err), "double-free");
}
