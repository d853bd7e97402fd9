/* Filters, lcov's markers, Cobertura's format and the modes of reports. */
#include "tests/coverage/fixture.h"

/* The lines, the lines with branches and the functions of a tracefile, each with whether it ran. */
#define DIGEST                                                                                \
    "awk -F '[:,]' '$1 == \"DA\" { print $1, $2, ($3 > 0) } $1 == \"BRDA\" { print $1, $2 } " \
    "$1 == \"FNDA\" { print $3, ($2 > 0) } $1 == \"FNA\" { print $4, ($3 > 0) }' "            \
    "%s | sort -u"

static void cover_marked(void)
{
    build_app("marked.c", "-g");
    make_inputs("in", "b d");
    must(COV " -i in -o report -- ./app");
}

Test(markers, leave_out_what_lcov_does)
{
    require_program("lcov");
    cover_marked();
    must("gcc --coverage -c '" PROGRAMS "marked.c' && gcc --coverage marked.o -o counted && "
         "./counted <in/b && ./counted <in/d");
    must(HWCOV " merge --no-markers -o unmarked report");
    static const char *const ways[][2] = {{"", "report"}, {"--no-markers", "unmarked"}};
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        must("lcov -q -c -d . --rc lcov_branch_coverage=1 %s -o judge.info", ways[i][0]);
        /* gcov counts no brace that opens a function, nor the one that closes main. */
        must("grep -n '^[{}]' '" PROGRAMS "marked.c' | sed 's/\\(.*\\):.*/^DA \\1 /' >braces");
        const char *judged = must(DIGEST " | grep -vf braces", "judge.info");
        assert_contains(judged, "BRDA");
        cr_expect_str_eq(must(DIGEST " | grep -vf braces", format("%s/lcov.info", ways[i][1])),
                         judged);
    }
    json_t *marked = read_report("report"), *unmarked = read_report("unmarked");
    cr_expect_eq(number_at(unmarked, "totals/functions/total") -
                     number_at(marked, "totals/functions/total"),
                 1);
    /* Those of complain(), and of the letters b, c and e. */
    cr_expect_eq(number_at(unmarked, "totals/branches/total") -
                     number_at(marked, "totals/branches/total"),
                 8);
}

static const char *functions_with(const char *options)
{
    return must(HWCOV
                " merge -o filtered %s report >log && python3 -c 'import json; print(*(f[\"name\"] "
                "for m in json.load(open(\"filtered/report.json\"))[\"modules\"] for f in "
                "m[\"functions\"]))'",
                options);
}

Test(filters, choose_by_function_and_source_and_lose_no_data)
{
    must("mkdir vendor && echo 'int borrowed(int x) { return x ? 1 : 2; }' >vendor/other.c");
    build_app("marked.c", "-g vendor/other.c");
    make_inputs("in", "c");
    must(COV " -i in -o report -- ./app");
    cr_expect_str_eq(functions_with("--include-source vendor/"), "borrowed\n");
    cr_expect_str_eq(functions_with("--include-source '*.c' --exclude-source ./vendor"),
                     "dump main\n");
    cr_expect_str_eq(must("grep -c ^SF filtered/lcov.info"), "1\n");
    cr_expect_str_eq(functions_with("--include-function 'd*p' --include-function borrowed"),
                     "dump borrowed\n");
    cr_expect_str_eq(functions_with("--include-source marked.c --exclude-function main"), "dump\n");
    cr_expect_str_eq(must("grep ^FN: filtered/lcov.info | cut -d, -f2"), "dump\n");
    must(HWCOV " merge -o filtered --include-function dump --fail-under 100 --fail-under lines=100 "
               "report");
    must("cmp report/coverage.hwcov filtered/coverage.hwcov");

    assert_contains(shell(HWCOV " frontier --exclude-function mian report").err,
                    "--exclude-function 'mian' matches nothing");
    assert_refused(shell(HWCOV " merge -o none --include-source absent report"), 1,
                   "leave no code");
}

Test(slow_filters, know_a_cxx_function_by_each_of_its_names)
{
    must("echo 'namespace n { template <class T> T f(T x) { return x; } struct S { int "
         "operator[](int) "
         "{ return 0; } }; } int main() { return n::f(0) + n::S()[1]; }' >a.cpp && g++ a.cpp -o "
         "app && " COV " -o report -- ./app");
    static const char *const names[] = {"f", "n::f", "'int n::f<int>(int)'", "'_ZN1n1fI*'"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        cr_expect_str_eq(functions_with(format("--include-function %s", names[i])),
                         "int n::f<int>(int)\n");
    cr_expect_str_eq(functions_with("--include-function 'S::operator[]'"),
                     "n::S::operator[](int)\n");
}

Test(cobertura, has_the_lines_and_branches_of_lcov_info)
{
    must("mkdir 'a<&\"b' && cp '" PROGRAMS "marked.c' 'a<&\"b' && gcc -g a*b/marked.c -o app");
    make_inputs("in", "b d");
    must(COV " -i in -o report -- ./app");
    const char *read = must("python3 -c 'import os, xml.etree.ElementTree as x\n"
                            "root = x.parse(\"report/cobertura.xml\").getroot()\n"
                            "for file in root.iterfind(\"packages/package/classes/class\"):\n"
                            "    print(\"SF:\" + os.path.join(root.find(\"sources/source\").text, "
                            "file.get(\"filename\")))\n"
                            "    print(\"BRF:%%s\\nBRH:%%s\" %% (root.get(\"branches-valid\"), "
                            "root.get(\"branches-covered\")))\n"
                            "    for line in file.find(\"lines\"): print(\"DA:%%s,%%s\" %% "
                            "(line.get(\"number\"), line.get(\"hits\")))'");
    cr_expect_str_eq(read, must("grep -E '^(SF|BRF|BRH|DA):' report/lcov.info"));
    assert_contains(read_file(scratch("report/cobertura.xml"), NULL),
                    "condition-coverage=\"50% (1/2)\"");
}

Test(reports, follow_the_umask)
{
    cover_marked();
    must("umask 027 && " HWCOV " merge -o new/shared report && umask 077 && " HWCOV
         " merge -o own report");
    cr_expect_str_eq(must("find new -printf '%%m\\n' | sort -u"), "640\n750\n");
    cr_expect_str_eq(must("find own -printf '%%m\\n' | sort -u"), "600\n700\n");
}

Test(reports, top_0_lists_no_function)
{
    cover_marked();
    assert_contains(must(HWCOV " merge -o again report"), " main\n");
    cr_expect_null(strstr(must(COV " --top 0 -i in -o again -- ./app"), " main\n"));
    const char *frontier = must(HWCOV " frontier --top 0 report");
    cr_expect_null(strstr(frontier, "guard"));
    cr_expect_null(strstr(frontier, "score"));
}
