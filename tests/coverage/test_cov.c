/* The commands cov, merge and diff. */
#include "arch/host.h"
#include "forkserver/input/corpus.h"
#include "tests/coverage/fixture.h"

static void build_maze(void)
{
    build_app("maze.c", "-O1 -g");
    make_inputs("in", "a b c d h ab cd zz hh");
}

Test(cov, covers_a_stripped_binary_as_it_does_the_whole_one)
{
    build_maze();
    must(COV " -i in -o whole -- ./app && strip app && " COV " -i in -o stripped -- ./app");
    json_t *whole = read_report("whole"), *stripped = read_report("stripped");
    json_t *named = report_function(whole, "choose");
    json_t *unnamed = report_function(stripped, format("sub_%s", text_at(named, "offset") + 2));
    assert_number(unnamed, "calls", 13);
    cr_assert(json_equal(json_at(named, "executed"), json_at(unnamed, "executed")));
    cr_assert(json_equal(json_at(whole, "totals/blocks"), json_at(stripped, "totals/blocks")));
    must("test -e whole/lcov.info && test ! -e stripped/lcov.info");
}

Test(cov, keeps_what_crashes_and_hangs_ran_and_counts_what_it_skips)
{
    build_app("maze.c", "-O0 -g");
    make_inputs("in", "be");
    must("truncate -s %zu in/huge && ln -s nowhere in/dangling", CORPUS_MAX_INPUT_SIZE + 1);
    assert_contains(must(COV " -t 600000 -i in -o out -- ./app"), "1 run; 1 crashed; 2 skipped");
    assert_number(report_function(read_report("out"), "leaf"), "calls", 1);
    /* On a busy machine, the run needs longer to get to its loop. */
    make_inputs("hangs", "bg");
    must("for limit in 100 1000 20000; do " COV " -t $limit -i hangs -o out -- ./app | grep -q "
         "'1 run; 1 timed out' && grep -qx DA:%ld,1 out/lcov.info && exit; done; false",
         line_of("maze.c", "endless"));
}

Test(cov, leaves_out_linkage_stubs_and_needs_only_line_tables)
{
    must("echo 'int puts(); int main(int n, char **v) { return puts(*v); }' > a.c && "
         "clang -w -gline-tables-only %s -Wl,-z,lazy a.c -o app",
         host_isa() == ISA_X86_64 ? "-fcf-protection -Wl,-z,ibtplt" : "-Wl,-z,pac-plt");
    must(
        COV
        " -o out -- ./app && grep -qx FNDA:1,main out/lcov.info && ! grep -q sub_ out/report.json");
}

Test(cov, takes_every_instance_of_an_afl_folder_in_order_of_time)
{
    build_maze();
    must("mkdir -p afl/one/queue/.state afl/one/crashes afl/two/queue afl/two/crashes.old "
         "afl/two/hangs"
         " && cd afl && touch one/fuzzer_stats two/fuzzer_stats notes one/crashes/README.txt"
         " one/queue/.state/x && printf z > one/queue/id:0,time:0"
         " && printf b > one/queue/id:1,sync:two && printf c > one/queue/id:2,time:900"
         " && printf b > two/queue/id:1,time:70 && printf e > two/crashes.old/id:0,time:5000");
    must(COV " -i afl -o all -- ./app && " COV " --queue-only -i afl -o queue -- ./app");
    json_t *report = read_report("all");
    assert_number(report, "runs/runs", 5);
    assert_number(read_report("queue"), "runs/runs", 4);
    json_int_t first = number_at(report_function(report, "leaf"), "first_input");
    assert_contains(text_at(report, format("inputs/%lld", first)), "two/queue/id:1,time:70");
    assert_number(report, "growth/1/time_ms", 70);
    assert_number(report, "growth/3/blocks", number_at(report, "totals/blocks/covered"));
}

Test(cov, needs_only_the_folder_of_a_campaign)
{
    require_program("afl-fuzz");
    build_maze();
    must(HWCOV " fuzz --plan --source soft -j 1 -i in -o campaign -- ./app");
    must("mkdir elsewhere && cd elsewhere && " HWCOV " cov -i ../campaign");
    assert_number(report_function(read_report("elsewhere/hwcov-report"), "leaf"), "calls", 4);
}

