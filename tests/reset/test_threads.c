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
    compare_in_every_way((struct target){ARGV(IDENTITY), .entry = "run"}, "-ct-");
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
    compare_runtime("gcc -o program " SOURCES "glib.c $(pkg-config --cflags --libs glib-2.0)", "abc");
}

Test(runtimes, go)
{
    require_program("go");
    compare_runtime("GOCACHE=${GOCACHE:-$PWD/cache} go build -o program " SOURCES "goroutines.go", "agspa");
}

Test(runtimes, xz_keeps_its_snapshot)
{
    require_program("xz");
    static struct bed bed;
    bed_init(&bed, (struct target){ARGV("xz", "-T2", "-0", "--block-size=4"), .source = SOURCE_SOFT});
    size_t size;
    shell("printf 'three blocks' | xz -T2 -0 --block-size=4 >native");
    const char *native = read_file(scratch("native"), &size);
    for (int i = 0; i < 50; i++) {
        bed_run(&bed, "three blocks");
        cr_assert(bed.result.status == 0 && memcmp(bed.text, native, size) == 0, "run %d", i);
    }
    cr_assert_str_eq(runner_stats(bed.runner)->reset, "snapshot", "%s", runner_stats(bed.runner)->why_fork);
    bed_finish(&bed);
}
