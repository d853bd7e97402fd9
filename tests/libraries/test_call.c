/* Libraries and libFuzzer's executables as targets. */
#include <sys/wait.h>
#include <zlib.h>

#include "tests/reset/bed.h"

#define RECORDS BUILD_ROOT "/tests/libraries/librecords.so"
#define HARNESS BUILD_ROOT "/tests/libraries/librecords-harness.so"
#define UNPACK "unpack(buffer:16, ref:16, data, size)"
#define UNCOMPRESS "uncompress(buffer:65536, ref:65536, data, size)"
#define each_source(source) \
    for (enum source_kind source = SOURCE_SOFT; source <= SOURCE_NONE; source++)

static struct bed bed;

Test(call, passes_every_kind_of_argument_afresh)
{
    each_source(source)
    {
        bed_init(&bed,
                 (struct target){ARGV(RECORDS), .source = source,
                                 .call = " show (text,size, -1.5, \"a,(\\\"\\x41\\101@@\", -1, "
                                         "0x10, NULL, 4, 5, ref:size, Buffer: 3)"});
        pid_t pid = bed_pid(&bed);
        cr_assert_str_eq(bed_run(&bed, "first"), "first 5 -1.50 a,(\"AA@@ -1 16 0 4 5 5 0\n");
        cr_assert_str_eq(bed_run(&bed, "2"), "2 1 -1.50 a,(\"AA@@ -1 16 0 4 5 1 0\n");
        cr_assert_eq(bed_pid(&bed), pid);
        bed_finish(&bed);
        bed_init(&bed, (struct target){ARGV(RECORDS), .source = source, .call = UNPACK});
        cr_assert_str_eq(bed_run(&bed, "a"), "1 a\n");
        cr_assert_str_eq(bed_run(&bed, ""), "1 \n");
        bed_finish(&bed);
    }
}

Test(call, has_buffers_that_the_heap_checker_bounds)
{
    each_source(source)
    {
        bed_init(&bed, (struct target){ARGV(RECORDS), .source = source, .heap.leaks = true,
                                       .call = "unpack(buffer:13, ref:13, data, size)"});
        bed_run(&bed, "fine");
        cr_assert_eq(bed.result.status, 0);
        bed_run(&bed, "Write");
        cr_assert(WIFSIGNALED(bed.result.status));
        bed_run(&bed, "Read");
        cr_assert(WIFSIGNALED(bed.result.status));
        bed_finish(&bed);
    }
}

Test(call, finds_a_library_as_the_loader_does_and_covers_only_that)
{
    uint8_t packed[64];
    uLongf size = sizeof packed;
    cr_assert_eq(compress(packed, &size, (const uint8_t *)"text", 4), Z_OK);
    FILE *file = fopen(scratch("packed"), "w");
    cr_assert(file && fwrite(packed, size, 1, file) == 1 && fclose(file) == 0);
    cr_assert_str_eq(shell(HWCOV " run --call '" UNCOMPRESS "' -- libz.so.1 packed").err,
                     "uncompress returned 0 (0)\n");
    assert_contains(shell("echo junk | " HWCOV " run --call '" UNCOMPRESS "' -- libz.so.1").err,
                    format("returned %d", Z_DATA_ERROR));
    bed_init(&bed, (struct target){ARGV("libz.so.1"), .call = UNCOMPRESS});
    const struct space *space = runner_space(bed.runner);
    for (size_t i = 0; i < space_count(space); i++)
        cr_assert_eq(space_at(space, i)->in_scope,
                     !strncmp(space_at(space, i)->module->name, "libz.", 5));
    bed_finish(&bed);
    struct outcome run =
        shell("mkdir 'a b' lib && cp " RECORDS " 'a b' && cp " RECORDS " lib && "
              "printf A | " HWCOV " run --call 'hidden(data, size)' -- 'a b/librecords.so' && "
              "printf B | LD_LIBRARY_PATH=lib " HWCOV " run --call \"librecords+0x$(nm " RECORDS
              " | sed -n 's/ t hidden$//p')(data, size)\" -- librecords.so");
    cr_assert_str_eq(run.err, "the function returned 65 (0x41)\nthe function returned 66 (0x42)\n");
}

Test(call, takes_a_harness_as_it_is)
{
    bed_init(&bed, (struct target){ARGV(HARNESS, "--strict")});
    cr_assert_str_eq(bed_run(&bed, "a"), "--strict turn 1: 1 a\n");
    cr_assert_str_eq(bed_run(&bed, "b"), "--strict turn 2: 1 b\n");
    bed_finish(&bed);
    cr_assert_str_eq(shell("printf c | " HWCOV " run -- " HARNESS).out, "none turn 1: 1 c\n");
}

