/* With the real afl-fuzz. Campaigns end after a number of runs, never of seconds. */
#include "campaign/status.h"
#include "tests/triage/support.h"

#define PATIENT "--timeout 60000 "
#define BRIEF "fuzz -o out " PATIENT "--afl '-E 50' "

static void copy_build(const char *name)
{
    cr_assert_eq(shell("rm -f 'my program'; cp '" PROGRAMS "%s' 'my program'; cp '" PROGRAMS
                       "'libfaults*.so .",
                       name)
                     .code,
                 0);
}

Test(campaign, from_a_stripped_program_to_regression_tests)
{
    require_program("afl-fuzz");
    static const char *const faults[] = {"!N", "!A", "!O", "!D", "!S", "!E"};
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        shell("echo '\"%s\"' >>words", faults[i]);
    write_inputs("seeds", "abcd");
    copy_build("faults");
    const char *log = hwcov(0, "fuzz -i seeds -o out -j 2 -x words " PATIENT
                               "--afl '-D -s 1 -E 2500' -- './my program' @@")
                          .err;
    assert_contains(log, "starting main, heap");
    cr_expect_null(strstr(log, "warning"), "%s", log);
    assert_contains(log, "stability 100.0%");

    /* From another folder, with nothing but the campaign. */
    cr_assert_eq(
        shell("cd seeds && '" HWCOV "' triage -i ../out " PATIENT "&& mv ../out/triage ../store")
            .code,
        0);
    json_t *buckets =
        json_object_get(parse_json(hwcov(0, "triage -o store --format json").out), "buckets");
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        cr_expect_str_eq(input_of(bucket_for(buckets, faults[i])), faults[i]);

    copy_build("faults-fixed");
    assert_contains(hwcov(0, "regress store --update --ticket BUG-7").out,
                    " 3 fixed, 0 regressed\n");
    hwcov(0, "regress store");
    copy_build("faults");
    assert_contains(hwcov(1, "regress store").out, " 0 fixed, 3 regressed\n");
}

Test(campaign, resumes_and_notices_a_changed_target)
{
    require_program("afl-fuzz");
    write_inputs("seeds", "abcd !D");
    copy_build("faults");
    assert_contains(hwcov(0, BRIEF "-j 1 -i seeds --exclude 'libfaults*' -- './my program' @@").err,
                    "seeds that crash or hang: 1");
    const char *log = hwcov(0, BRIEF "-j 1").err;
    assert_contains(log, "resuming");
    cr_expect_null(strstr(log, "has changed"), "%s", log);
    assert_contains(read_file(scratch("out/main/fuzzer_stats"), NULL), "--exclude=libfaults*");
    copy_build("faults-fixed");
    assert_contains(hwcov(0, BRIEF "-j 1").err, "the target has changed: my program");
    assert_contains(hwcov(0, "triage -i out --no-minimize " PATIENT).out,
                    "arithmetic in my program+0x");
}

/* afl-fuzz deletes them if it finds no figures, or if the name for their backup is taken. */
Test(campaign, resuming_deletes_no_crash_or_hang)
{
    require_program("afl-fuzz");
    write_inputs("seeds", "abcd");
    hwcov(0, BRIEF "-j 1 -i seeds -- " FAULTS);
    static const char *const mishaps[] = {
        "rm fuzzer_stats",
        ": >fuzzer_stats",
        ("now=$(date +%s); seq -f @%.0f $now $((now + 300)) | date -f - +%F-%T | while read -r t; "
         "do echo crashes.$t/x hangs.$t/x; done | xargs mkdir -p"),
    };
    for (size_t i = 0; i < COUNT_OF(mishaps); i++) {
        struct outcome outcome =
            shell("cd out/main && touch crashes/id:kept hangs/id:kept && %s", mishaps[i]);
        cr_assert_eq(outcome.code, 0, "%s", outcome.err);
        hwcov(0, BRIEF "-j 1");
        cr_expect_str_eq(shell("find out -name id:kept | wc -l").out, format("%zu\n", 2 * i + 2));
    }
    hwcov(0, BRIEF "-j 1 --plan >plan");
    shell("cd out/main && touch crashes/id:planned && rm fuzzer_stats");
    cr_assert_eq(shell("sh plan").code, 0);
    cr_expect_str_eq(shell("find out -name id:planned | wc -l").out, "1\n");
    assert_contains(hwcov(0, "cov -i out -o coverage >/dev/null; cat coverage/*.hwcov").out,
                    "-2/id:kept");
}