Test(cov, follows_the_children_of_one_command)
{
    build_maze();
    must(COV " --module app -o out -- sh -c './app < in/ab; ./app < in/b & wait'");
    json_t *report = read_report("out");
    assert_number(report_function(report, "main"), "calls", 2);
    assert_number(report_function(report, "leaf"), "calls", 3);
}

Test(cov, leaves_a_valid_part_when_interrupted)
{
    must("mkdir in && echo : > in/1 && echo 'echo > ready; read go < go' > in/2 && "
         "echo 'sleep 5' > in/3");
    struct outcome outcome =
        shell("mkfifo ready go; " COV " -j 1 -t 100000 --data-only -i in -o out -- sh @@ & "
              "read line < ready; kill -INT $!; echo > go; wait $!");
    /* The second run may end before another thread has taken the signal. */
    bool has_second = strstr(outcome.err, "lack 1 input\n");
    assert_refused(outcome, 1,
                   has_second ? "interrupted" : "interrupted: the results lack 2 inputs");
    assert_contains(must(HWCOV " merge -o report out"),
                    has_second ? "2 runs; 1 not run" : "1 run; 2 not run");
}

Test(cov, applies_thresholds_and_appends_to_the_history)
{
    build_maze();
    must(COV " -i in -o out --fail-under 50 --fail-under lines=50.5%% -- ./app");
    assert_refused(shell(HWCOV " merge -o out --fail-under functions=100 out"), 1, "is under 100%");
    assert_refused(shell(HWCOV " merge -o out --fail-under half out"), 2, "not 'half'");
    cr_assert_str_eq(must("wc -l < out/history.jsonl"), "2\n");
    cr_assert(json_equal(json_at(parse_json(must("head -1 out/history.jsonl")), "totals"),
                         json_at(read_report("out"), "totals")));
    /* Version 1 may gain members, but loses none. */
    json_t *line = parse_json(must("head -1 out/history.jsonl")), *value;
    json_t *sample = parse_json(read_file(SAMPLES "history-1.jsonl", NULL));
    const char *key;
    json_object_foreach (sample, key, value)
        cr_expect_eq(json_typeof(json_at(line, key)), json_typeof(value), "%s", key);
}

Test(cov, takes_no_folder_twice_nor_its_own_results)
{
    must("mkdir -p in/0 && cd in && for i in $(seq 28); do mkdir $i && ln -s ../$i $((i - 1))/a && "
         "ln -s ../$i $((i - 1))/b; done && echo > 28/input");
    for (int round = 0; round < 2; round++)
        must(COV " --data-only -i in -o in/out -- true && grep -qx 'runs 1' in/out/coverage.hwcov");
}

Test(cov, keeps_the_history_whole_after_a_kill_or_a_full_disk)
{
    must(COV " -o out -- true && printf '{\"cut' > log");
    must(HWCOV " merge --history log -o out out");
    assert_number(parse_json(must("sed -n 2p log")), "version", 1);
    /* The limit falls inside the next line. */
    must("truncate -s $((4096 * 512 - 9)) log");
    assert_refused(shell("trap '' XFSZ; ulimit -f 4096; " HWCOV " merge --history log -o out out"),
                   1, "cannot append");
    must("test $(wc -c < log) = $((4096 * 512 - 9))");
}

Test(cov, explains_bad_usage)
{
    must("mkdir empty && touch input");
    assert_refused(shell(HWCOV " merge '" SAMPLES "coverage-1.hwcov'"), 2, "-o DIR");
    assert_refused(shell(COV " -o out -- cat @@"), 2, "give the inputs with -i");
    assert_refused(shell(COV " -i input --shard 0/2 -o out -- true"), 2, "from 1 to N");
    assert_refused(shell(COV " -i absent -o out -- true"), 1, "absent");
    assert_refused(shell(COV " -i empty -o out -- true"), 1, "has no inputs");
    assert_refused(shell(HWCOV " cov --source none -o out -- true"), 2, "gives no coverage");
}

