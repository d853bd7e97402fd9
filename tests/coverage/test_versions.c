/* Two versions of a binary. The symbols of a build judge the matching of its stripped copy. */
#include "coverage/versions/changes.h"
#include "tests/coverage/fixture.h"

static void build_releases(const char *compiler, const char *flags)
{
    must("for n in 1 2; do mkdir -p $n && %s -w %s -DRELEASE=$n -DRELEASE_LINE=${n}00 '" PROGRAMS
         "releases.c' -o $n/app && %s -w -s %s -DRELEASE=$n -DRELEASE_LINE=${n}00 '" PROGRAMS
         "releases.c' -o $n/stripped || exit; done",
         compiler, flags, compiler, flags);
}

static json_t *row_at(json_t *diff, const char *side, const char *offset)
{
    size_t index;
    json_t *row;
    json_array_foreach (json_at(diff, "functions"), index, row)
        if (json_is_object(json_object_get(row, side)) &&
            strcmp(text_at(json_object_get(row, side), "offset"), offset) == 0)
            return row;
    cr_assert_fail("no function at %s", offset);
    return NULL;
}

static void assert_fates(const char *compiler, const char *flags)
{
    build_releases(compiler, flags);
    json_t *named = parse_json(must(HWCOV " diff --json 1/app 2/app")), *row;
    json_t *stripped = parse_json(must(HWCOV " diff --json 1/stripped 2/stripped"));
    assert_number(named, "counts/changed", 4);
    assert_number(named, "counts/new", 1);
    assert_number(named, "counts/removed", 1);
    size_t index;
    json_array_foreach (json_at(named, "functions"), index, row) {
        const char *status = text_at(row, "status");
        const char *side = strcmp(status, "removed") == 0 ? "old" : "new";
        json_t *function = json_at(row, side);
        const char *name = text_at(function, "name");
        if (strcmp(status, "same") != 0)
            cr_expect_eq(strncmp(name, status, strlen(status)), 0, "%s: %s is %s", flags, name,
                         status);
        if (!strchr("cnrsm", name[0]) || strstr(name, "tm_clones") || strstr(name, "call_weak"))
            continue; /* start-up code, of which a stripped file may show nothing */
        json_t *twin = row_at(stripped, side, text_at(function, "offset"));
        cr_expect_str_eq(text_at(twin, "status"), status, "%s: %s", flags, name);
        if (json_is_object(json_object_get(row, "old")))
            cr_expect_str_eq(text_at(twin, "old/offset"), text_at(row, "old/offset"), "%s: %s",
                             flags, name);
    }
}

Test(versions, each_function_gets_its_fate_with_and_without_symbols)
{
    assert_fates("gcc", "-O0");
    assert_fates("gcc", "-O2");
    assert_fates("gcc", "-O2 -fno-pie -no-pie");
}

Test(slow_versions, of_an_aarch64_program_too)
{
    require_program("aarch64-linux-gnu-gcc");
    /* With anchors, new data gives unchanged functions other instructions. */
    assert_fates("aarch64-linux-gnu-gcc", "-O2 -fno-section-anchors");
}

Test(versions, a_string_may_be_long_or_coloured_or_of_another_script)
{
    must("for n in 1 2; do printf 'a() { puts(\"%%05000d\"); } b() { puts(\"\\\\033[%%dm\"); } "
         "c() { puts(\"Ошибка %%d\"); } main() {}' $n $n $n | gcc -w -std=gnu89 -xc - -o $n || "
         "exit; done");
    assert_number(parse_json(must(HWCOV " diff --json 1 2")), "counts/changed", 3);
}

static json_t *row_of(json_t *diff, const char *name)
{
    return row_at(diff, "new", text_at(report_function(read_report("new"), name), "offset"));
}

Test(versions, tell_what_the_corpus_reaches_and_has_lost)
{
    build_releases("gcc", "-O1");
    make_inputs("in", "xx Oa1");
    must("cp 1/app . && " COV " -i in -o old -- ./app && cp 2/app . && " COV
         " -i in/xx -o new -- ./app");
    assert_refused(shell(HWCOV " diff old new"), 1, "--binary");
    json_t *diff = parse_json(must(HWCOV " diff --json --binary 1 old new"));
    assert_number(row_of(diff, "new_in_front"), "changed_blocks/covered", 0);
    assert_number(row_of(diff, "changed_string"), "changed_blocks/covered", 1);
    assert_number(row_of(diff, "changed_string"), "changed_blocks/total", 1);
    cr_expect(json_equal(json_at(row_of(diff, "changed_parser"), "new/blocks"),
                         json_at(report_function(read_report("new"), "changed_parser"), "blocks")));
    cr_expect_eq(
        number_at(row_of(diff, "same_with_switch"), "lost_blocks"),
        number_at(report_function(read_report("old"), "same_with_switch"), "blocks/covered"));
    assert_refused(shell(HWCOV " diff --fail-on-loss --binary 1 old new"), 1, "coverage was lost");

    /* A binary or a folder of them needs no coverage. */
    const char *text = must(HWCOV " diff 1/app new");
    assert_contains(text, "4 changed, 1 new, 1 removed");
    cr_expect_str_eq(must(HWCOV " diff 1 new"), text);
    assert_contains(must(HWCOV " diff 2/app new"), "are the same");
    assert_refused(shell(HWCOV " diff in new"), 1, "in is no old version of app");
}

