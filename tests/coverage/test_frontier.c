#include <math.h>

#include "coverage/frontier/reach.h"
#include "image/symbols.h"
#include "tests/coverage/fixture.h"

#define COMPILE \
    "gcc -w -fno-builtin -include stdio.h -include string.h -include unistd.h -xc - -o app"

static json_t *profile_guarded(void)
{
    make_inputs("in", "no Ga GX");
    must(COV " -i in -o out -- ./app");
    return json_at(parse_json(must(HWCOV " frontier --json out")), "frontier");
}

Test(frontier, puts_the_guard_of_risky_code_before_that_of_more_code)
{
    static const char *const builds[] = {"gcc -O0", "gcc -O2 -D_FORTIFY_SOURCE=2",
                                         "gcc -O1 -fno-plt", "clang -O1 -fno-pie -no-pie"};
    for (size_t i = 0; i < COUNT_OF(builds); i++) {
        must("%s -g -w -fno-builtin '" PROGRAMS "guarded.c' -o app", builds[i]);
        json_t *branches = json_at(profile_guarded(), "branches"), *first = json_at(branches, "0");
        assert_number(first, "place/line", line_of("guarded.c", "the guard"));
        assert_contains(text_at(first, "guard/compare"), "0x5a");
        assert_contains(text_at(first, "input"), "/in/GX");
        assert_number(first, "behind/functions", 2);
        for (enum risk_kind kind = 0; kind < RISK_KIND_COUNT; kind++)
            assert_number(first, format("behind/risks/%s", risk_names[kind]), 1);
        assert_number(branches, "1/behind/risky_sites", 0);
        cr_assert_gt(number_at(branches, "1/behind/blocks"), number_at(first, "behind/blocks"));
    }
}

Test(frontier, puts_the_c_library_of_a_static_program_last)
{
    build_app("guarded.c", "-O1 -g -w -fno-builtin -static-pie");
    json_t *first = json_at(profile_guarded(), "branches/0");
    assert_number(first, "place/line", line_of("guarded.c", "the guard"));
    assert_number(first, "behind/risky_sites", RISK_KIND_COUNT);
}

Test(frontier, lists_a_switch_with_cases_that_never_ran)
{
    must("echo 'int main(int n, char **v) { switch (n) { case 1: return 0; case 2: puts(*v); break;"
         "case 3: return 9 / **v; case 4: return getpid(); case 5: strcpy(*v, v[1]); case 6: n++; "
         "}}' | " COMPILE);
    json_t *first = json_at(profile_guarded(), "settings/0");
    cr_assert_str_eq(text_at(first, "went"), "indirect");
    assert_number(first, "count", 3);
    assert_number(first, "behind/risky_sites", 2);
    assert_contains(text_at(first, "input"), "/in/GX");
}

Test(frontier, names_a_callee_only_if_the_guard_tests_its_result)
{
    must("echo 'int main(int count, char **words) { if (!strcmp(*words, \"x\")) puts(*words);"
         " getpid(); if (count == 77) puts(*words); }' | " COMPILE);
    must(COV " -o out -- ./app");
    const char *text = must(HWCOV " frontier --top 99 out");
    assert_contains(text, ", after strcmp\n");
    cr_assert_null(strstr(text, "getpid"));
}

Test(frontier, reaches_into_a_library_from_a_stripped_program)
{
    build_app("guarded.c", "-O0 -fPIC -shared -Dmain=unused");
    must(
        "mv app libguarded.so && echo 'void risky(char *); int main(int count, char **words)"
        "{ if (count == 77) risky(*words); }' | gcc -s -xc - -L. -lguarded -Wl,-rpath,$PWD -o app");
    json_t *first = json_at(profile_guarded(), "settings/0");
    cr_assert_str_eq(text_at(first, "place/module"), "app");
    assert_number(first, "behind/risky_sites", RISK_KIND_COUNT);
    cr_assert_str_eq(text_at(first, "behind/nearest/0/place/function"), "risky");
}

Test(frontier, scores_seeds_and_tires_of_those_that_it_hands_out)
{
    build_app("guarded.c", "-O0");
    json_t *seeds = json_at(profile_guarded(), "seeds");
    double fresh = (double)RISK_KIND_COUNT / number_at(seeds, "0/branches");
    assert_contains(text_at(seeds, "0/input"), "/in/GX");
    cr_assert_float_eq(json_real_value(json_at(seeds, "0/score")), fresh, 1e-4);
    cr_assert_eq(json_real_value(json_at(seeds, "1/score")), 0);
    for (int round = 0; round < 2; round++)
        must(HWCOV " frontier --seeds 1 -o best out");
    cr_assert_str_eq(must("cat best/*"), "GX");
    json_t *later = profile_guarded();
    assert_number(later, "branches/0/attempts", 2);
    cr_assert_float_eq(json_real_value(json_at(later, "seeds/0/score")), fresh * exp(-0.1), 1e-4);
}

/* With a profile in which nothing ran, a function's risks are all that lie behind its start. */
static void assert_risks_behind(const char *name, uint32_t expected)
{
    struct profile profile = {0};
    struct analysis analysis;
    struct reach_graph *graph;
    struct reach reach;
    analyze_unrun_app(&profile, &analysis);
    assert_ok(reach_graph_create(&analysis, &graph));
    uint64_t offset = symbols_find(analysis.modules.items->module, name)->offset;
    assert_ok(reach_measure(graph, analysis.modules.items, offset, &reach, NULL, 0));
    cr_assert_gt(reach.blocks, 4);
    for (enum risk_kind kind = 0; kind < RISK_KIND_COUNT; kind++)
        cr_expect_eq(reach.risks[kind], expected, "%s has %u of %s", name, reach.risks[kind],
                     risk_names[kind]);
    reach_graph_destroy(graph);
    analysis_finish(&analysis);
    profile_finish(&profile);
}

Test(frontier, finds_the_same_risks_in_aarch64_code)
{
    require_program("aarch64-linux-gnu-gcc");
    for (int level = 0; level <= 2; level += 2) {
        must("aarch64-linux-gnu-gcc -O%d -w -fno-builtin '" PROGRAMS "guarded.c' -o app", level);
        assert_risks_behind("risky", 1);
        assert_risks_behind("harmless", 0);
    }
}
