/* The library alone: its reports, its limits and its settings. */
#include <string.h>

#include "tests/shadow/ways.h"

static void assert_in_order(const char *text, const char *const *parts)
{
    for (const char *at = text; *parts; parts++) {
        at = strstr(at, *parts);
        cr_assert_not_null(at, "no '%s' in its place in: %s", *parts, text);
    }
}

Test(report, has_three_symbolized_stacks_without_frame_pointers)
{
    assert_in_order(assert_finding(PRELOADED(""), "limits", "two_makers", "heap-use-after-free"),
                    (const char *[]){"==ERROR: AddressSanitizer: heap-use-after-free on address 0x",
                                     "\nREAD of size 4 at 0x",
                                     " thread T0\n    #0 0x",
                                     " in inlined_reader ",
                                     "limits.c:",
                                     "#1 0x",
                                     " in two_makers ",
                                     " in main ",
                                     "is located 4 bytes inside of 24-byte region [0x",
                                     "\nfreed by thread T0 here:\n",
                                     " in __interceptor_free ",
                                     " in release ",
                                     " in two_makers ",
                                     "\npreviously allocated by thread T0 here:\n",
                                     " in __interceptor_malloc ",
                                     " in make ",
                                     " in second_maker ",
                                     " in two_makers ",
                                     "==Register values:\n",
                                     "\nSUMMARY: AddressSanitizer: heap-use-after-free ",
                                     " in inlined_reader\n",
                                     "==ABORTING\n",
                                     NULL});
}

Test(report, offsets_are_what_addr2line_takes)
{
    require_program("addr2line");
    struct outcome outcome = shell(
        PRELOADED("stacks=sites,symbolize=0") "'" PROGRAMS "limits' two_makers 2>&1 | "
                                              "sed -n '/freed by/,$s/^ *#.*+\\(0x.*\\))$/\\1/p' | "
                                              "addr2line -fe '" PROGRAMS "limits' | "
                                              "grep -v :");
    cr_assert_str_eq(outcome.out, "release\nmake\n");
}

Test(report, names_threads_and_cxx_functions)
{
    assert_contains(run_case(PRELOADED("symbolize=0"), "faults", "write_in_thread").err,
                    "allocated by thread T1 here");
    const char *report = run_case(PRELOADED(""), "operators", "free_of_new").err;
    assert_contains(report, "(operator new vs free)");
    assert_contains(report, " in operator new(unsigned long) ");
}

Test(report, leaves_no_core_and_can_go_to_a_file)
{
    struct outcome outcome = shell("ulimit -c unlimited; " PRELOADED(
        "'symbolize=0, log = my log '") "'" PROGRAMS
                                        "faults' double_free; ls; stat -c %%a 'my log'");
    cr_assert_null(strstr(outcome.err, "core dumped"));
    cr_assert_null(strstr(outcome.out, "core"));
    assert_contains(outcome.out, "600\n");
    cr_assert_str_eq(kind_in(read_file(scratch("my log"), NULL)), "double-free");
}

Test(report, other_crashes_stay_as_they_are)
{
    struct outcome outcome = run_case(PRELOADED(""), "limits", "null_pointer");
    cr_assert_eq(outcome.code, 139);
    cr_assert_null(strstr(outcome.err, "AddressSanitizer"));
}

Test(leaks, are_reported_on_request)
{
    assert_clean(PRELOADED(""), "limits", "leak");
    assert_clean(PRELOADED("leaks=1"), "limits", "no_leak");
    assert_in_order(assert_finding(PRELOADED("leaks=1"), "limits", "leak", "47"),
                    (const char *[]){"ERROR: LeakSanitizer: detected memory leaks",
                                     "Direct leak of 40 byte(s) in 1 object(s)", " in lose_list ",
                                     "Indirect leak of 7 byte(s) in 1 object(s)",
                                     "47 byte(s) leaked in 2 allocation(s).", NULL});
}