Test(call, loops_over_a_libfuzzer_executable)
{
    require_program("clang");
    struct outcome built =
        shell("clang -DHARNESS -fsanitize=fuzzer-no-link -fPIC -c -o harness.o " SOURCE_ROOT
              "/tests/libraries/programs/records.c && clang -fsanitize=fuzzer "
              "harness.o -o fuzzer && clang -shared harness.o -o instrumented.so && "
              "strip -o stripped fuzzer && clang -fsanitize=fuzzer -no-pie -s harness.o -o fixed");
    cr_assert_eq(built.code, 0, "%s", built.err);
    const char *const *commands[] = {ARGV(scratch("fuzzer")), ARGV(scratch("fuzzer"), "@@"),
                                     ARGV(scratch("instrumented.so")), ARGV(scratch("stripped")),
                                     ARGV(scratch("fixed"))};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        bed_init(&bed, (struct target){commands[i]});
        cr_assert_str_eq(bed_run(&bed, "a"), "none turn 1: 1 a\n");
        cr_assert_str_eq(bed_run(&bed, "b"), "none turn 2: 1 b\n");
        bed_run(&bed, "\x51\x7d\xc0\x5e");
        cr_assert_eq(WTERMSIG(bed.result.status), SIGABRT);
        bed_finish(&bed);
    }
    /* Its runtime looks up functions that are missing, before the C library has started. */
    struct outcome run = shell("mkdir in && printf R > in/read && " HWCOV
                               " triage --heap -i in -o store -- ./stripped");
    assert_contains(run.out, "heap-buffer-overflow");
}

Test(call, is_saved_for_triage_regress_and_cov)
{
    struct outcome run = shell(
        "mkdir in && printf '\\121\\175\\300\\136' > in/abort && printf W > in/write && " HWCOV
        " triage --call '" UNPACK "' -i in -o store -- " RECORDS);
    assert_contains(run.out, "heap-buffer-overflow in unpack");
    assert_contains(shell("grep native store/abort*/crash.json").out, "fails");
    assert_contains(shell("grep native store/heap*/crash.json").out, "passes");
    run = shell(HWCOV " regress store");
    assert_contains(run.out, "abort");
    run = shell("printf x > in/write && " HWCOV " cov --call '" UNPACK
                "' -i in -o report -- " RECORDS " >&2 && grep -h ^FNDA report/*.info");
    assert_contains(run.out, "FNDA:2,unpack");
    assert_contains(run.out, "FNDA:0,show");
    cr_assert_null(strstr(run.out, "hwcov_call"));
}

Test(call, needs_no_seeds_or_folder_and_gets_cmplog)
{
    require_program("afl-fuzz");
    struct outcome run = shell(HWCOV " fuzz --plan --call '" UNPACK "' -- " RECORDS);
    cr_assert_eq(run.code, 0, "%s", run.err);
    /* The cheaper faults begin with another letter, and are no crashes without --heap. */
    run = shell("AFL_BENCH_UNTIL_CRASH=1 AFL_NO_UI=1 AFL_SKIP_CPUFREQ=1 AFL_NO_AFFINITY=1 "
                "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1 afl-fuzz -s 1 -E 20000 -t 5000 -c 0 -i "
                "hwcov-out/seeds/queue -o out -- " HWCOV " afl --call '" UNPACK "' -- " RECORDS
                " >&2; head -qc 4 out/default/crashes/id*");
    cr_assert_str_eq(run.out, "\x51\x7d\xc0\x5e", "%s", run.err);
}

Test(call, refuses_bad_input_by_name)
{
    static const char *const cases[][3] = {
        {"unpack", RECORDS, "write FUNCTION(ARG, ...)"},
        {"unpack(data", RECORDS, "write FUNCTION(ARG, ...)"},
        {"(data)", RECORDS, "write FUNCTION(ARG, ...)"},
        {"unpack(data, lenght)", RECORDS, "argument 2 is 'lenght'; write data, size"},
        {"unpack(data,)", RECORDS, "argument 2 is ''"},
        {"unpack(data, \"a)", RECORDS, "no closing quote"},
        {"unpack(data, \"\\q\")", RECORDS, "an escape"},
        {"unpack(data, buffer:-1)", RECORDS, "'buffer:-1'"},
        {"unpack(data, buffer:0x40000001)", RECORDS, "up to 1073741824 bytes"},
        {"unpack(size)", RECORDS, "no argument takes the input"},
        {"unpack(data,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6)", RECORDS, "up to 16 arguments"},
        {"unpak(data)", RECORDS, "librecords.so has unpack"},
        {"unpack(data)", "libhwcov-absent.so.9", "libhwcov-absent.so.9: the loader finds no such"},
        {"main(data)", HWCOV, "it is a program"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct outcome run = shell(HWCOV " run --call '%s' -- %s", cases[i][0], cases[i][1]);
        cr_assert_neq(run.code, 0);
        assert_contains(run.err, cases[i][2]);
    }
    assert_contains(shell(HWCOV " run -- " RECORDS).err, "--call");
    assert_contains(shell(HWCOV " run -- libz.so.1").err, "--call");
}
