/* Threads and ids in workers, judged against native runs. */
#include <sys/wait.h>

#include "tests/reset/bed.h"

#define IDENTITY RESET_PROGRAMS "identity"
#define POOLED RESET_PROGRAMS "pooled"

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
