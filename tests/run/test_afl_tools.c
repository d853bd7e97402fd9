/* `hwcov afl` under the real AFL++ tools. Runs are bounded by counts, never by time. */
#include <signal.h>

#include "tests/run/oracle.h"

#define MAGIC PROGRAMS "magic"
#define SERVER " -t 10000 -- " HWCOV " afl "

static void set_up(void)
{
    static const char *const settings[] = {
        "AFL_SKIP_CPUFREQ", "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES", "AFL_NO_AFFINITY", "AFL_NO_UI",
        "AFL_ALLOW_TMP",
    };
    require_program("afl-fuzz");
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        setenv(settings[i], "1", 1);
    shell("mkdir in; for text in plain same B BU; do printf $text >in/$text; done");
}

TestSuite(afl, .init = set_up);

static const char *succeed(const char *command)
{
    struct outcome outcome = shell("%s", command);
    cr_assert_eq(outcome.code, 0, "%s: code %d: %s%s", command, outcome.code, outcome.out,
                 outcome.err);
    return outcome.out;
}

/* cmp gives 1 for files that differ, and 2 if one is missing. */
static void assert_maps_differ(const char *first, const char *second)
{
    succeed(format("test -s %s && test -s %s", first, second));
    cr_assert_eq(shell("cmp %s %s", first, second).code, 1, "%s is %s", first, second);
}

static double statistic(const char *name)
{
    return atof(
        succeed(format("grep '^%s ' out/default/fuzzer_stats >line && cut -d: -f2 line", name)));
}

Test(afl, showmap_gives_one_map_in_both_modes)
{
    succeed("afl-showmap -r -i in -o maps" SERVER "-- " MAGIC " @@");
    succeed("afl-showmap -r -o file" SERVER "-- " MAGIC " in/BU");
    succeed("test -s file && cmp file maps/BU && cmp maps/plain maps/same");
    assert_maps_differ("maps/B", "maps/BU");
    succeed("afl-showmap -r -i in -o piped" SERVER "--source soft-pt -- " MAGIC);
    succeed("afl-showmap -r -o stdin" SERVER "-- " MAGIC " <in/BU");
    succeed("cmp stdin piped/BU");
    assert_maps_differ("piped/B", "piped/BU");
}

Test(afl, showmap_tells_crashes_and_hangs)
{
    struct outcome crash = shell("echo segv | afl-showmap -o map" SERVER "-- " MAGIC);
    assert_contains(crash.out, "killed by signal 11");
    struct outcome hang =
        shell("echo hang | AFL_FORKSRV_INIT_TMOUT=60000 afl-showmap -t 200 -o map -- " HWCOV
              " afl -- " MAGIC);
    assert_contains(hang.out, "timed off");
}

Test(afl, preload_reaches_the_target)
{
#ifdef __SANITIZE_ADDRESS__
    setenv("ASAN_OPTIONS", "abort_on_error=1:symbolize=0:verify_asan_link_order=0", 1);
#endif
    assert_contains(succeed("AFL_PRELOAD=" PROGRAMS "libplugin-a.so afl-showmap -o map" SERVER
                            "-- cat /proc/self/maps"),
                    "libplugin-a.so");
}

Test(afl, preload_does_not_act_on_hwcov)
{
#ifdef __SANITIZE_ADDRESS__
    setenv("ASAN_OPTIONS", "abort_on_error=1:symbolize=0:verify_asan_link_order=0", 1);
#endif
    assert_contains(succeed("printf 'from the input' | AFL_PRELOAD=" PROGRAMS "libpreload-main.so "
                            "afl-showmap -o map" SERVER "-- echo"),
                    "from the input\n");
    cr_assert_str_eq(succeed("sort -u hosts"), "echo\n");
}

Test(afl, a_campaign_takes_a_preload_that_needs_the_target)
{
    succeed("echo 'extern int flag; int *where = &flag; "
            "__attribute__((constructor)) void set(void) { *where = 1; }' | "
            "cc -shared -fPIC -x c -o set.so - && "
            "echo 'int flag; int main(void) { if (!flag) __builtin_trap(); }' | "
            "cc -rdynamic -x c -o app -");
    succeed("AFL_PRELOAD=$PWD/set.so " HWCOV
            " fuzz -j1 --afl '-E 20' -t 10000 -i in -o out -- ./app");
    succeed("grep 'saved_crashes *: 0' out/main/fuzzer_stats");
}

Test(afl, cmin_works_with_a_late_start)
{
    static const char *const starts[] = {"--entry main", "--persistent main"};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        succeed(
            format("rm -rf kept; afl-cmin -i in -o kept" SERVER "%s -- " MAGIC " @@", starts[i]));
        cr_assert_str_eq(succeed("cat kept/B* && ls kept | wc -l"), "BBU3\n", "%s", starts[i]);
    }
}

Test(afl, showmap_feeds_a_file_that_was_opened_before_the_entry)
{
    succeed("afl-showmap -r -i in -o maps" SERVER "--entry parse_stream -- " PROGRAMS "stream @@");
    assert_maps_differ("maps/B", "maps/BU");
    cr_assert_str_eq(succeed("find . -name '.afl*'"), "");
}

Test(afl, showmap_keeps_an_empty_input_empty)
{
    succeed(": >.cur_input; afl-showmap -o map" SERVER "--entry main -- " MAGIC " $PWD/.cur_input");
    cr_assert_str_eq(succeed("cat .cur_input"), "");
}

