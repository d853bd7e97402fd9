/* How an input reaches the program, and what a command says if it does not. */
#include "forkserver/input/name.h"
#include "tests/run/serving.h"

#define PICKY PROGRAMS "picky"
#define NEVER_READ "never read its input"

static void set_up(void)
{
    shell("mkdir in; printf one >in/a.lst; printf two >in/b.lst");
}

TestSuite(delivery, .init = set_up);

static bool says_unread(const char *arguments)
{
    struct outcome outcome = shell(HWCOV " %s", arguments);
    cr_assert_eq(outcome.code, 0, "%s: %s", arguments, outcome.err);
    return strstr(outcome.err, NEVER_READ) != NULL;
}

Test(delivery, tells_extensions_from_other_endings)
{
    static const char *const cases[][2] = {
        {"a.b/c.TGA", ".TGA"}, {"x.tar.gz", ".tar.gz"}, {"x.7z", ".7z"}, {"a.b/c", ""},
        {".profile", ""},      {"libz.so.1", ""},       {"x.", ""},      {"x.y z", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        cr_assert_str_eq(input_extension(cases[i][0]), cases[i][1], "%s", cases[i][0]);
}

Test(delivery, a_replayed_file_keeps_its_extension)
{
    shell("printf abort >in/c.txt; printf abort >in/d.lst");
    struct outcome outcome = shell(HWCOV " cov -j1 -i in -o report -- " PICKY " @@");
    cr_assert_eq(outcome.code, 0, "%s", outcome.err);
    assert_contains(format("%s%s", outcome.out, outcome.err), "1 crash");
    cr_assert_not(says_unread("doctor -i in -- " PICKY " @@"));
}

Test(delivery, commands_say_when_the_input_is_never_read)
{
    cr_assert(says_unread("cov -i in -o report --input-name plain -- " PICKY " @@"));
    cr_assert(says_unread("doctor -i in --input-name plain -- " PICKY " @@"));
    cr_assert(says_unread("cov -i in -o report -- /bin/true"));
    cr_assert_not(says_unread("cov -i in -o report -- /bin/cat"));
    cr_assert_not(says_unread("cov -i in -o report -- /bin/sh -c '/bin/cat @@; true'"));
}

Test(delivery, a_fixed_path_gets_the_input_and_its_file_is_untouched)
{
    shell("printf mine >fixed.cfg");
    for (const char *const *source = (const char *const[]){"auto", "none", NULL}; *source;
         source++) {
        struct afl_client client;
        serve(&client, format("--source %s --input-path fixed.cfg -- " PICKY, *source));
        cr_assert_eq(serve_input(&client, "fail"), 77);
        cr_assert_eq(serve_input(&client, "a longer one"), 0);
        cr_assert_eq(serve_input(&client, "abort"), 128 + SIGABRT);
        afl_client_finish(&client, SIGTERM);
    }
    cr_assert_str_eq(read_file(scratch("fixed.cfg"), NULL), "mine");
}

Test(delivery, the_folder_of_a_fixed_path_need_not_exist)
{
    static const char command[] = "cov -i in -o report --input-path conf/app/rc -- /bin/cat %s";
    shell("mkdir other");
    cr_assert_not(says_unread(format(command, "conf/app/rc")));
    cr_assert_not(says_unread(format(command, "other/../conf/app/rc")));
    cr_assert(says_unread(format(command, "other/conf/app/rc")));
    cr_assert(says_unread(format(command, "app/rc")));
}

Test(delivery, options_of_hwcov_afl_carry_over_from_a_bare_afl_fuzz)
{
    require_program("afl-fuzz");
    shell("mkdir plain; printf one >plain/a");
    struct outcome outcome =
        shell("AFL_NO_UI=1 AFL_NO_AFFINITY=1 AFL_SKIP_CPUFREQ=1 "
              "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1 afl-fuzz -E 1 -t 10000 -i plain -o bare "
              "-- " HWCOV " afl --compcov --input-path fixed.cfg --crash-exit-code=77 -- " PICKY);
    cr_assert_eq(outcome.code, 0, "%s", outcome.out);
    shell("printf fail >bare/default/crashes/id:999999");
    assert_contains(shell(HWCOV " triage --no-minimize -i bare -o store -- " PICKY).out,
                    "exited with code 77");
}

Test(delivery, a_campaign_saves_how_it_gives_inputs)
{
    require_program("afl-fuzz");
    shell("mkdir plain; printf one >plain/a; printf fail >plain/b");
    const char *plan = shell("AFL_CRASH_EXITCODE=77 " HWCOV
                             " fuzz --plan -j1 --afl '-f fixed.cfg' -i plain -o fixed -- " PICKY)
                           .out;
    assert_contains(plan, "--input-path=fixed.cfg");
    cr_assert_null(strstr(plan, " -f "), "%s", plan);
    cr_assert_str_eq(shell("cat fixed/seeds/crashes/*").out, "fail");
    cr_assert_not(says_unread("cov -i fixed -o report"));
    cr_assert_not(says_unread("doctor -i fixed -- " PICKY));
    cr_assert_not(says_unread("fuzz --plan -j1 -i in -o named -- " PICKY " @@"));
    cr_assert_not(says_unread("cov -i named -o report"));
    cr_assert(says_unread("fuzz --plan -j1 -i plain -o unnamed -- " PICKY " @@"));
}

Test(delivery, a_replay_follows_the_options_of_afl_fuzz)
{
    require_program("afl-fuzz");
    shell("mkdir plain; printf one >plain/a");
    struct outcome outcome =
        shell("AFL_SKIP_CPUFREQ=1 AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1 AFL_NO_AFFINITY=1 "
              "AFL_NO_UI=1 afl-fuzz -E 10 -t 10000 -e lst -i plain -o out -- " HWCOV
              " afl -- " PICKY " @@");
    cr_assert_eq(outcome.code, 0, "%s", outcome.out);
    cr_assert_not(says_unread("cov -i out -o report -- " PICKY " @@"));
    cr_assert_not(says_unread("cov -i out/default/queue -o report -- " PICKY " @@"));
}

Test(delivery, refuses_a_name_that_leads_elsewhere)
{
    struct outcome outcome = shell(HWCOV " cov -i in -o report --input-name ../x -- " PICKY " @@");
    cr_assert_neq(outcome.code, 0);
    assert_contains(outcome.err, "no slash");
}

Test(delivery, every_exit_location_counts)
{
    shell("printf abort >a.lst; printf fail >b.lst");
    const char *run = HWCOV " run --exit libc.so.6:abort --exit libc.so.6:exit -- " PICKY;
    cr_assert_eq(shell("%s a.lst", run).code, 0);
    cr_assert_eq(shell("%s b.lst", run).code, 0);
}

/* The client's clock starts with the pid, so a run that it has been told of must be the only one
 * before the status. */
Test(delivery, no_repeat_comes_between_the_pid_and_the_status)
{
    struct afl_client client;
    shell("mkfifo gate");
    serve(&client, "-- " PROGRAMS "gated input");
    for (int run = 1; run <= 5; run++) {
        assert_ok(afl_client_begin(&client, run < 5 ? "fine" : "segv", 4));
        shell("echo >gate");
        cr_assert_eq(afl_client_wait(&client) & ~WCOREFLAG, run < 5 ? 0 : SIGSEGV);
        /* The third run is compared with a fork, and the crash is repeated. Both wait until now. */
        if (run == 3 || run == 5)
            shell("echo >gate");
    }
    afl_client_finish(&client, SIGTERM);
}
