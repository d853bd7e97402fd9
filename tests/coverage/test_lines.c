/* Source lines, judged by gcov and genhtml. */
#include <stdlib.h>

#include "base/text.h"
#include "tests/coverage/fixture.h"

/* {"file:line": count} */
static json_t *read_lcov(const char *folder)
{
    json_t *lines = parse_json("{}");
    char *text = (char *)read_file(format("%s/lcov.info", scratch(folder)), NULL);
    const char *file = "";
    for (char *line, *count; (line = text_next_line(&text));) {
        if (strncmp(line, "SF:", 3) == 0)
            file = text_base_name(line);
        else if (strncmp(line, "DA:", 3) == 0 && (count = strchr(line, ',')))
            json_object_set_new(lines, format("%s:%ld", file, strtol(line + 3, NULL, 10)),
                                json_integer(strtoll(count + 1, NULL, 10)));
    }
    return lines;
}

static json_t *read_gcov(void)
{
    json_t *files = json_at(parse_json(must("gcov --json-format --stdout *.gcda")), "files");
    json_t *lines = parse_json("{}");
    for (size_t i = 0; i < json_array_size(files); i++) {
        json_t *file = json_array_get(files, i), *listed = json_at(file, "lines");
        for (size_t j = 0; j < json_array_size(listed); j++) {
            json_t *line = json_array_get(listed, j);
            const char *key = format("%s:%lld", text_base_name(text_at(file, "file")),
                                     number_at(line, "line_number"));
            json_int_t earlier = json_integer_value(json_object_get(lines, key));
            json_object_set_new(lines, key, json_integer(earlier + number_at(line, "count")));
        }
    }
    return lines;
}

static void assert_agrees_with_gcov(const char *source, size_t least_lines)
{
    build_app(source, "-O0 -g --coverage -lm");
    must("./app");
    build_app(source, "-O0 -g -lm");
    must(COV " -o out -- ./app");
    json_t *ours = read_lcov("out"), *theirs = read_gcov(), *count;
    size_t listed = 0, same_state = 0, same_count = 0;
    const char *key;
    json_object_foreach (theirs, key, count) {
        json_t *our_count = json_object_get(ours, key);
        listed += our_count != NULL;
        same_state += our_count && !json_integer_value(our_count) == !json_integer_value(count);
        same_count += json_equal(our_count, count);
    }
    const char *figures = format("of %zu lines, %zu are listed, %zu agree, %zu in count too",
                                 json_object_size(theirs), listed, same_state, same_count);
    cr_assert_geq(listed, least_lines, "%s", figures);
    cr_assert_geq(listed * 100, json_object_size(theirs) * 90, "%s", figures);
    cr_assert_geq(same_state * 100, listed * 99, "%s", figures);
    cr_assert_geq(same_count * 100, listed * 98, "%s", figures);
}

Test(lines, agree_with_gcov_in_c)
{
    assert_agrees_with_gcov("picture.c", 3000);
}

Test(lines, agree_with_gcov_in_cpp)
{
    assert_agrees_with_gcov("containers.cpp", 400);
    assert_number(report_function(read_report("out"), "int shapes::square<int>(int)"), "calls", 97);
    assert_contains(must(HWCOV " merge --top 999 -o out out"), "  void std::__sort<>(");
}

/* A function whose few instructions the compiler moved or dropped may be missed, but rarely. */
static void assert_calls_agree_with_gcov(const char *input)
{
    must("rm -f *.gcda; ./counted %1$s && " COV " -o out -- ./app %1$s", input);
    const char *lcov = read_file(scratch("out/lcov.info"), NULL);
    json_t *files = json_at(parse_json(must("gcov --json-format --stdout *.gcda")), "files");
    size_t idle = 0, missed = 0;
    for (size_t i = 0; i < json_array_size(files); i++) {
        json_t *functions = json_at(json_array_get(files, i), "functions");
        for (size_t j = 0; j < json_array_size(functions); j++) {
            json_t *function = json_array_get(functions, j);
            const char *name = text_at(function, "name");
            bool is_idle = strstr(lcov, format("FNDA:0,%s\n", name));
            idle += is_idle;
            if (number_at(function, "execution_count"))
                missed += is_idle;
            else
                cr_expect(is_idle || !strstr(lcov, format(",%s\n", name)), "%s never ran", name);
        }
    }
    cr_expect_geq(idle, 100);
    cr_expect_leq(missed, 2);
}

Test(lines, an_inlined_function_that_never_ran_is_not_called)
{
    must("gcc -w --coverage '" PROGRAMS "decoder.c' -o counted -lm && echo 'no picture' > junk");
    static const char *const levels[] = {"-O2 -g -lm", "-Os -g -lm"};
    for (size_t i = 0; i < COUNT_OF(levels); i++) {
        build_app("decoder.c", levels[i]);
        assert_calls_agree_with_gcov("junk");
        assert_calls_agree_with_gcov("'" SOURCE_ROOT "/docs/report.png'");
    }
}

