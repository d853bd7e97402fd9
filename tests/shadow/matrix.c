/* Every fault of the matrix, named as AddressSanitizer names it. */
#include <string.h>
#include <unistd.h>

#include "config.h"
#include "tests/shadow/ways.h"

#define JUDGE "env ASAN_OPTIONS=symbolize=0:detect_leaks=0 "

static bool has_prefix(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

/* From `start` up to `end`, or "". */
static const char *excerpt(const char *report, const char *start, const char *end)
{
    const char *from = strstr(report, start), *to = from ? strstr(from, end) : NULL;
    return to ? format("%.*s", (int)(to - from), from) : "";
}

/* In the words of AddressSanitizer before GCC 13 and LLVM 16. */
static const char *place_in(const char *report)
{
    static const char *const sides[][2] = {{" after ", " to the right of "},
                                           {" before ", " to the left of "}};
    const char *place = excerpt(report, "is located", " region");
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        const char *side = strstr(place, sides[i][0]);
        if (side)
            return format("%.*s%s%s", (int)(side - place), place, sides[i][1],
                          side + strlen(sides[i][0]));
    }
    return place;
}

static void compare_details(const char *name, const char *ours, const char *judged)
{
    cr_expect_eq(!strstr(ours, "\nWRITE of size"), !strstr(judged, "\nWRITE of size"), "%s: %s",
                 name, ours);
    /* ASan gives the start of a straddling access. A search may run on to the guard, and so may
     * the snprintf() of a static program. */
    static const char *const placed_otherwise[] = {"straddling", "struct", "strchr",  "strrchr",
                                                   "strstr",     "strtok", "snprintf"};
    const char *place = place_in(judged);
    for (size_t i = 0; i < COUNT_OF(placed_otherwise); i++)
        if (strstr(name, placed_otherwise[i]))
            place = strrchr(place, ' ');
    cr_expect(strstr(ours, place), "%s should have '%s': %s", name, place, ours);
}

static void run_matrix(const char *way, const char *program, const char *judge, bool every_read)
{
    if (access(format(PROGRAMS "%s", judge), X_OK) != 0)
        cr_skip_test("the compiler has no AddressSanitizer");
    const struct case_result *judged = run_cases(JUDGE, judge);
    for (const struct case_result *ours = run_cases(way, program); ours->name; ours++, judged++) {
        cr_assert_str_eq(ours->name, judged->name);
        if (has_prefix(ours->name, "ok_")) {
            expect_clean(ours);
        } else if (has_prefix(ours->name, "beyond_asan_")) {
            expect_finding(ours, "heap-buffer-overflow");
        } else if (every_read || !has_prefix(ours->name, "quiet_")) {
            cr_assert_str_not_empty(kind_in(judged->report), "ASan missed %s", ours->name);
            expect_finding(ours, kind_in(judged->report));
            compare_details(ours->name, ours->report, judged->report);
        }
    }
}

Test(matrix, with_inline_checks)
{
    run_matrix(NAMELESS UNDER("soft"), "faults", "faults-asan", true);
    run_matrix(NAMELESS UNDER("soft"), "operators", "operators-asan", true);
}

Test(matrix, of_special_instructions)
{
    if (access(PROGRAMS "instructions", X_OK) != 0)
        cr_skip_test("this host has no translator");
    for (const struct case_result *each = run_cases(NAMELESS UNDER("soft"), "instructions");
         each->name; each++) {
        if (has_prefix(each->name, "ok_"))
            expect_clean(each);
        else
            expect_finding(each, "heap-buffer-overflow");
    }
}

Test(matrix, with_guards)
{
    run_matrix(NAMELESS UNDER("none"), "faults", "faults-asan", false);
    run_matrix(PRELOADED("symbolize=0"), "operators", "operators-asan", false);
}

Test(matrix, in_a_static_program)
{
    run_matrix(NAMELESS UNDER("soft"), "faults-static", "faults-asan", true);
    run_matrix(NAMELESS UNDER("none"), "faults-static", "faults-asan", false);
}

Test(matrix, with_musl)
{
    require_musl();
    run_matrix(NAMELESS UNDER("soft"), "faults-musl-static", "faults-asan", true);
    run_matrix(NAMELESS UNDER("none"), "faults-musl", "faults-asan", false);
    assert_finding(PRELOADED(""), "faults-musl", "read_after_free", "heap-use-after-free");
}

Test(matrix, fortified_and_on_an_older_kernel)
{
    run_matrix(PRELOADED("symbolize=0,guards=mprotect"), "faults-fortified", "faults-asan", false);
}

/* AddressSanitizer's own prefix has changed from release to release; tools know this one. */
Test(matrix, checked_functions_are_named_as_interceptors)
{
    size_t seen = 0;
    for (const struct case_result *each = run_cases(PRELOADED(""), "faults"); each->name; each++) {
        if (!strstr(excerpt(each->report, "#0 ", "\n"), "libhwcov-heap.so") ||
            strstr(each->report, "found later"))
            continue;
        seen++;
        cr_expect(strstr(excerpt(each->report, "#0 ", "\n"), " in __interceptor_"), "%s: %s",
                  each->name, each->report);
    }
    cr_assert_gt(seen, 20);
}

Test(matrix, far_accesses_are_blamed_on_their_own_block)
{
    const char *way = PRELOADED("symbolize=0");
    assert_contains(run_case(way, "faults", "beyond_asan_read").err,
                    "32000 bytes to the right of 100-byte region");
    assert_contains(run_case(way, "faults", "beyond_asan_read_before").err,
                    "12000 bytes to the left of 100-byte region");
}

Test(matrix, exact_placement_stops_a_read_in_the_slack)
{
    assert_finding(PRELOADED("symbolize=0,exact=1"), "faults", "quiet_read_in_slack",
                   "heap-buffer-overflow");
}

#if HAVE_I386_LIBC
/* The judge is the checker in 64 bits, which the tests above hold to AddressSanitizer. */
static void compare_widths(const char *way, const char *wide, const char *narrow)
{
    const struct case_result *judged = run_cases(way, wide);
    for (const struct case_result *ours = run_cases(way, narrow); ours->name; ours++, judged++) {
        /* Blocks lie closer there, and this read reaches another. */
        if (strcmp(ours->name, "beyond_asan_read") == 0)
            continue;
        if (has_prefix(ours->name, "ok_"))
            expect_clean(ours);
        else if (*kind_in(judged->report))
            expect_finding(ours, kind_in(judged->report));
    }
}

Test(slow_matrix, in_32_bits_with_inline_checks)
{
    compare_widths(NAMELESS UNDER("soft"), "faults", "faults-32");
    compare_widths(NAMELESS UNDER("soft"), "faults-static", "faults-static-32");
    compare_widths(NAMELESS UNDER("soft"), "operators", "operators-32");
}

Test(slow_matrix, in_32_bits_with_guards)
{
    compare_widths(NAMELESS UNDER("none"), "faults-fortified", "faults-fortified-32");
    assert_finding("env LD_PRELOAD='" BUILD_ROOT "/shadow/i386/libhwcov-heap.so' ", "faults-32",
                   "read_after_free", "heap-use-after-free");
}
#endif
