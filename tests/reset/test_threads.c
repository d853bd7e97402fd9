/* Threads and ids in workers, judged against native runs. */
#include <sys/wait.h>

#include "tests/reset/bed.h"

#define IDENTITY RESET_PROGRAMS "identity"
#define POOLED RESET_PROGRAMS "pooled"
#define SOURCES SOURCE_ROOT "/tests/reset/programs/"

/* Each letter is an input, and is given twice. Gives the number of forks. */
static uint64_t compare_with_native(struct target target, const char *letters)
{
    static struct bed bed;
    bed_init(&bed, target);
    for (; *letters; letters++) {
        struct outcome native =
            shell("printf %c | %s %s", *letters, target.argv[0], target.argv[1] ?: "");
        for (int i = 0; i < 2; i++) {
            cr_assert_str_eq(bed_run_bytes(&bed, letters, 1), native.out, "%c: '%s', not '%s'",
                             *letters, bed.text, native.out);
            int status = bed.result.status;
            cr_assert_eq(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                         native.code, "%c: %#x", *letters, status);
        }
    }
    uint64_t forks = runner_stats(bed.runner)->forks;
    bed_finish(&bed);
    return forks;
}

static void compare_in_every_way(struct target target, const char *letters)
{
    for (target.source = SOURCE_SOFT; target.source <= SOURCE_NONE; target.source++) {
        target.reset = RESET_FORK;
        compare_with_native(target, letters);
        target.reset = RESET_SNAPSHOT;
        compare_with_native(target, letters);
    }
}

Test(ids, stay_those_of_the_start_point)
{
    compare_in_every_way((struct target){ARGV(IDENTITY), .entry = "run"}, "-cmt-");
}

Test(threads, of_constructors_are_in_every_run)
{
    compare_in_every_way((struct target){ARGV(POOLED)}, "-acaeafajalamapaua");
}

Test(threads, of_constructors_are_there_at_the_entry_point)
{
    compare_in_every_way((struct target){ARGV(POOLED), .start = START_KIND_ENTRY}, "-acaeafama");
}

Test(threads, may_be_first_to_read_the_input)
{
    compare_in_every_way((struct target){ARGV(POOLED, "aside")}, "-acaeafajalapa");
}

Test(threads, may_hold_the_start_point)
{
    compare_in_every_way((struct target){ARGV(POOLED, "aside"), .entry = "step"}, "-acaeafajalapa");
}

Test(threads, keep_the_snapshot)
{
    struct target target = {ARGV(POOLED), .reset = RESET_SNAPSHOT};
    for (target.source = SOURCE_SOFT; target.source <= SOURCE_NONE; target.source++)
        cr_assert_eq(compare_with_native(target, "-aeafajalamapa"), 1);
}

Test(threads, are_followed_by_a_seccomp_filter)
{
    setenv("HWCOV_SECCOMP", "1", true);
    struct target target = {ARGV(POOLED), .source = SOURCE_NONE, .reset = RESET_SNAPSHOT};
    cr_assert_eq(compare_with_native(target, "aeafajalama"), 1);
}

enum {
    LOOP_COUNT = 5 * 111 % 256 /* each of the five threads goes 111 times around a loop */
};

/* The thread that polls may count as much in one run by chance, but not in three. */
static size_t find_loop_slot(struct bed *bed)
{
    size_t size = numbering_layout(runner_numbering(bed->runner))->size, found = size;
    uint8_t *runs = calloc(size, 1);
    cr_assert_not_null(runs);
    for (int run = 1; run <= 3; run++) {
        bed_run_bytes(bed, "a", 1);
        for (size_t slot = 0; slot < size; slot++)
            if (bed->result.map[slot] == LOOP_COUNT && ++runs[slot] == 3)
                found = slot;
    }
    free(runs);
    cr_assert_lt(found, size);
    return found;
}

Test(threads, are_traced)
{
    static struct bed bed;
    struct target target = {ARGV(POOLED)};
    for (target.source = SOURCE_SOFT; target.source < SOURCE_NONE; target.source++) {
        for (target.reset = RESET_FORK; target.reset <= RESET_SNAPSHOT; target.reset++) {
            bed_init(&bed, target);
            size_t slot = find_loop_slot(&bed);
            for (const char *letter = "fa-a"; *letter; letter++) {
                bed_run_bytes(&bed, letter, 1);
                cr_assert_eq(bed.result.map[slot] == LOOP_COUNT, *letter == 'a');
            }
            bed_finish(&bed);
        }
    }
}

Test(threads, go_on_between_turns_of_a_loop)
{
    static struct bed bed;
    struct target target = {ARGV(POOLED, "aside"), .persistent = "step"};
    for (target.source = SOURCE_SOFT; target.source <= SOURCE_NONE; target.source++) {
        bed_init(&bed, target);
        assert_contains(bed_run(&bed, "a"), "member 1 5 ");
        cr_assert_str_eq(bed_run(&bed, "j"), "1\n");
        assert_contains(bed_run(&bed, "a"), "changed 2 10 ");
        bed_run(&bed, "e");
        cr_assert_eq(bed.result.status, 7 << 8);
        assert_contains(bed_run(&bed, "a"), "member 1 5 ");
        bed_finish(&bed);
    }
}