static void assert_line(json_t *lines, const char *comment, json_int_t count)
{
    const char *key = format("maze.c:%ld", line_of("maze.c", comment));
    assert_number(lines, key, count);
}

static void assert_maze_lines(void)
{
    make_inputs("in", "aab he");
    must(COV " -i in -o out -- ./app");
    json_t *lines = read_lcov("out");
    assert_line(lines, "leaf body", 3);
    assert_line(lines, "first call", 2);
    assert_line(lines, "second call", 1);
    assert_line(lines, "inlined body", 3);
    assert_line(lines, "before the store", 1);
    assert_line(lines, "after the store", 0);
    const char *lcov = read_file(scratch("out/lcov.info"), NULL);
    assert_contains(lcov, "FNDA:3,inlined\n");
    assert_contains(lcov, "FNDA:0,compare\n");
}

Test(lines, come_from_dwarf_4_and_5_of_gcc_and_clang)
{
    static const char *const builds[] = {"gcc -O2 -gdwarf-4", "gcc -O2 -gdwarf-5 -gz",
                                         "gcc -O1 -g -gsplit-dwarf", "clang -O2 -gdwarf-5"};
    for (size_t i = 0; i < COUNT_OF(builds); i++) {
        must("%s '" PROGRAMS "maze.c' -o app", builds[i]);
        assert_maze_lines();
    }
}

Test(lines, come_from_a_separate_debug_file)
{
    build_app("maze.c", "-O2 -g");
    must("objcopy --only-keep-debug app app.debug && strip app && "
         "objcopy --add-gnu-debuglink=app.debug app");
    assert_maze_lines();
}

Test(lines, are_accepted_by_genhtml_with_their_branches)
{
    require_program("genhtml");
    build_app("guarded.c", "-O0 -g");
    make_inputs("in", "GH GX Ga");
    must(COV " -i in -o out -- ./app");
    const char *lcov = read_file(scratch("out/lcov.info"), NULL);
    long guard = line_of("guarded.c", "the guard");
    assert_contains(lcov, format("BRDA:%1$ld,0,0,1\nBRDA:%1$ld,0,1,2\nBRDA:%1$ld,1,0,0\n", guard));
    struct outcome genhtml = shell("genhtml --branch-coverage -o html out/lcov.info 2>warnings");
    json_t *totals = json_at(read_report("out"), "totals");
    assert_contains(succeeded(genhtml),
                    format("(%lld of %lld lines)", number_at(totals, "lines/covered"),
                           number_at(totals, "lines/total")));
    /* lcov 2 misses the ends of functions, which lcov 1 could not read. */
    cr_assert_str_empty(shell("grep -v 'derive function end\\|errors unsupported' warnings").out);
}

/* HWCOV_GENHTML may name the genhtml of another version of lcov. */
Test(slow_lines, of_optimized_code_are_consistent_as_lcov_2_demands)
{
    require_program("genhtml");
    static const char *const builds[][2] = {{"gcc -O2", "maze.c"},
                                            {"clang -O2", "picture.c"},
                                            {"g++ -O0", "containers.cpp"},
                                            {"g++ -O2", "containers.cpp"}};
    for (size_t i = 0; i < COUNT_OF(builds); i++) {
        must("%s -g -w '" PROGRAMS "%s' -o app -lm", builds[i][0], builds[i][1]);
        must(COV " -o out -- ./app");
        must("python3 '" SOURCE_ROOT "/tests/coverage/lcov_rules.py' out/lcov.info");
        must("\"${HWCOV_GENHTML:-genhtml}\" -q --branch-coverage -o html out/lcov.info");
    }
}

Test(lines, follow_sources_that_have_moved)
{
    build_app("maze.c", "-g '-ffile-prefix-map=" PROGRAMS "=/gone/sub/../'");
    must(COV " -o lost -- ./app && grep -qx SF:/gone/maze.c lost/lcov.info");
    must(HWCOV " merge -o found '--source-map=/gone=" PROGRAMS "' lost");
    must("grep -q 'inlined body' found/index.html && ! grep -q 'inlined body' lost/index.html");
}

Test(lines, are_all_that_broken_dwarf_costs)
{
    static const char *const sections[] = {"line", "info", "abbrev"};
    build_app("maze.c", "-O0 -g");
    must(COV " -o out -- ./app && mv app whole");
    json_t *blocks = json_at(read_report("out"), "totals/blocks");
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        must("objcopy '--update-section=.debug_%s=" PROGRAMS "maze.c' whole app", sections[i]);
        struct outcome outcome = shell(COV " -o out -- ./app");
        succeeded(outcome);
        assert_contains(outcome.err, "damaged debug information");
        cr_assert(json_equal(json_at(read_report("out"), "totals/blocks"), blocks));
    }
    must("test ! -e out/lcov.info");
}