/* As the Python afl-cmin of AFL++ 5 asks. It then indexes a table of that size by edge. */
Test(afl, the_map_fits_the_size_that_cmin_is_told)
{
    succeed("grep -q AFL_DUMP_MAP_SIZE " HWCOV);
    long size = atol(succeed("AFL_DUMP_MAP_SIZE=1 " HWCOV));
    cr_assert_gt(size, 65536);
    static const char *const options[] = {"--module '*' --compcov", "--map-size 4194304"};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        succeed(format("AFL_MAP_SIZE=%ld afl-showmap -o map" SERVER "%s -- readelf -h " MAGIC, size,
                       options[i]));
        long last = atol(succeed("tail -n 1 map"));
        cr_assert(last > 0 && last < size, "%s: edge %ld of %ld", options[i], last, size);
    }
}

Test(afl, cmin_keeps_one_input_of_each_path)
{
    succeed("afl-cmin -i in -o kept" SERVER "-- " MAGIC " @@");
    cr_assert_str_eq(succeed("cat kept/B* && ls kept | wc -l"), "BBU3\n");
}

Test(afl, tmin_finds_the_core_of_a_crash)
{
    succeed("echo 'text before segv and after' >crash; afl-tmin -i crash -o least" SERVER
            "-- " MAGIC " @@");
    cr_assert_str_eq(read_file(scratch("least"), NULL), "segv");
}

Test(afl, fuzz_saves_a_crash_that_recurs_natively)
{
    /* The word crashes it wherever a mutation puts it. */
    succeed("echo '\"abort\"' >words; AFL_BENCH_UNTIL_CRASH=1 AFL_NO_AUTODICT=1 "
            "afl-fuzz -x words -s 1 -E 20000 -i in -o out" SERVER "-- " MAGIC " @@");
    cr_assert_eq(shell(MAGIC " out/default/crashes/id:000000*").code, 128 + SIGABRT);
}

Test(afl, the_input_is_found_within_an_argument)
{
    succeed("afl-showmap -r -i in -o plain" SERVER "-- dd if=@@ conv=block cbs=4 status=none");
    succeed("afl-showmap -r -i in -o marked" SERVER "--module magic -- sh -c 'exec " MAGIC
            " ${0%,x}' @@,x");
    assert_maps_differ("plain/B", "plain/BU");
    assert_maps_differ("marked/B", "marked/BU");
}

Test(afl, a_program_may_remove_the_file_of_option_f)
{
    succeed("afl-fuzz -s 1 -E 30 -f file -i in -o out" SERVER "-- unlink file");
    cr_assert_eq(statistic("stability"), 100);
}

static void check_campaign(const char *seed, const char *arguments)
{
    succeed(format("mkdir seeds; %s >seeds/seed; afl-fuzz -s 1 -E 1500 -i seeds -o out" SERVER "%s",
                   seed, arguments));
    cr_assert_geq(statistic("corpus_found"), 30);
    cr_assert_geq(statistic("stability"), 99);
    cr_assert_eq(statistic("saved_crashes"), 0);
}

#define OBJECT_FILE "echo 'int x;' | cc -x c -c -o object - && cat object"
#define XML_FILE "echo '<?xml version=\"1.0\"?><a b=\"c\"><d>&amp;</d><!-- e --></a>'"

Test(afl, fuzzes_readelf)
{
    check_campaign(OBJECT_FILE, "--source soft -- readelf -a @@");
}

Test(afl, fuzzes_readelf_through_packets)
{
    check_campaign(OBJECT_FILE, "--source soft-pt -- readelf -a @@");
}

Test(afl, fuzzes_xmllint)
{
    require_program("xmllint");
    check_campaign(XML_FILE, "--source soft -- xmllint @@");
}

Test(afl, fuzzes_xmllint_through_packets)
{
    require_program("xmllint");
    check_campaign(XML_FILE, "--source soft-pt -- xmllint @@");
}

Test(afl, a_wrapper_is_followed_with_a_warning)
{
    succeed("afl-fuzz -E 1 -i in -o out" SERVER "-- env " MAGIC " @@");
    assert_contains(read_file(scratch("out/default/hwcov.log"), NULL),
                    "env replaces itself with " MAGIC);
}

Test(afl, two_forkservers_log_a_warning_once)
{
    succeed("afl-fuzz -E 1 -c 0 -i in -o out" SERVER "-- env " MAGIC " @@");
    succeed("afl-fuzz -E 1 -c 0 -i - -o out" SERVER "-- env " MAGIC " @@");
    cr_assert_str_eq(shell("grep -c 'env replaces itself' out/default/hwcov.log").out, "1\n");
}

Test(afl, errors_can_be_found_in_the_output_folder)
{
    cr_assert_neq(shell("afl-fuzz -E 100 -i in -o out" SERVER "--entry nonesuch -- " MAGIC).code,
                  0);
    succeed("grep -r --exclude=cmdline --exclude=fuzzer_setup nonesuch out");
    succeed("afl-fuzz -E 1 -i in -o out" SERVER "-- " MAGIC);
    succeed("test ! -e out/default/hwcov-error.txt");
    cr_assert_neq(
        shell("afl-fuzz -E 100 -i in -o out2" SERVER "--module 'libnothing*' -- " MAGIC).code, 0);
    succeed("grep -r --exclude=cmdline --exclude=fuzzer_setup 'libnothing.*magic' out2");
}