Test(merge, gives_the_same_file_however_the_work_was_split)
{
    require_program("parallel");
    build_maze();
    must(COV " -j 1 -i in -o whole -- ./app && " COV " -j 3 -i in -o cores -- ./app");
    must("HOME=$PWD parallel --will-cite " COV
         " --shard {}/3 --data-only -i in -o shard-{} -- ./app"
         " ::: 1 2 3");
    must(HWCOV " merge -o ab shard-1 shard-2 && " HWCOV " merge -o ab_c ab shard-3");
    must(HWCOV " merge -o cb shard-3 shard-2 && " HWCOV " merge -o a_cb shard-1 cb/coverage.hwcov");
    must("for other in cores ab_c a_cb; do cmp whole/coverage.hwcov $other/coverage.hwcov || exit; "
         "done; cmp whole/report.json cores/report.json && cmp ab_c/report.json a_cb/report.json");
    /* Shards have no verdicts for the frontier. */
    must(HWCOV " merge -o plain whole && rm plain/verdicts.hwcov && " HWCOV
               " merge -o plain plain && cmp plain/report.json ab_c/report.json");
}

/* Merges the shards two at a time, in a random tree, into the folder "part-0". */
static void merge_at_random(unsigned count, unsigned short *seed)
{
    for (; count > 1; count--) {
        long other = nrand48(seed) % (count - 1);
        must(HWCOV " merge --data-only -o both part-%u part-%ld && rm -r part-%u part-%ld && "
                   "mv both part-%ld",
             count - 1, other, count - 1, other, other);
    }
}

Test(merge, is_associative_on_random_corpora)
{
    build_app("maze.c", "-O1");
    for (unsigned round = 0; round < 3; round++) {
        unsigned short seed[3] = {round, 1, 2};
        unsigned shards = 3 + round;
        char words[12 * 4] = {0};
        for (size_t i = 0; i < sizeof words - 1; i++)
            words[i] = (char)(i % 4 == 3 ? ' ' : 'a' + nrand48(seed) % 6);
        must("rm -rf in part-0");
        make_inputs("in", words);
        must(COV " --data-only -i in -o whole -- ./app");
        for (unsigned i = 0; i < shards; i++)
            must(COV " --data-only --shard %u/%u -i in -o part-%u -- ./app", i + 1, shards, i);
        merge_at_random(shards, seed);
        must("cmp whole/coverage.hwcov part-0/coverage.hwcov");
    }
}

Test(merge, refuses_another_build_by_name)
{
    build_maze();
    must(COV " -i in -o old -- ./app && mkdir kept && mv app kept");
    build_app("maze.c", "-O2 -Wl,--build-id=none");
    must(COV " -i in -o new -- ./app");
    const char *message =
        "old/coverage.hwcov and new/coverage.hwcov are from different builds of app";
    assert_refused(shell(HWCOV " merge -o both old new"), 1, message);
    assert_refused(shell(HWCOV " frontier old"), 1, "old/coverage.hwcov is from another build");
    must("test ! -e both && " HWCOV " frontier --binary kept old");
}

Test(diff, shows_what_was_gained_and_lost)
{
    build_maze();
    must(COV " -i in/b -o old -- ./app && " COV " -i in/c -o new -- ./app");
    const char *text = must(HWCOV " diff old new"), *lost = strstr(text, "Lost: 1 functions");
    assert_contains(text, "Gained: 1 functions");
    cr_assert(strstr(text, "compare (app+") < lost && strstr(text, "leaf (app+") > lost);
    json_t *diff = parse_json(must(HWCOV " diff --json old new"));
    cr_assert_eq(number_at(diff, "gained/blocks") - number_at(diff, "lost/blocks"),
                 number_at(read_report("new"), "totals/blocks/covered") -
                     number_at(read_report("old"), "totals/blocks/covered"));
    assert_refused(shell(HWCOV " diff --fail-on-loss old new"), 1, "coverage was lost");
    assert_contains(must(HWCOV " diff --fail-on-loss old old"), "Gained: 0 functions, 0 blocks");
}
