/* --replace, on translated and on native code. */
#include "tests/reset/bed.h"

#define FOLDER BUILD_ROOT "/tests/libraries/"
#define LICENSED FOLDER "licensed"
#define STAND_INS FOLDER "libstand-ins.so"
#define DONGLE FOLDER "libdongle.so"

static const char *const ways[] = {"--source soft", "--source soft-pt", "--source none"};

static void expect_everywhere(const char *options, const char *input, const char *expected)
{
    for (size_t i = 0; i < 2 * COUNT_OF(ways); i++) {
        struct outcome run = shell("printf '%s' | " HWCOV " run %s %s -- " LICENSED "%s", input,
                                   ways[i / 2], options, i % 2 ? "-static" : "");
        cr_assert_str_eq(run.out, expected, "%s, static %zu: '%s' %s", ways[i / 2], i % 2, run.out,
                         run.err);
    }
}

Test(replace, returns_a_number)
{
    cr_assert_str_eq(shell("printf abc | " LICENSED).out, "0 63 0 3 3\n");
    expect_everywhere("--replace check_licence=return:1 --replace weigh=return:-0x100000000 "
                      "--replace tiny=return:7",
                      "abc", "1 -4294967296 7 3 3\n");
}

Test(replace, returns_a_number_to_a_constructor)
{
    for (size_t i = 0; i < COUNT_OF(ways); i++) {
        struct outcome run =
            shell("printf abc | DONGLE_CHECKS=1 " HWCOV " run %s --call 'probe_hardware(text)' "
                  "--replace probe_hardware=return:9 -- " DONGLE,
                  ways[i]);
        assert_contains(run.out, "9 ");
        assert_contains(format("%s%s", run.out, run.err), "returned 9");
        cr_assert_null(strstr(run.out, "6 "), "%s", run.out);
    }
}

Test(replace, calls_the_original)
{
    const char *options = "--replace check_licence=" STAND_INS ":lenient --replace weigh=" STAND_INS
                          ":heavier --replace tiny=" STAND_INS ":next";
    expect_everywhere(options, "K9", "[1]1 1126 1 2 2\n");
    expect_everywhere(options, "yes", "[1]1 1126 1 3 3\n");
}

Test(replace, links_with_a_static_program_that_has_a_relative_path)
{
    struct outcome run = shell("cd " FOLDER " && printf d | " HWCOV
                               " run --replace drain=libstand-ins.so:once -- ./licensed-static");
    cr_assert_str_eq(run.out, "10\n", "%s", run.err);
}

Test(replace, tells_a_loop_from_a_call)
{
    expect_everywhere("--replace drain=" STAND_INS ":once", "d", "10\n");
}

Test(replace, keeps_the_registers_that_callers_rely_on)
{
    expect_everywhere("--replace tiny=" STAND_INS ":noisy", "h", "123456789 177\n");
}

Test(replace, follows_an_ifunc)
{
    expect_everywhere("--replace strlen=" STAND_INS ":longer", "Long", "0 63 0 104 104\n");
}

Test(replace, is_not_entered_twice_after_a_signal)
{
    expect_everywhere("--clock real --replace weigh=" STAND_INS ":heavier", "s", "300600000\n");
}

Test(replace, reaches_a_library_that_each_run_loads)
{
    const char *texts[] = {"probe_hardware=" STAND_INS ":present", "strlen=" STAND_INS ":longer"};
    static struct bed bed;
    for (enum source_kind source = SOURCE_SOFT; source <= SOURCE_NONE; source++) {
        bed_init(&bed, (struct target){ARGV(LICENSED, DONGLE), .source = source,
                                       .replacements = {texts, COUNT_OF(texts)}});
        for (int run = 0; run < 4; run++)
            cr_assert_str_eq(bed_run(&bed, "Lo"), "0 63 0 102 102 -204\n");
        bed_finish(&bed);
    }
}

Test(replace, gives_one_map_with_every_source_and_covers_only_what_ran)
{
    const char *options = "--replace check_licence=" STAND_INS ":lenient";
    struct outcome run = shell(
        "mkdir in && printf K9 > in/a && for s in soft soft-pt; do " HWCOV
        " cov --source $s %s -i in -o $s -- " LICENSED " || exit; done; printf yes > in/a && " HWCOV
        " cov %s -i in -o skipped -- " LICENSED " && grep -h FNDA.*check_licence soft/*.info "
        "soft-pt/*.info skipped/*.info > counts && cmp soft/*.info soft-pt/*.info",
        options, options);
    cr_assert_eq(run.code, 0, "%s%s", run.out, run.err);
    cr_assert_str_eq(read_file(scratch("counts"), NULL),
                     "FNDA:1,check_licence\nFNDA:1,check_licence\nFNDA:0,check_licence\n");
}

Test(replace, is_named_by_triage_which_tries_without)
{
    struct outcome run =
        shell("mkdir in && printf '!' > in/real && cp " STAND_INS " . && "
              "printf yeX > in/needs && " HWCOV " triage --replace tiny=./libstand-ins.so:next "
              "--replace check_licence=return:1 -i in -o store -- " LICENSED);
    assert_contains(run.out,
                    "--replace check_licence=return:1; without the replacement, it passes");
    run = shell("cd / && " HWCOV " regress %s", scratch("store"));
    assert_contains(run.out, "abort");
    run = shell(HWCOV " triage --replace tiny=return:1 -i in -o other -- " LICENSED);
    assert_contains(run.out, "without the replacement, it fails too");
    /* In the original, which the replacement has called. */
    run = shell(HWCOV " triage --replace check_licence=" STAND_INS
                      ":lenient -i in/real -o third -- " LICENSED);
    assert_contains(run.out, "without the replacement, it fails too");
    assert_contains(run.out, "main");
}

Test(replace, triage_tells_of_a_program_that_does_not_start_without)
{
    struct outcome run =
        shell("printf a > in && DONGLE_INSISTS=1 " HWCOV " triage --replace "
              "probe_hardware=return:1 --call 'use_hardware(text)' -i in -o store -- " DONGLE);
    cr_assert_eq(run.code, 0, "%s", run.err);
    assert_contains(run.out, "the program does not start");
}

Test(replace, refuses_bad_input_by_name)
{
    static const char *const cases[][2] = {
        {"tiny", "write LOCATION=return:N or LOCATION=FILE.so:SYMBOL"},
        {"tiny=return:many", "'many' is no integer"},
        {"tiny=nowhere.so:f", "cannot open nowhere.so"},
        {"tiny=" LICENSED ":main", "is no shared object"},
        {"tiny=" STAND_INS ":lenent", "libstand-ins.so has lenient"},
        {"check_license=return:1", "licensed has check_licence"},
        {"tiny=return:1 --replace licensed:tiny=return:2", "are one function"},
        {"tiny=" STAND_INS ":next --replace weigh=" STAND_INS ":next", "only one original"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct outcome run = shell(HWCOV " run --replace %s -- " LICENSED, cases[i][0]);
        cr_assert_neq(run.code, 0);
        assert_contains(run.err, cases[i][1]);
    }
    struct outcome run =
        shell("strip -o bare " LICENSED "-static && " HWCOV " run --replace 0x$(nm " LICENSED
              "-static | sed -n 's/ T tiny$//p')=" STAND_INS ":next -- ./bare");
    assert_contains(run.err, "bare is static and names no such symbol");
}