Test(campaign, a_dictionary_that_loses_words_is_named_with_the_cause)
{
    require_program("afl-fuzz");
    write_inputs("seeds", "abcd");
    static const struct {
        const char *content, *options;
        int code;
        const char *message;
    } cases[] = {
        {"# plain\\nGET\\nPUT\\n", "-x words", 1, "loads no word: line 2 is not \"WORD\""},
        {"GET\\n", "--afl '-x words'", 1, "loads no word: line 1 is not"},
        {"\"%0129d\"\\n", "-x words", 1, "line 1 is longer than"},
        {"a@2=\"GET\"\\n", "-x words@1", 1, "line 1 needs a higher level"},
        {"\\377\\376\"\\0", "-x words", 1, "save it as UTF-8"},
        {"%0129d", "-x folder", 1, "each file of a folder is one word"},
        {"# nothing\\n", "-x words", 0, "loads no word: it is empty"},
        {"\"GET\"\\n\"PUT\",\\n", "-x words", 0, "loads only 1 of its 2 words: line 2"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        shell("printf '%s' >words; mkdir -p folder; cp words folder", cases[i].content);
        const char *command = format(BRIEF "-j 1 -i seeds --plan %s -- " FAULTS, cases[i].options);
        assert_contains(hwcov(cases[i].code, command).err, cases[i].message);
    }
}

Test(campaign, a_dictionary_from_a_text_editor_loads_whole)
{
    require_program("afl-fuzz");
    write_inputs("seeds", "abcd");
    shell("printf '\\357\\273\\277\"GET\"\\r\\nname@1 = \"café\"\\r\\n\"a\\tb\"' >words");
    const char *log = hwcov(0, BRIEF "-j 1 -i seeds -x words@1 -- " FAULTS).err;
    cr_expect_null(strstr(log, "warning"), "%s", log);
    assert_contains(read_file(scratch("out/logs/main.log"), NULL), "Loaded 3 extra tokens");
    assert_contains(shell("cat out/*.dict").out, "\"caf\\xc3\\xa9\"");
}

/* The disk is a small tmpfs that only this test sees. It fills up as afl-fuzz starts. */
Test(campaign, a_full_disk_is_named_and_the_campaign_resumes)
{
    require_program("afl-fuzz");
    if (shell("mkdir disk && unshare -rm mount -t tmpfs none disk").code != 0)
        cr_skip_test("this user may not mount a tmpfs in a namespace");
    write_inputs("seeds", "abcd");
    struct outcome outcome = shell(
        "cat >filler <<'END'\n#!/bin/sh\ncat /dev/zero >disk/fill\nexec afl-fuzz \"$@\"\nEND\n"
        "chmod +x filler; unshare -rm sh <<'END'\n"
        "mount -t tmpfs -o size=4m none disk && ln -s disk/out out && mkdir disk/out\n"
        "'" HWCOV "' " BRIEF "-j 1 -i seeds --afl-fuzz ./filler -- " FAULTS "; echo $?\n"
        "for command in 'cov -i seeds -o disk/report' 'triage -i seeds -o disk/store' "
        "'run --record disk/recording' 'run --edges disk/edges'; do\n"
        "'" HWCOV "' $command -- '" PROGRAMS
        "faults' seeds/* 2>&1 | grep -c 'No space left'; done\n"
        "rm disk/fill; '" HWCOV "' " BRIEF "-j 1; echo $?\nEND");
    assert_contains(outcome.err, "the campaign stopped: cannot write");
    assert_contains(outcome.err, "the disk is full");
    cr_expect_str_eq(outcome.out, "1\n1\n1\n1\n1\n0\n", "%s%s", outcome.out, outcome.err);
}

Test(campaign, an_interrupt_stops_every_instance)
{
    require_program("afl-fuzz");
    write_inputs("seeds", "abcd");
    struct outcome outcome = shell(
        "'" HWCOV "' fuzz -i seeds -o out -j 2 " PATIENT "-- " FAULTS " 2>log & pid=$!\n"
        "until [ -s out/main/fuzzer_stats ] && [ -s out/heap/fuzzer_stats ]; do\n"
        "grep -E 'warning|error' log && break; sleep 0.05; done\n"
        "'" HWCOV "' fuzz -o out; instances=$(awk '/^fuzzer_pid/ {print $3}' out/*/fuzzer_stats)\n"
        "kill -INT $pid; wait $pid; echo \"code $?\"; for each in $instances; do [ -d /proc/$each "
        "] && echo alive; done");
    cr_expect_str_eq(outcome.out, "code 0\n", "%s%s", outcome.out, outcome.err);
    assert_contains(outcome.err, "another hwcov is fuzzing");
    assert_contains(hwcov(0, "fuzz -o out --status").out, "reset ");
}

Test(campaign, a_plan_runs_anywhere)
{
    require_program("afl-fuzz");
    write_inputs("seeds", "abcd");
    shell("ln -s '" PROGRAMS "faults' \"$(printf 'it\\047s\\n\\033 $(x)')\"");
    const char *plan = hwcov(0, BRIEF "-i seeds -j 12 --plan -- ./it* @@ >plan; cat plan").out;
    cr_expect_str_eq(shell("wc -l <plan").out, "12\n");
    cr_expect_null(strchr(plan, '\033'));
    static const char *const parts[] = {"-M main",   "-c 0",       "--heap",
                                        "--compcov", "-p exploit", "-S heap-2"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        assert_contains(plan, parts[i]);
    struct outcome outcome = shell("lines=$(sed -n '3p;5p' plan); cd /; sh -ec \"$lines\"");
    cr_assert_eq(outcome.code, 0, "%s", outcome.out);
    assert_contains(hwcov(0, "fuzz -o out --status").out, " of 2 instances");
}

Test(campaign, trouble_is_named)
{
    require_program("afl-fuzz");
    write_inputs("seeds", "abcd");
    write_inputs("bad", "!D");
    assert_contains(hwcov(2, "fuzz -o out -- " FAULTS).err, "needs seeds");
    assert_contains(hwcov(2, "fuzz -i seeds -o out --time soon -- " FAULTS).err, "--time needs");
    assert_contains(hwcov(1, "fuzz -i seeds -o out --afl-fuzz nothing -- " FAULTS).err,
                    "cannot find nothing");
    assert_contains(hwcov(1, "fuzz -i seeds -o out -- ./nothing").err, "nothing");
    cr_expect_neq(shell("test -e out").code, 0);
    assert_contains(hwcov(1, BRIEF "-j 1 -i bad -- " FAULTS).err, "every seed crashes");
    assert_contains(hwcov(2, BRIEF "-j 1 -i seeds --afl '-S mine'").err, "take that out");
    assert_contains(hwcov(1, BRIEF "-j 1 --afl '-p wrong'").err, "Unknown -p power schedule");
    assert_contains(hwcov(0, BRIEF "-j 1 -i seeds --plan -- '" PROGRAMS "faults' /dev/null").err,
                    "put @@");
}

Test(campaign, version_1_of_the_saved_target_is_read)
{
    require_program("afl-fuzz");
    write_inputs("seeds", "abcd");
    copy_build("faults");
    shell("mkdir out; cp '" SAMPLES "/hwcov-target.json' out");
    assert_contains(hwcov(0, "fuzz -i seeds -o out -j 1 --plan").out,
                    "'--module=my*' --map-size=65536");
    shell("sed -i s/map-size/no-such/ out/hwcov-target.json");
    assert_contains(hwcov(1, "triage -i out").err, "no option --no-such");
}

Test(campaign, replays_get_the_variables_of_the_campaign)
{
    require_program("afl-fuzz");
    write_inputs("seeds", "abcd !D");
    struct outcome outcome = shell("AFL_PRELOAD=libm.so.6 AFL_TARGET_ENV=\"A='b c' D=e\" '" HWCOV
                                   "' " BRIEF "-i seeds --plan -- "
                                   "sh -c 'read -r line; [ \"$line $A$D $LD_PRELOAD\" != \"!D b ce "
                                   "libm.so.6\" ] || kill -ILL $$'");
    assert_contains(outcome.err, "seeds that crash or hang: 1");
    assert_contains(hwcov(0, "triage -i out --no-heap --no-minimize " PATIENT).out,
                    "illegal-instruction");
}

Test(campaign, status_takes_the_fresher_figures)
{
    shell("mkdir -p out/main/crashes out/main/crashes.2020 out/compcov; cd out/main; touch "
          "crashes/README.txt "
          "crashes/id:0 crashes.2020/id:0\n"
          "printf 'start_time : 1\\nexecs_done : 10\\nexecs_per_sec : inf\\nstability : "
          "98.50%%%%\\nedges_found : 5\\n' >fuzzer_stats\n"
          "printf '# relative_time, execs_per_sec, total_execs, edges_found\\n5, 40.5, 200, "
          "7\\n10, 4' >plot_data\n"
          "echo '{\"source\": \"pt\", \"reset\": \"fork\", \"lost_runs\": 3}' >hwcov-status.json\n"
          "printf '\\nexecs_done : 50\\nexecs_ps_last_min : 9.5\\nedges_found : 99\\n' "
          ">../compcov/fuzzer_stats");
    struct campaign_status status;
    assert_ok(campaign_status_read(scratch("out"), &status));
    cr_expect_eq(status.runs, 250);
    cr_expect_eq(status.speed, 50);
    cr_expect_eq(status.edges, 7);
    cr_expect_eq(status.crashes, 2);
    cr_expect_eq(status.lost_runs, 3);
    cr_expect_eq(status.stability, 98.5);
    cr_expect_str_eq(status.source, "pt");
}

/* The seed has a fault that does not crash. afl-fuzz may find others beside it. */
Test(campaign, one_instance_checks_memory_too)
{
    require_program("afl-fuzz");
    write_inputs("seeds", "abcd !O");
    copy_build("faults");
    const char *log = hwcov(0, BRIEF "-j 1 --no-solver -i seeds -- './my program' @@").err;
    assert_contains(log, "memory checks: ");
    cr_expect_eq(
        shell("for each in out/main/crashes.checked/*; do cmp -s 'seeds/!O' $each && exit; done")
            .code,
        0);
    assert_contains(hwcov(0, "triage -i out --no-minimize " PATIENT).out, "heap-buffer-overflow");
}

Test(campaign, stops_at_the_first_new_crash)
{
    require_program("afl-fuzz");
    write_inputs("seeds", "abcd");
    shell("echo '\"!D\"' >words");
    const char *log =
        hwcov(3, "fuzz -i seeds -o out -j 1 -x words --no-solver --stop-on-crash " PATIENT
                 "--afl '-D -s 1' -- " FAULTS)
            .err;
    assert_contains(log, "an input crashes");
    assert_contains(log, "hwcov triage -i");
    /* Those of earlier sessions do not count, but a new seed does. */
    hwcov(0, BRIEF "-j 1 --no-solver --stop-on-crash -- cat @@");
    write_inputs("more", "!N");
    hwcov(3, "fuzz -i more -o out -j 1 --no-solver --stop-on-crash " PATIENT "-- " FAULTS);
}

#define STALLING "fuzz -i seeds -o out --stop-on-stall 1 --no-checks " PATIENT

/* Neither has any other limit. */
Test(slow_campaign, stops_once_coverage_has_stalled)
{
    require_program("afl-fuzz");
    write_inputs("seeds", "abcd");
    assert_contains(hwcov(0, STALLING "-j 1 --no-solver -- wc -c @@").err,
                    "no instance has found a new edge");
    hwcov(0, STALLING "-j 1 --plan >plan");
    cr_assert_eq(shell("sh plan").code, 0);
}

Test(campaign, seeds_keep_their_names_and_move_with_it)
{
    require_program("afl-fuzz");
    shell("mkdir seeds; printf abcd >'seeds/my first.txt'; printf efgh >seeds/b.partial-ABCDEF; "
          "printf ijkl >seeds/$(printf %%0250d 7)");
    hwcov(0, BRIEF "-j 1 --no-solver -i seeds -- " FAULTS);
    hwcov(0, BRIEF "-j 1 --no-solver");
    /* When newer versions of afl-fuzz resume, they may write a space as an underscore. */
    static const char names[] = "ls %s | sed -n 's/.*\\(orig:\\|-[0-9a-f]\\{16\\}-\\)0*//p' | grep "
                                "-v ^id: | tr _ ' ' | sort";
    static const char expected[] = "7\nb.partial-ABCDEF\nmy first.txt\n";
    assert_contains(shell("ls out/seeds/queue").out, "my first.txt");
    cr_expect_str_eq(shell(names, "out/seeds/queue").out, expected);
    cr_expect_str_eq(shell(names, "out/main/queue").out, expected);

    hwcov(0, "cov -i out -o beside --data-only");
    shell("rm -r seeds; cp -r beside out/inside; mv out renamed");
    hwcov(0, "frontier --seeds 1000 -o best-1 beside");
    shell("mkdir -p far/away; mv renamed far/away");
    hwcov(0, "frontier --seeds 1000 -o best-2 far/away/renamed/inside");
    assert_contains(hwcov(1, "frontier -o none beside").err, "-i");
    hwcov(0, "frontier --seeds 1000 -o best-3 -i far/away/renamed beside");
    for (int i = 1; i <= 3; i++)
        cr_expect_str_eq(shell(names, format("best-%d", i)).out, expected);
}
