/* What exists at the start point, and what runs do to it, judged against native runs. */
#include "base/file.h"
#include "tests/reset/bed.h"

#define MAPPINGS \
    RESET_PROGRAMS "mappings", "@@", RESET_PROGRAMS "libearly.so", RESET_PROGRAMS "liblate.so"
#define OBJECTS RESET_PROGRAMS "objects", "@@"
#define SETTINGS RESET_PROGRAMS "settings", "@@"

enum {
    INPUTS = 150,
    MOST_ACTIONS = 6
};

/* Pairs of a letter and a number. */
static size_t make_actions(char *input, const char *letters, unsigned *seed)
{
    size_t size = 2 * (rand_r(seed) % (MOST_ACTIONS + 1));
    for (size_t i = 0; i < size; i += 2) {
        input[i] = letters[rand_r(seed) % strlen(letters)];
        input[i + 1] = (char)('0' + rand_r(seed) % 75);
    }
    input[size] = '\0';
    return size;
}

static const char *run_natively(const char *const *argv, const char *input)
{
    const char *command = argv[0];
    assert_ok(file_write(scratch("native-input"), input, strlen(input)));
    while (*++argv)
        command = format("%s %s", command, strcmp(*argv, "@@") == 0 ? "native-input" : *argv);
    return shell("exec %s", command).out;
}

/* Gives the number of forks. */
static uint64_t compare_with_native(struct target target, const char *letters, int inputs)
{
    static struct bed bed;
    target.entry = "work";
    bed_init(&bed, target);
    unsigned seed = 1;
    for (int i = 0; i < inputs; i++) {
        char input[2 * MOST_ACTIONS + 1];
        make_actions(input, letters, &seed);
        const char *native = run_natively(target.argv, input);
        cr_assert_str_not_empty(native);
        cr_assert_str_eq(bed_run(&bed, input), native, "input %d, %s:\n%s\nnot\n%s", i, input,
                         bed.text, native);
    }
    uint64_t forks = runner_stats(bed.runner)->forks;
    bed_finish(&bed);
    return forks;
}

Test(mappings, survive_whatever_a_run_does_to_them)
{
    for (enum source_kind source = SOURCE_SOFT; source <= SOURCE_NONE; source++) {
        struct target target = {ARGV(MAPPINGS), .source = source, .reset = RESET_SNAPSHOT};
        cr_assert_eq(compare_with_native(target, "abcdefghijklmnop", INPUTS), 1);
    }
}

Test(mappings, follow_advice_on_forks_only_in_the_programs_own)
{
    for (enum reset_kind reset = RESET_FORK; reset <= RESET_SNAPSHOT; reset++)
        compare_with_native((struct target){ARGV(MAPPINGS), .source = SOURCE_SOFT, .reset = reset},
                            "hF", INPUTS / 5);
}

Test(objects, are_alike_in_every_run_with_every_reset)
{
    for (enum reset_kind reset = RESET_FORK; reset <= RESET_SNAPSHOT; reset++) {
        for (enum source_kind source = SOURCE_SOFT; source <= SOURCE_NONE; source++) {
            struct target target = {ARGV(OBJECTS), .source = source, .reset = reset};
            uint64_t forks = compare_with_native(target, "abcdefghijklmnopq", INPUTS / 2);
            cr_assert(reset == RESET_FORK || forks == 1, "%lu forks", forks);
        }
    }
}

Test(objects, are_alike_after_a_crash_or_a_kill)
{
    struct target target = {ARGV(OBJECTS), .source = SOURCE_SOFT};
    cr_assert_gt(compare_with_native(target, "abcdefghijklmnopqKS", INPUTS / 2), 10);
}

Test(settings, are_taken_back_without_a_fork)
{
    for (enum source_kind source = SOURCE_SOFT; source <= SOURCE_NONE; source++) {
        struct target target = {ARGV(SETTINGS), .source = source, .reset = RESET_SNAPSHOT};
        cr_assert_eq(compare_with_native(target, "abcdefghijk", INPUTS / 2), 1);
    }
}

Test(settings, that_wait_for_the_kernel_reach_it_before_an_exec)
{
    struct target target = {ARGV(SETTINGS), .source = SOURCE_SOFT, .reset = RESET_SNAPSHOT};
    cr_assert_gt(compare_with_native(target, "bcX", 12), 1);
}

Test(settings, that_end_snapshots_are_named_with_their_caller)
{
    for (enum source_kind source = SOURCE_SOFT; source <= SOURCE_NONE; source++) {
        static struct bed bed;
        bed_init(&bed, (struct target){ARGV(SETTINGS), .source = source, .entry = "work"});
        for (int i = 0; i < 40; i++)
            bed_run(&bed, "U0");
        assert_contains(runner_stats(bed.runner)->why_fork,
                        "it calls unshare from settings:leave_for_good");
        assert_contains(runner_stats(bed.runner)->why_fork, "--exit");
        bed_finish(&bed);
    }
}

Test(doctor, says_why_it_would_fork)
{
    shell("printf U0 >seed");
    assert_contains(shell(HWCOV " doctor -i seed -- " RESET_PROGRAMS "settings @@").out,
                    "will fork: it calls unshare from settings:leave_for_good");
}

Test(doctor, shows_how_runs_differ)
{
    shell("printf V0 >seed");
    const char *text = shell(HWCOV " doctor -i seed -- " RESET_PROGRAMS "settings @@").out;
    assert_contains(text, "Snapshot and fork DIFFER");
    assert_contains(text, "a fork exits with 0\n      a snapshot exits with 3");
    assert_contains(text, "output line 1, a fork: not registered");
    assert_contains(text, "output line 1, a snapshot: registered");
    assert_contains(text, " in notice_earlier_run, to 0x");
    assert_contains(text, ": 1 times in a fork, 0 in a snapshot");
}

static long faults_of(pid_t pid)
{
    return atol(shell("cut -d' ' -f10 /proc/%d/stat", pid).out);
}

Test(mappings, that_are_new_in_each_run_cost_no_faults)
{
    static struct bed bed;
    bed_init(&bed, (struct target){ARGV(MAPPINGS), .source = SOURCE_SOFT, .entry = "work",
                                   .reset = RESET_SNAPSHOT});
    for (int i = 0; i < 5; i++)
        bed_run(&bed, "i0j7a0p9");
    long before = faults_of(bed_pid(&bed));
    for (int i = 0; i < 100; i++)
        bed_run(&bed, "i0j7a0p9");
    cr_assert_lt(faults_of(bed_pid(&bed)) - before, 20);
    cr_assert_eq(runner_stats(bed.runner)->forks, 1);
    bed_finish(&bed);
}
