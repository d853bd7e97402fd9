/* The reports, as their readers see them. */
#include <stdlib.h>

#include "base/file.h"
#include "tests/coverage/fixture.h"

/* Markup, a table's bar, a terminal's escape, a comma, a line break and invalid UTF-8. */
#define ODD_NAME "<img src=x onerror=alert(1)>|\033[31m,\né\xff"

Test(formats, drcov_and_module_offsets_hold_the_blocks_that_ran)
{
    build_app("maze.c", "-O1 -no-pie");
    must("printf abc | " COV " -o out -- ./app");
    json_t *report = read_report("out");
    json_int_t count = number_at(report, "totals/blocks/covered");
    size_t size;
    const char *drcov = read_file(scratch("out/coverage.drcov"), &size);
    const char *heading =
        "DRCOV VERSION: 2\nDRCOV FLAVOR: drcov\nModule Table: version 2, count 1\n"
        "Columns: id, base, end, entry, path\n0, 0x400000, 0x";
    cr_assert_arr_eq(drcov, heading, strlen(heading));
    const char *table = format("/app\nBB Table: %lld bbs\n", count);
    assert_contains(drcov, table);
    const char *records = strstr(drcov, table) + strlen(table);
    cr_assert_eq(drcov + size - records, 8 * count);

    /* nm gives the place and size of a function that is one block. */
    char *rest;
    struct {
        uint32_t start;
        uint16_t size, module;
    } leaf = {strtoul(must("nm -S app | grep -w leaf"), &rest, 16) - 0x400000};
    leaf.size = strtoul(rest, NULL, 16);
    cr_assert_not_null(memmem(records, 8 * count, &leaf, sizeof leaf));
    must("grep -qx app+%x out/coverage.modoff && test $(wc -l < out/coverage.modoff) = %lld",
         leaf.start, count);
}

Test(formats, report_json_fits_its_schema)
{
    require_program("jsonschema");
    build_app("guarded.c", "-g");
    make_inputs("in", "Ga GX");
    must(COV " -i in -o out -- ./app");
    must("jsonschema -i out/report.json -i '" SAMPLES "report-1.json' '" SOURCE_ROOT
         "/docs/report.schema.json'");
}

static void build_plugins(void)
{
    build_app("plugins.c", "-g");
    must("mkdir a b && gcc -g -shared -fPIC -DPLUGIN=1 '" PROGRAMS "plugins.c' -o a/plugin.so && "
         "gcc -g -shared -fPIC -DPLUGIN=2 '" PROGRAMS "plugins.c' -o b/plugin.so");
    make_inputs("in", "a bb");
}

#define COV_PLUGINS COV " --module app --module plugin.so"

Test(formats, keep_two_modules_of_one_name_apart)
{
    build_plugins();
    must(COV_PLUGINS " -i in -o out -- ./app > table && " COV_PLUGINS " -i in/a -o old -- ./app");
    must(HWCOV " frontier out > frontier && " HWCOV " frontier --json out > frontier.json");
    static const char *const files[] = {
        "table",           "frontier",          "frontier.json",
        "out/summary.md",  "out/index.html",    "out/coverage.modoff",
        "out/report.json", "out/history.jsonl", "out/coverage.drcov"};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        must("grep -aq a/plugin.so %1$s && grep -aq b/plugin.so %1$s && "
             "! grep -aE '(^|[^/])plugin.so' %1$s",
             files[i]);
    assert_contains(must(HWCOV " diff old out"), "work (b/plugin.so+");
    assert_contains(must(HWCOV " diff --json old out"), "\"b/plugin.so\"");
}

Test(formats, two_modules_of_one_name_are_merged_and_found_again)
{
    build_plugins();
    must(COV_PLUGINS " -i in -o whole -- ./app && " COV_PLUGINS
                     " -i in/a -o first -- ./app && " COV_PLUGINS " -i in/bb -o second -- ./app");
    must("mkdir moved && mv a b moved && " HWCOV " merge --binary moved -o sum first second && "
         "cmp whole/coverage.hwcov sum/coverage.hwcov");
    cr_assert_str_eq(must("sed /Total/q whole/summary.md"), must("sed /Total/q sum/summary.md"));
    struct outcome outcome = shell(HWCOV " merge --binary moved/a -o part whole");
    assert_refused(outcome, 0, "b/plugin.so out of the reports");
}

/* Gives the terminal's text. The function dispatch, a source line and the input GX get odd text. */
static const char *report_odd_program(void)
{
    const char *source = format("%s/* </script><script>alert(2)</script><!-- */\n",
                                read_file(PROGRAMS "guarded.c", NULL));
    assert_ok(file_write(scratch("<b>&.c"), source, strlen(source)));
    assert_ok(file_write(scratch("name"), ODD_NAME, strlen(ODD_NAME)));
    make_inputs("in", "Ga GH GX");
    must("gcc -g -w '<b>&.c' -o plain && mv in/GX \"in/$(cat name)\" && "
         "objcopy --redefine-sym \"dispatch=$(cat name | tr = :)\" plain '<i>,app'");
    return must(COV " -i in -o out -- './<i>,app' && " HWCOV " frontier out");
}

Test(formats, keep_odd_names_as_text)
{
    const char *terminal = report_odd_program();
    assert_contains(terminal, "|\\x1b[31m,\\x0aé\\xff");
    cr_assert_null(strpbrk(terminal, "\033\xff"));
    assert_contains(read_file(scratch("out/summary.md"), NULL),
                    "| \\<img src:x onerror:alert(1)\\>\\|\\x1b\\[31m");
    assert_contains(text_at(read_report("out"), "inputs/0"), "\033[31m,\né\\xff");
    must("grep -aq '<i>.x2capp$' out/coverage.drcov && ! grep -q '<img' out/index.html "
         "out/lcov.info");
    must("! grep -vE '^([A-Z]+:|end_of_record)' out/lcov.info");
}

static void report_choices(void)
{
    make_inputs("choices", "a1 c2");
    must("for build in gcc-O0 clang-O0 gcc-O2 clang-O2; do "
         "${build%%-*} -${build#*-} -g -w '" PROGRAMS
         "choices.c' -o app && cp app app-$build && " COV
         " -i choices -o $build -- ./app || exit; done");
    must("strip app-gcc-O0 -o app && " HWCOV " merge -o stripped gcc-O0");
}

Test(formats, the_page_works_in_chromium)
{
    require_program("chromium");
    require_program("node");
    report_odd_program();
    report_choices();
    build_with_libraries();
    must(COV " -o wide -- ./zapp");
    cr_assert_str_eq(must("node '" SOURCE_ROOT "/tests/coverage/page_checks.js' "
                          "0x$(nm app-gcc-O0 | sed -n 's/ T conditions//p')"),
                     "done\n");
}
