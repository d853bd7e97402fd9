/* Snapshots, judged against forking. */
#include <sys/wait.h>
#include <time.h>

#include "tests/reset/bed.h"

#define RESIDUE RESET_PROGRAMS "residue"
#define PARSER RESET_PROGRAMS "parser"

enum {
    INPUTS = 1000
};

typedef size_t (*input_maker)(uint8_t *input, unsigned *seed, const char *sample);

static size_t make_letters(uint8_t *input, unsigned *seed, UNUSED const char *sample)
{
    size_t size = rand_r(seed) % 8;
    for (size_t i = 0; i < size; i++)
        input[i] = rand_r(seed) % 60 ? 'a' + rand_r(seed) % 18 : "TFLUXS"[rand_r(seed) % 6];
    return size;
}

static size_t make_mutant(uint8_t *input, unsigned *seed, const char *sample)
{
    static const char *content;
    static size_t size;
    content = content ?: read_file(sample, &size);
    memcpy(input, content, size);
    for (int changes = rand_r(seed) % 4; changes; changes--)
        input[rand_r(seed) % size] = rand_r(seed);
    return size;
}

static void compare_resets(struct target target, input_maker make, const char *sample, int inputs)
{
    static struct bed forked, reused;
    target.date = target_date(&target);
    target.reset = RESET_FORK;
    bed_init(&forked, target);
    target.reset = RESET_SNAPSHOT;
    bed_init(&reused, target);
    size_t map_size = numbering_layout(runner_numbering(forked.runner))->size;
    unsigned seed = 1;
    for (int i = 0; i < inputs; i++) {
        static uint8_t input[64 * KIB];
        size_t size = make(input, &seed, sample);
        /* The first run translates, which on a busy machine takes long enough to move the clock. */
        for (int runs = i ? 1 : 2; runs; runs--) {
            bed_run_bytes(&forked, input, size);
            bed_run_bytes(&reused, input, size);
        }
        cr_assert_str_eq(reused.text, forked.text, "input %d:\n%s\nnot\n%s", i, reused.text,
                         forked.text);
        cr_assert_eq(reused.result.status, forked.result.status, "input %d", i);
        cr_assert(memcmp(reused.result.map, forked.result.map, map_size) == 0, "input %d", i);
    }
    cr_assert_lt(runner_stats(reused.runner)->forks, (uint64_t)inputs / 5);
    bed_finish(&forked);
    bed_finish(&reused);
}

Test(snapshot, takes_back_every_kind_of_state)
{
    compare_resets((struct target){ARGV(RESIDUE, "@@"), .source = SOURCE_SOFT}, make_letters, NULL,
                   INPUTS);
}

Test(snapshot, works_on_native_code)
{
    compare_resets((struct target){ARGV(RESIDUE, "@@"), .source = SOURCE_NONE}, make_letters, NULL,
                   INPUTS);
}

Test(snapshot, works_from_a_late_entry)
{
    for (enum source_kind source = SOURCE_SOFT; source <= SOURCE_NONE; source++)
        compare_resets((struct target){ARGV(RESIDUE, "@@"), .source = source, .entry = "work"},
                       make_letters, NULL, INPUTS / 5);
}

Test(snapshot, takes_back_the_start_of_a_static_program)
{
    compare_resets((struct target){ARGV(RESIDUE "-static", "@@"), .source = SOURCE_NONE},
                   make_letters, NULL, INPUTS / 5);
}

Test(snapshot, takes_back_writes_to_a_large_heap)
{
    compare_resets(
        (struct target){ARGV(RESET_PROGRAMS "large"), .source = SOURCE_SOFT, .entry = "work"},
        make_letters, NULL, INPUTS / 10);
}

Test(snapshot, agrees_on_readelf)
{
    require_program("readelf");
    shell("echo 'int f(int x) { return x + 1; }' | cc -xc -c -o sample -");
    compare_resets((struct target){ARGV("readelf", "-a", "@@"), .source = SOURCE_SOFT}, make_mutant,
                   scratch("sample"), INPUTS);
}

Test(snapshot, agrees_on_xmllint)
{
    require_program("xmllint");
    shell("echo '<!DOCTYPE a [<!ENTITY e \"x\">]><a b=\"c\" xmlns:n=\"u\"><n:d>&e;</n:d><!-- f "
          "--></a>' >sample");
    compare_resets((struct target){ARGV("xmllint", "-"), .source = SOURCE_SOFT}, make_mutant,
                   scratch("sample"), INPUTS);
}

