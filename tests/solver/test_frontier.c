/* What the solver adds to the frontier of `hwcov cov`. */
#include "tests/triage/support.h"

#define GATES BUILD_ROOT "/tests/solver/gates"

static json_t *frontier_of(const char *folder)
{
    return json_object_get(parse_json(hwcov(0, format("frontier --json --top 100 %s", folder)).out),
                           "frontier");
}

static void profile_gates(void)
{
    write_inputs("seeds", "0123456789abcdefgh");
    hwcov(0, "cov -i seeds -o report --timeout 60000 -- '" GATES "' @@");
}

/* The one entry whose nearest risky site is in that function, or NULL. */
static json_t *entry_before(const json_t *list, const char *function)
{
    json_t *found = NULL, *entry;
    size_t index;
    json_array_foreach (list, index, entry) {
        const char *name = NULL;
        json_unpack(entry, "{s{s[{s{ss}}]}}", "behind", "nearest", "place", "function", &name);
        if (name && strcmp(name, function) == 0) {
            cr_assert_null(found, "two entries lead to %s", function);
            found = entry;
        }
    }
    return found;
}

Test(frontier, an_entry_has_its_bytes_and_values)
{
    profile_gates();
    json_t *entry = entry_before(json_object_get(frontier_of("report"), "branches"), "by_magic");
    const char *solver, *seen, *wanted;
    int first, last;
    cr_assert_eq(json_unpack(entry, "{s{sssssss[[ii]!]}}", "verdict", "solver", &solver, "seen",
                             &seen, "wanted", &wanted, "bytes", &first, &last),
                 0);
    cr_expect_str_eq(solver, "solved");
    cr_expect_str_eq(seen, "0x37363534");
    cr_expect_str_eq(wanted, "0x46554747");
    cr_expect(first == 4 && last == 7);
    assert_contains(hwcov(0, "frontier report").out,
                    "bytes 4-7: seen 0x37363534, wanted 0x46554747");
}

Test(frontier, a_branch_on_an_option_is_a_setting_also_after_a_merge)
{
    profile_gates();
    hwcov(0, "merge -o merged report");
    json_t *frontier = frontier_of("merged");
    cr_expect_null(entry_before(json_object_get(frontier, "branches"), "by_option"));
    cr_expect_not_null(entry_before(json_object_get(frontier, "settings"), "by_option"));
}

Test(frontier, a_setting_names_its_option_or_variable)
{
    profile_gates();
    const char *text = hwcov(0, "frontier report").out;
    assert_contains(text, "option -v\n");
    assert_contains(text, "option --wide\n");
    assert_contains(text, "environment variable GATES_DEBUG\n");
}

Test(frontier, branches_to_the_same_code_are_one_and_stubs_are_none)
{
    profile_gates();
    json_t *entry = entry_before(json_object_get(frontier_of("report"), "branches"), "by_either");
    cr_expect_eq(json_integer_value(json_object_get(entry, "alike")), 1);
    cr_expect_null(strstr(hwcov(0, "frontier --top 100 report").out, "tm_clones"));
}

Test(frontier, a_damaged_file_of_verdicts_is_named)
{
    profile_gates();
    shell("sed -i s/solved/sold/ report/verdicts.hwcov");
    assert_contains(hwcov(1, "frontier report").err, "verdicts.hwcov");
}
