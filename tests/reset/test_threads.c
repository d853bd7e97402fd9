/* Threads and ids in workers, judged against native runs. */
#include <sys/wait.h>

#include "tests/reset/bed.h"

#define IDENTITY RESET_PROGRAMS "identity"

/* Each letter is an input, and is given twice. */
static void compare_with_native(struct target target, const char *letters)
{
    static struct bed bed;
    bed_init(&bed, target);
    for (; *letters; letters++) {
        struct outcome native = shell("printf %c | %s", *letters, target.argv[0]);
        for (int i = 0; i < 2; i++) {
            cr_assert_str_eq(bed_run_bytes(&bed, letters, 1), native.out, "%c: '%s', not '%s'",
                             *letters, bed.text, native.out);
            int status = bed.result.status;
            cr_assert_eq(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
                         native.code, "%c: %#x", *letters, status);
        }
    }
    bed_finish(&bed);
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
