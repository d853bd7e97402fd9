/* The judge is a sweep that has no cache. */
#include "base/cache.h"

#include <unistd.h>

#include "tests/image/fixtures.h"

static void set_up(void)
{
    setenv("XDG_CACHE_HOME", scratch("cache"), true);
    shell("cp '%s' library", system_library("libm.so.6"));
}

TestSuite(cache, .init = set_up);

/* In a store of its own, as in a new process. */
static const struct sweep *sweep_afresh(const struct module **module)
{
    static struct module_store *stores[32];
    static size_t count;
    assert_ok(module_store_create(&stores[count]));
    assert_ok(module_store_open(stores[count++], scratch("library"), module));
    return sweep_of(*module);
}

static const struct sweep *expect_true_sweep(const struct module **module)
{
    const struct sweep *cached = sweep_afresh(module);
    setenv("XDG_CACHE_HOME", scratch("library/no-folder"), true);
    const struct sweep *plain = sweep_afresh(module);
    setenv("XDG_CACHE_HOME", scratch("cache"), true);
    cr_assert_eq(cached->branches.count, plain->branches.count);
    cr_assert_eq(cached->functions.count, plain->functions.count);
    cr_assert_arr_eq(cached->branches.items, plain->branches.items,
                     plain->branches.count * sizeof(uint32_t));
    cr_assert_arr_eq(cached->functions.items, plain->functions.items,
                     plain->functions.count * sizeof(struct range));
    cr_assert_arr_eq(cached->starts, plain->starts, (plain->code.end - plain->code.start) / 8);
    return plain;
}

Test(cache, a_second_sweep_is_read_and_a_damaged_one_replaced)
{
    const struct module *module;
    expect_true_sweep(&module);
    shell("ln cache/hwcov/%s-*.sweep first; cp first whole", module->build_id);
    expect_true_sweep(&module);
    cr_expect_str_eq(shell("stat -c %%h first").out, "2\n");
    static const char *const damage[] = {
        "printf '\\377\\1' | dd of=$f bs=1 seek=5000 conv=notrunc",
        "truncate -s 1000 $f",
        ": >$f",
        "rm $f; mkfifo $f",
    };
    for (size_t i = 0; i < COUNT_OF(damage); i++) {
        cr_assert_eq(shell("f=$(echo cache/hwcov/*); %s", damage[i]).code, 0);
        expect_true_sweep(&module);
        cr_expect_eq(shell("cmp whole cache/hwcov/*").code, 0, "%s", damage[i]);
    }
}

Test(cache, a_patched_file_with_the_same_build_id_is_swept_again)
{
    const struct module *original, *patched;
    const struct sweep *before = expect_true_sweep(&original);
    size_t available, branches = before->branches.count;
    const uint8_t *branch = module_code_at(original, before->branches.items[100], &available);
    shell("cp library copy; head -c 64 /dev/zero | dd of=copy bs=1 seek=%td conv=notrunc; "
          "touch -r library copy; mv copy library",
          branch - original->bytes);
    cr_expect_neq(expect_true_sweep(&patched)->branches.count, branches);
    cr_expect_str_eq(patched->build_id, original->build_id);
}

Test(cache, the_oldest_files_go_unless_they_are_open)
{
    char *path;
    int log = cache_open_log((struct cache_key){"open", "log"}, &path);
    assert_ok(log);
    shell("cd cache/hwcov; touch -d 2001-01-01 open*; for year in 2002 2003 2004; do "
          "truncate -s %zu $year; touch -d $year-01-01 $year; done",
          CACHE_MAX_SIZE / 3);
    shell("'" HWCOV "' run --source none --module libc -- true");
    cr_expect_str_eq(shell("ls cache/hwcov | grep -v sweep").out,
                     "2003\n2004\nopen-0000000000000000.log\n");
    close(log);
    free(path);
}
