/* Names from the lists of other tools. */
#include "coverage/analysis/symbol_list.h"
#include "tests/coverage/fixture.h"

Test(symbols, are_read_in_the_form_of_each_tool)
{
    /* Each has the function parse at 0x101139, and may have what is no named function. */
    static const char *const lists[] = {
        "                 U puts\n0000000000104010 B count\n0000000000101139 t parse\n",
        "app:0000000000101139 0000000000000020 T parse@@V1\t/src/a.c:3\n",
        "count B 104010 4\nparse T 101139 20\n",
        "\xef\xbb\xbf\"Name\",\"Location\",\"Type\",\"Namespace\"\r\n"
        "\"puts\",\"External[00105000]\",\"External Function\",\"<EXTERNAL>\"\r\n"
        "\"again\",\"00101140\",\"Instruction Label\",\"parse\"\r\n"
        "\"parse\",\"00101139\",\"Function\",\"Global\"\r\n",
        "Functions of app\n\nFunction Signature;Location;Name\n\"int f(a;b)\";101139;parse\n",
        "<FUNCTIONS>\n  <FUNCTION ENTRY_POINT=\"00101139\" NAME=\"parse\" "
        "LIBRARY_FUNCTION=\"n\">\n",
        "[\n  {\"name\": \"parse\", \"entry\": \"00101139\"}\n]",
        "count 0x104010 l\nparse 0x101139 f\n",
        "Function name\tSegment\tStart\tLength\nparse\t.text\t0000000000101139\t00000020\tR\t.\n",
        "parse\t.text\t0000000000101139\t00000020\t00000008\t\tR\t.\n",
        " Start Length Name Class\n 0004:00000000 000000200H .text CODE\n\n"
        "  Address         Publics by Value\n\n 00000004:0000000000101139       parse\n"
        " 00000004:0000000000101140       loc_101140\n",
        "static Bytes_0(void) {\n\tset_name\t(0X101139,\t\"parse\");\n}\n",
        "[<DataSymbol: \"count\" @ 0x104010>,\n <FunctionSymbol: \"parse\" @ 0x101139>]\n",
        "0x101139\tparse\t.text\tFunction\n",
        "# by a script\n0x101139 parse\n",
        "0x00101139    4 41   -> 34   sym.parse\n",
        "0x00101139    4     41 dbg.parse\n",
        "[{\"offset\":1052985,\"name\":\"sym.parse\",\"size\":41,\"type\":\"sym\"}]",
        "[{\"name\":\"count\",\"type\":\"OBJ\",\"vaddr\":1064976,\"paddr\":18446744073709551615},"
        "{\"name\":\"parse\",\"type\":\"FUNC\",\"vaddr\":1052985,\"paddr\":4409}]",
        "nth paddr      vaddr      bind   type   size lib name\n"
        "7   0x00003010 0x00104010 GLOBAL OBJ    4        count\n"
        "9   0x00001139 0x00101139 GLOBAL FUNC   41       parse\n",
        "'f sym.parse 41 0x00101139\n'af+ 0x00101139 sym.parse s n\n",
    };
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        symbol_list list = {0};
        assert_ok(symbol_list_parse(&list, (char *)format("%s", lists[i]), "list"));
        cr_assert_eq(list.count, 1, "%s", lists[i]);
        cr_assert_str_eq(list.items->name, "parse", "%s", lists[i]);
        cr_assert_eq(list.items->address, 0x101139, "%s", lists[i]);
        symbol_list_finish(&list);
    }
}

static void profile_stripped(void)
{
    build_app("guarded.c", "-O1 -fno-builtin");
    must("nm --defined-only app | grep -i ' t ' > nm && strip app && "
         "printf GX | " COV " --data-only -o counts -- ./app");
}

/* Writes nm's list again, with a printf(1) format of an address and a name. */
static void convert(const char *line, const char *base)
{
    must("while read address kind name; do printf '%s\\n' $((0x$address + %s)) $name; "
         "done < nm > list",
         line, base);
}

Test(symbols, name_the_functions_wherever_the_tool_loaded_the_file)
{
    profile_stripped();
    static const char *const bases[] = {"0", "0x100000", "0x400000", "0x555555554000"};
    for (size_t i = 0; i < COUNT_OF(bases); i++) {
        convert("%08x %s", bases[i]);
        assert_contains(must(HWCOV " frontier --symbols list counts"), "1. dispatch (app+");
    }
    convert("0003:%016X %s",
            "-0x$(readelf -SW app | sed -n 's/.* .text *PROGBITS *//p' | cut -c -16)");
    must("grep -v 0003:FFFF list > map && " HWCOV " merge --symbols app=map -o out counts");
    assert_number(report_function(read_report("out"), "dispatch"), "calls", 1);
    /* A name that the tool made up says less than a hint. */
    must("sed s/harmless/FUN_00101234/ nm > list && " HWCOV " merge --symbols list -o out counts");
    must("grep -q '\"risky\"' out/report.json && ! grep -q FUN_ out/report.json");
}

Test(symbols, are_refused_if_they_are_of_another_build_or_no_list)
{
    profile_stripped();
    convert("%08x %s", "3");
    assert_refused(shell(HWCOV " frontier --symbols list counts"), 1,
                   "the build that was profiled");
    assert_refused(shell(HWCOV " frontier --symbols libz.so=nm counts"), 2, "no such module");
    assert_refused(shell(HWCOV " frontier --symbols app counts"), 1, "is not UTF-8 text");
    assert_refused(shell("echo words > list && " HWCOV " frontier --symbols list counts"), 1,
                   "lists no functions");
    convert("%08x,Function%.0s", "0");
    assert_refused(shell(HWCOV " frontier --symbols list counts"), 1, "lists no functions");
    assert_refused(shell("echo '[{' > list && " HWCOV " frontier --symbols list counts"), 1,
                   "list:2: ");
    /* Before a replay that may be long. */
    assert_refused(shell(COV " --symbols list -o out -- touch ran"), 1, "list:2: ");
    must("test ! -e ran");
}