Test(versions, a_loss_in_a_library_that_is_the_same_counts_too)
{
    must("echo 'int kept() { return 0; } int dropped() { return 0; }' >l.c && "
         "gcc -shared -fPIC l.c -o libl.so && "
         "echo 'int kept(), dropped(); int main() { return kept() + CALL; }' >a.c && "
         "mkdir 1 2 && gcc -w a.c '-DCALL=dropped()' ./libl.so -o 1/app && "
         "gcc -w a.c -DCALL=0 ./libl.so -o 2/app && " COV " -o old -- 1/app && " COV
         " -o new -- 2/app");
    struct outcome outcome = shell(HWCOV " diff --fail-on-loss old new");
    cr_expect_eq(outcome.code, 1, "%s", outcome.err);
    assert_contains(outcome.out, "libl.so: dropped");
    cr_expect_null(strstr(outcome.out, "kept"));
    assert_number(parse_json(must(HWCOV " diff --json old new")), "lost_blocks", 1);
    must(HWCOV " diff --fail-on-loss --exclude-function dropped old new");
}

Test(versions, two_harnesses_are_compared_by_their_library)
{
    must("echo 'int f() { return 0; } int g() { return 0; }' >l.c && "
         "gcc -shared -fPIC l.c -o libl.so && "
         "echo 'int CALL(); int main() { return CALL(); }' >a.c && "
         "gcc -w a.c -DCALL=f ./libl.so -o one && gcc -w a.c -DCALL=g ./libl.so -o two && " COV
         " -o old -- ./one && " COV " -o new -- ./two");
    cr_assert_gt(number_at(parse_json(must(HWCOV " diff --json old new")), "gained/blocks"), 0);
}

static const char *first_branch(const char *arguments)
{
    return must(HWCOV " frontier --top 1 %s", arguments);
}

Test(slow_versions, a_campaign_hands_its_changes_to_the_solver_and_the_frontier)
{
    require_program("afl-fuzz");
    build_releases("gcc", "-O1");
    make_inputs("in", "xx");
    must(COV " -i in -o plain -- 2/app");
    cr_expect_null(strstr(first_branch("plain"), "0x4e"));
    assert_contains(first_branch("--changed-from 1/app plain"), "0x4e");

    struct outcome plan = shell(HWCOV " fuzz -i in -o out --plan --changed-from 1/app -- 2/app");
    assert_contains(plan.err, "favouring 4 changed and 1 new functions of app");
    must("rm -r 1 && " HWCOV " fuzz -o out --plan && " COV " -i out -o aimed && " HWCOV
         " merge -o merged aimed");
    assert_contains(first_branch("merged"), "0x4e");
}

/* The parser's state carries no label, and the seed that gets there passes many other branches. */
Test(versions, changed_code_leads_the_frontier_though_no_byte_flows_into_its_guard)
{
    must("echo 'int main() { int kind = 0, c = getchar(); char b[9];"
         " if (c == 101) { if (getchar() == 7) strcpy(b, getenv(\"A\")); return 0; }"
         " if (c == 1) kind = 1; if (c == 2) kind = 2; if (c == 3) kind = 3;"
         " if (kind == 0x2) puts(TEXT); }' >a.c && "
         "build='gcc -w -include stdio.h -include stdlib.h -include string.h a.c' && "
         "$build -DTEXT='\"one\"' -o old && $build -DTEXT='\"two\"' -o app");
    make_inputs("in", "e far");
    must(COV " -i in -o report -- ./app");
    json_t *plain = json_at(parse_json(must(HWCOV " frontier --json report")), "frontier");
    assert_contains(text_at(plain, "seeds/0/input"), "/in/e");
    json_t *aimed =
        json_at(parse_json(must(HWCOV " frontier --json --changed-from old report")), "frontier");
    cr_expect_gt(number_at(aimed, "branches/0/behind/changed_blocks"), 0);
    cr_expect_str_eq(text_at(aimed, "branches/0/verdict/solver"), "setting");
    assert_contains(text_at(aimed, "seeds/0/input"), "/in/far");
}

Test(slow_versions, the_solver_turns_to_the_changes_first)
{
    require_program("afl-fuzz");
    build_releases("gcc", "-O1");
    make_inputs("in", "xx");
    must(HWCOV " fuzz -i in -o out --plan -- 2/app && " HWCOV " solve -i out -o plain");
    cr_expect_str_eq(must("head -c 2 plain/id:000000*"), "Ox");
    must(HWCOV " fuzz -o out --plan --changed-from 1/app && " HWCOV " solve -i out -o aimed");
    cr_expect_str_eq(must("head -c 2 aimed/id:000000*"), "xN");
}

Test(versions, version_1_of_the_changes_is_read)
{
    struct changes changes = {0};
    must("cp '" SAMPLES "changes-1.hwcov' changes.hwcov");
    assert_ok(changes_read(&changes, scratch(".")));
    cr_assert_gt(changes.list.count, 1);
    assert_ok(changes_write(&changes, scratch(".")));
    must("cmp '" SAMPLES "changes-1.hwcov' changes.hwcov");
    changes_finish(&changes);
}
