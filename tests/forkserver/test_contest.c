/* --source auto between soft and a trace unit, for which soft-pt stands. */
#include <unistd.h>

#include "tests/support/support.h"

#define AUTO "HWCOV_SOFT_PT_AS_HARDWARE=1 TMPDIR=$PWD "
#define FICKLE BUILD_ROOT "/tests/forkserver/fickle"
#define FAULTY " --pt-overflows 5"
#define SAME "soft-pt gives the same maps as soft"
#define DIFFERS "uses soft: soft-pt keeps losing trace, and so gives another map. Please send us"

static void set_up(void)
{
    cr_assert_eq(
        shell("mkdir seeds && for i in 1 2 3 4 5 6 7 8 9; do echo s$i >seeds/$i; done").code, 0);
}

TestSuite(contest, .init = set_up);

static void check_blame(bool is_blamed)
{
    cr_assert_eq(shell("ls -d hwcov-difference-* | wc -l").out[0], is_blamed ? '1' : '0');
}

static const char *examine(const char *input, const char *options)
{
    struct outcome cov = shell(
        "echo %s >seed && " AUTO HWCOV " cov -i seed -o report %s -- " FICKLE, input, options);
    cr_assert_eq(cov.code, 0, "%s", cov.err);
    return cov.err;
}

Test(contest, sound_hardware_is_judged_by_its_speed)
{
    const char *said = examine("steady", "");
    assert_contains(said, SAME ", at ");
    double speed = strtod(strstr(said, SAME ", at ") + strlen(SAME ", at "), NULL);
    cr_assert(strstr(said, "uses soft-pt: ") ? speed >= 1 : speed <= 1, "%s", said);
    check_blame(false);
}

Test(contest, a_difference_is_recorded_and_soft_gives_the_result)
{
    assert_contains(examine("steady", FAULTY), DIFFERS);
    check_blame(true);
    cr_assert_eq(shell(HWCOV " cov -i seed -o wanted --source soft -- " FICKLE).code, 0);
    cr_assert_eq(shell("cmp report/*.info wanted/*.info").code, 0);
    cr_assert_eq(
        shell("cd hwcov-difference-* && cmp input ../seed && ! cmp soft.map hardware.map").code, 0);
    assert_contains(shell(HWCOV " decode hwcov-difference-* 2>&1").out, "overflow");
}

Test(contest, a_program_that_varies_blames_no_hardware)
{
    static const char *const inputs[] = {"run", "launch", "cpus"};
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        if (strcmp(inputs[i], "cpus") == 0 && atoi(shell("nproc").out) == 1)
            continue;
        assert_contains(examine(inputs[i], FAULTY), "uses soft: the first inputs vary");
        check_blame(false);
    }
}

Test(contest, a_named_source_is_not_questioned)
{
    cr_assert_null(strstr(examine("steady", FAULTY " --source soft-pt"), "--source auto"));
    check_blame(false);
}

Test(contest, doctor_tells_the_reason)
{
    const char *report = shell(AUTO HWCOV " doctor --json -i seeds" FAULTY " -- " FICKLE).out;
    assert_contains(report, "\"why_source\": \"--source auto " DIFFERS);
    assert_contains(report, "\"source\": \"soft\"");
}

Test(contest, triage_compares_crashes)
{
    struct outcome triage = shell("echo abort >crash && " AUTO HWCOV
                                  " triage -i crash -o store --no-minimize" FAULTY " -- " FICKLE);
    assert_contains(triage.err, DIFFERS);
    assert_contains(triage.err, "new buckets: 1");
    cr_assert_eq(shell("grep -rq -e '--source' -e '\"source\": \"soft' store/*.json").code, 1);
}

Test(contest, a_campaign_keeps_its_instances_from_hardware_that_differs)
{
    static const char plan[] = " fuzz --plan --afl-fuzz true -j 2 -i seeds -o";
    struct outcome sound = shell(AUTO HWCOV "%s sound -- " FICKLE, plan);
    assert_contains(sound.err, SAME);
    cr_assert_null(strstr(sound.out, "--source"));
    struct outcome faulty = shell(AUTO HWCOV "%s faulty" FAULTY " -- " FICKLE, plan);
    assert_contains(faulty.err, DIFFERS);
    assert_contains(faulty.out, "--source=soft");
}

/* Whether the source changes before the first result, between two, or never. */
Test(contest, afl_gets_the_maps_of_soft_throughout)
{
    require_program("afl-showmap");
    static const char show[] = "afl-showmap -q -r -t 20000 -i seeds -o";
    shell("%s wanted -- " HWCOV " afl --source soft -- " FICKLE, show);
    shell(AUTO "%s sound -- " HWCOV " afl -- " FICKLE, show);
    check_blame(false);
    shell(AUTO "%s faulty -- " HWCOV " afl" FAULTY " -- " FICKLE, show);
    check_blame(true);
    struct outcome same =
        shell("test -s wanted/9 && diff -r wanted sound && diff -r wanted faulty");
    cr_assert_eq(same.code, 0, "%s", same.out);
}

/* With the dictionary, afl-fuzz would find the words that make the program vary. */
Test(contest, afl_fuzz_goes_on_with_the_faster)
{
    require_program("afl-fuzz");
    struct outcome fuzz = shell(
        AUTO "AFL_NO_UI=1 AFL_SKIP_CPUFREQ=1 AFL_NO_AFFINITY=1 AFL_NO_AUTODICT=1 "
             "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1 afl-fuzz -E 200 -t 20000 -i seeds -o out "
             "-- " HWCOV " afl -- " FICKLE);
    cr_assert_eq(fuzz.code, 0, "%s", fuzz.out);
    const char *said = read_file(scratch("out/default/hwcov.log"), NULL);
    assert_contains(said, SAME);
    assert_contains(read_file(scratch("out/default/hwcov-status.json"), NULL),
                    strstr(said, "uses soft: ") ? "\"soft\"" : "\"soft-pt\"");
    assert_contains(shell("grep stability out/default/fuzzer_stats").out, "100.00%");
}
