/* Random file operations give the same results on private files as natively on real ones. */
#include "tests/reset/bed.h"

#define OPERATIONS BUILD_ROOT TARGETS_OF("files") "operations"
#define MAKE_TREE                                                                            \
    "mkdir -p $t/d/e $t/d/d $t/e && cd $t && echo one >a && echo two >b && echo three >d/a " \
    "&& echo four >d/e/b && ln -s d l && ln -s a m && ln -s e d/l && ln -s n d/m && "        \
    "touch -d @5 a b d/a d/e/b"
#define DESCRIBE_TREE "find tree -printf '%%p %%y %%m %%s %%n %%T@ %%C@ %%l\\n' | sort"

static void assert_same_lines(const char *found, const char *wanted, unsigned seed)
{
    size_t same = 0;
    while (found[same] && found[same] == wanted[same])
        same++;
    size_t from = same - MIN(same, 80);
    cr_assert_eq(found[same], wanted[same], "seed %u gives\n%.120s\n\nand natively\n%.120s", seed,
                 found + from, wanted + from);
}

static void compare(struct target target, const char *early_steps)
{
    unsigned seeds = strtoul(getenv("HWCOV_FILE_SEEDS") ?: "40", NULL, 10);
    shell("t=tree; " MAKE_TREE);
    const char *before = shell(DESCRIBE_TREE).out;
    static struct bed bed;
    target.argv = ARGV(OPERATIONS, "@@", early_steps);
    target.directory = scratch("tree");
    bed_init(&bed, target);
    for (unsigned seed = 1; seed <= seeds; seed++) {
        struct outcome native =
            shell("rm -rf copy; echo %u >seed; t=copy; " MAKE_TREE " && " OPERATIONS " ../seed %s",
                  seed, early_steps);
        cr_assert_eq(native.code, 0);
        assert_same_lines(bed_run(&bed, format("%u", seed)), native.out, seed);
    }
    bed_finish(&bed);
    cr_assert_str_eq(shell(DESCRIBE_TREE).out, before);
}

Test(operations, in_a_snapshot)
{
    compare((struct target){.reset = RESET_SNAPSHOT}, "0");
}

Test(operations, in_native_code_after_a_fork)
{
    compare((struct target){.source = SOURCE_NONE, .reset = RESET_FORK}, "0");
}

Test(operations, after_others_before_the_start)
{
    compare((struct target){.reset = RESET_SNAPSHOT}, "60");
}

Test(operations, after_others_before_the_start_in_forks)
{
    compare((struct target){.reset = RESET_FORK}, "150");
}