static void assert_degrades(const char *way, const char *name, const char *note)
{
    struct outcome outcome = run_case(way, "limits", name);
    cr_assert_eq(outcome.code, 0, "%s: %s", way, outcome.err);
    assert_contains(outcome.err, note);
}

Test(limits, live_blocks_past_the_limit_get_weaker_checks)
{
    assert_degrades(PRELOADED("live=1000"), "many_live", "weaker checks");
    assert_degrades(PRELOADED("live=64"), "churn", "weaker checks");
    const char *way = PRELOADED("live=64,symbolize=0");
    assert_finding(way, "limits", "packed_write_past_end", "heap-buffer-overflow");
    assert_finding(way, "limits", "packed_strlen_past_end", "heap-buffer-overflow");
    assert_finding(way, "limits", "packed_write_after_free", "heap-use-after-free");
    assert_finding(way, "limits", "packed_double_free", "double-free");
}

Test(limits, a_busy_call_stack_leaves_pages_to_the_others)
{
    const char *way = PRELOADED("live=64,budget=400,symbolize=0");
    assert_finding(way, "limits", "rare_block_among_live_ones", "heap-use-after-free");
    assert_finding(way, "limits", "rare_block_after_freed_ones", "heap-use-after-free");
    assert_finding(way, "limits", "recurring_read_after_free", "heap-use-after-free");
}

Test(limits, the_mapping_limit_fails_no_allocation)
{
    if (atol(shell("cat /proc/sys/vm/max_map_count").out) > 80000)
        cr_skip_test("vm.max_map_count is out of this test's reach");
    assert_degrades(PRELOADED("guards=mprotect"), "many_live", "weaker checks");
}

Test(limits, addresses_are_used_again_past_the_budget)
{
    assert_degrades(PRELOADED("budget=400"), "churn", "used again");
    assert_degrades(PRELOADED("budget=400,guards=mprotect"), "churn", "used again");
    assert_degrades(PRELOADED("budget=400,guards=inline"), "churn", "used again");
    assert_degrades(PRELOADED("budget=64"), "many_live", "unchecked");
}

Test(limits, a_small_address_space_is_still_checked)
{
    assert_finding("prlimit --as=200000000 " PRELOADED("symbolize=0"), "faults", "read_after_free",
                   "heap-use-after-free");
}

Test(library, works_on_either_side_of_another_preloaded_one)
{
    static const char *const ways[] = {
        "env HWCOV_HEAP=symbolize=0 LD_PRELOAD='" PROGRAMS "libwrapper.so:" LIBRARY "' ",
        "env HWCOV_HEAP=symbolize=0 LD_PRELOAD='" LIBRARY ":" PROGRAMS "libwrapper.so' ",
    };
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        assert_finding(ways[i], "faults", "write_past_strdup", "heap-buffer-overflow");
        assert_clean(ways[i], "operators", "ok_every_operator");
    }
}

Test(library, takes_no_stub_for_an_allocator)
{
    assert_finding(PRELOADED("symbolize=0"), "fixed-operators", "free_of_new",
                   "alloc-dealloc-mismatch");
}

Test(library, says_when_the_program_has_its_own_allocator)
{
    struct outcome outcome = run_case(PRELOADED(""), "own-allocator", "text");
    cr_assert_eq(outcome.code, 0);
    assert_contains(outcome.err, "cannot check");
}

Test(library, refuses_bad_settings)
{
    static const char *const bad[] = {"leak=1", "leaks", "leaks=yes", "budget=1", "live=99x"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        struct outcome outcome = run_case(format(PRELOADED("%s"), bad[i]), "limits", "no_leak");
        cr_assert_eq(outcome.code, 125);
        assert_contains(outcome.err, bad[i]);
    }
    assert_clean(PRELOADED("' budget = 0X1aB,,mismatch=0\r\n'"), "operators", "free_of_new");
}