static const char *resources(pid_t pid)
{
    return shell("ls /proc/%d/fd | wc -l; grep VmSize /proc/%d/status; wc -l </proc/%d/maps", pid,
                 pid, pid)
        .out;
}

Test(snapshot, leaks_nothing)
{
    static struct bed bed;
    bed_init(&bed,
             (struct target){ARGV(RESIDUE, "@@"), .source = SOURCE_SOFT, .reset = RESET_SNAPSHOT});
    bed_run(&bed, "acdjkmnoq");
    pid_t pid = bed_pid(&bed);
    const char *before = resources(pid);
    for (int i = 0; i < 2000; i++)
        bed_run(&bed, "acdjkmnoq");
    cr_assert_eq(bed_pid(&bed), pid);
    cr_assert_str_eq(resources(pid), before);
    bed_finish(&bed);
}

Test(snapshot, a_worker_killed_between_runs_costs_no_input)
{
    static struct bed bed;
    bed_init(&bed, (struct target){ARGV(PARSER), .source = SOURCE_SOFT, .reset = RESET_SNAPSHOT});
    for (int i = 0; i < 50; i++) {
        kill(bed_pid(&bed), SIGKILL);
        assert_contains(bed_run(&bed, "x"), "call 1: x");
        cr_assert_eq(bed.result.status, 2 << 8);
    }
    bed_finish(&bed);
}

Test(snapshot, a_timeout_is_followed_by_a_fresh_fork)
{
    static struct bed bed;
    bed_init(&bed, (struct target){ARGV(PARSER), .source = SOURCE_SOFT});
    pid_t pid = bed_pid(&bed);
    assert_ok(runner_run(bed.runner, "hang", 4, 50, &bed.result));
    cr_assert(bed.result.timed_out);
    cr_assert_neq(bed_pid(&bed), pid);
    assert_contains(bed_run(&bed, "x"), "call 1: x");
    bed_finish(&bed);
}

Test(automatic, keeps_snapshots_that_work)
{
    static struct bed bed;
    bed_init(&bed, (struct target){ARGV(RESIDUE, "@@"), .source = SOURCE_SOFT});
    for (int i = 0; i < 200; i++)
        bed_run(&bed, "abc");
    cr_assert_str_eq(runner_stats(bed.runner)->reset, "snapshot");
    cr_assert_lt(runner_stats(bed.runner)->forks, 10);
    bed_finish(&bed);
}

Test(automatic, forks_when_runs_cannot_be_undone_and_says_why)
{
    static struct bed bed;
    bed_init(&bed, (struct target){ARGV(RESIDUE, "@@"), .source = SOURCE_SOFT});
    for (int i = 0; i < 40; i++)
        bed_run(&bed, "F");
    cr_assert_str_eq(runner_stats(bed.runner)->reset, "fork");
    assert_contains(runner_stats(bed.runner)->why_fork, "processes");
    bed_finish(&bed);
}

/* A shell can tell that it is the process of the last run. */
Test(automatic, forks_when_snapshots_disagree)
{
    static struct bed bed;
    const char *last = scratch("last");
    shell("echo 0 >last");
    const char *script = "read -r pid rest </proc/self/stat; read -r last <$0; echo $pid >$0; "
                         "[ $pid = $last ]";
    bed_init(&bed, (struct target){ARGV("dash", "-c", script, last), .source = SOURCE_SOFT,
                                   .start = START_KIND_ENTRY, .files = FILES_REAL});
    for (int i = 0; i < 20; i++)
        bed_run(&bed, "");
    assert_contains(runner_stats(bed.runner)->why_fork, "other paths");
    bed_finish(&bed);
}

Test(clock, is_fixed_but_advances)
{
    static struct bed first, second;
    require_program("perl");
    const char *script =
        "$t = time; print \"$t \", rand(), \"\\n\"; select(undef, undef, undef, 1.1);"
        "print time > $t ? 'later' : 'stuck'";
    bed_init(&first, (struct target){ARGV("perl", "-e", script), .source = SOURCE_SOFT});
    bed_init(&second, (struct target){ARGV("perl", "-e", script), .source = SOURCE_NONE});
    assert_contains(bed_run(&first, ""), "later");
    cr_assert_str_eq(strchr(bed_run(&second, ""), ' '), strchr(first.text, ' '));
    cr_assert_lt(labs(strtol(first.text, NULL, 10) - time(NULL)), 700);
    bed_finish(&first);
    bed_finish(&second);
}