static const char *resources(pid_t pid)
{
    return shell("ls /proc/%d/fd | wc -l; ls /proc/%d/task | wc -l", pid, pid).out;
}

static long mapping_count(pid_t pid)
{
    return strtol(shell("wc -l </proc/%d/maps", pid).out, NULL, 10);
}

/* The threads are caught in all kinds of places as the runs end. */
Test(threads, leave_nothing_behind)
{
    static struct bed bed;
    const char *letters = "-aefjlmpu";
    struct target target = {ARGV(POOLED), .reset = RESET_SNAPSHOT};
    for (target.source = SOURCE_SOFT; target.source <= SOURCE_NONE; target.source++) {
        bed_init(&bed, target);
        const char *wanted = format("%s", bed_run(&bed, "a"));
        const char *before = resources(bed_pid(&bed));
        long mappings = mapping_count(bed_pid(&bed));
        unsigned seed = 1;
        for (int i = 0; i < 150; i++) {
            bed_run_bytes(&bed, &letters[rand_r(&seed) % strlen(letters)], 1);
            cr_assert(WIFEXITED(bed.result.status) && WEXITSTATUS(bed.result.status) < 8, "%#x",
                      bed.result.status);
            if (i % 3 == 2)
                cr_assert_str_eq(bed_run(&bed, "a"), wanted);
        }
        bed_run(&bed, "a");
        cr_assert_str_eq(resources(bed_pid(&bed)), before);
        /* The agent keeps its memory for as many threads as have run at once. */
        cr_assert_lt(mapping_count(bed_pid(&bed)), mappings + 40);
        cr_assert_eq(runner_stats(bed.runner)->forks, 1);
        bed_finish(&bed);
    }
}

Test(threads, of_constructors_run_without_a_forkserver)
{
    static const char *const sources[] = {"soft", "soft-pt", "none"};
    const char *native = shell("printf a | " POOLED).out;
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        const char *run = format(HWCOV " run --source %s --", sources[i]);
        cr_assert_str_eq(shell("printf a | %s " POOLED, run).out, native);
        cr_assert_str_eq(shell("printf a | %s env " POOLED, run).out, native);
        cr_assert_str_eq(shell("printf a | %s " POOLED " aside",
                               format(HWCOV " run --source %s --entry step --", sources[i]))
                             .out,
                         native);
    }
}

static void compare_runtime(const char *build, const char *letters)
{
    struct outcome built = shell("%s", build);
    cr_assert_eq(built.code, 0, "%s", built.err);
    struct target target = {ARGV(scratch("program"))};
    compare_in_every_way(target, letters);
    target.reset = RESET_SNAPSHOT;
    cr_assert_eq(compare_with_native(target, letters), 1);
}

Test(runtimes, openmp)
{
    compare_runtime("gcc -fopenmp -o program " SOURCES "openmp.c", "abc");
}

Test(runtimes, glib)
{
    compare_runtime("gcc -o program " SOURCES "glib.c $(pkg-config --cflags --libs glib-2.0)",
                    "abc");
}

Test(runtimes, go)
{
    require_program("go");
    compare_runtime("GOCACHE=${GOCACHE:-$PWD/cache} go build -o program " SOURCES "goroutines.go",
                    "agspa");
}

/* It stops the threads that /proc lists, and looks them up by the ids that it has stored. */
Test(runtimes, leak_sanitizer)
{
    cr_assert_eq(shell("gcc -fsanitize=leak -o program " SOURCES "holder.c").code, 0);
    setenv("LSAN_OPTIONS", "symbolize=0:exitcode=23", true);
    compare_with_native((struct target){ARGV(scratch("program")), .source = SOURCE_SOFT}, "-l");
}

Test(runtimes, xz_keeps_its_snapshot)
{
    require_program("xz");
    static struct bed bed;
    bed_init(&bed,
             (struct target){ARGV("xz", "-T2", "-0", "--block-size=4"), .source = SOURCE_SOFT});
    size_t size;
    shell("printf 'three blocks' | xz -T2 -0 --block-size=4 >native");
    const char *native = read_file(scratch("native"), &size);
    for (int i = 0; i < 50; i++) {
        bed_run(&bed, "three blocks");
        cr_assert(bed.result.status == 0 && memcmp(bed.text, native, size) == 0, "run %d", i);
    }
    /* From 5.6, xz confines itself, which no process can take back. */
    const char *why_fork = runner_stats(bed.runner)->why_fork;
    if (strcmp(runner_stats(bed.runner)->reset, "snapshot") != 0)
        assert_contains(why_fork, "it calls landlock_");
    bed_finish(&bed);
}
