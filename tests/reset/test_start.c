/* --start auto, --exit auto, and the input from memory. */
#include "base/file.h"
#include "tests/reset/bed.h"

#define STARTER RESET_PROGRAMS "starter"
#define OPENER RESET_PROGRAMS "opener"
#define READER RESET_PROGRAMS "reader"

static struct bed bed;
static const enum source_kind sources[] = {SOURCE_SOFT, SOURCE_NONE};

/* Checks the first line of a run, and gives the mark of its start-up. */
static const char *run_starter(const char *input, const char *line)
{
    const char *text = bed_run(&bed, input);
    cr_assert_eq(bed.result.status, 3 << 8, "status %#x", bed.result.status);
    cr_assert(strncmp(text, line, strlen(line)) == 0, "'%s', not '%s'", text, line);
    return format("%s", strchr(text, '\n'));
}

static void expect_one_startup(const char *what, const char *first, const char *second)
{
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        for (enum reset_kind reset = RESET_FORK; reset <= RESET_SNAPSHOT; reset++) {
            bed_init(&bed, (struct target){ARGV(STARTER, what, "@@"), .source = sources[i],
                                           .reset = reset});
            const char *mark = run_starter("a", first);
            cr_assert_str_eq(run_starter("bcd", second), mark);
            bed_finish(&bed);
        }
    }
}

Test(start, runs_the_startup_once_and_keeps_its_ids_and_locks)
{
    expect_one_startup("nothing", "a 0 0\n", "bcd 0 0\n");
}

Test(start, each_run_prints_what_the_startup_did)
{
    expect_one_startup("print", "banner a 7 0\n", "banner bcd 7 0\n");
}

Test(start, the_size_is_part_of_the_input)
{
    expect_one_startup("stat", "a 1 0\n", "bcd 3 0\n");
}

Test(start, each_run_has_its_own_timer_and_pipe)
{
    expect_one_startup("timer", "a 0 1\n", "bcd 0 1\n");
    expect_one_startup("pipe", "a 0 0\n", "bcd 0 0\n");
}

static void expect_native_use(const char *what)
{
    const char *native = shell("mkdir %s; cd %s; : >in; " OPENER " %s in", what, what, what).out;
    cr_assert(native[0] >= '0' && native[0] <= '9', "%s natively: '%s'", what, native);
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        bed_init(&bed, (struct target){ARGV(OPENER, what, "@@"), .source = sources[i]});
        for (int run = 0; run < 3; run++)
            cr_assert_str_eq(bed_run(&bed, "a"), native, "%s, run %d: %s", what, run, bed.text);
        bed_finish(&bed);
    }
}

Test(start, comes_before_what_no_run_could_have_its_own_of)
{
    expect_native_use("fifo");
    expect_native_use("terminal");
    expect_native_use("watch");
    expect_native_use("temporary");
}

Test(start, a_lock_on_an_older_descriptor_lasts_for_just_the_run)
{
    expect_native_use("lock");
    expect_native_use("leave");
}

Test(start, a_signal_that_waits_there_is_pending_in_each_run)
{
    expect_native_use("pending");
    expect_native_use("sibling");
    bed_init(&bed, (struct target){ARGV(OPENER, "sibling", "@@")});
    cr_assert_str_eq(bed_run(&bed, "a"), "1\n");
    cr_assert_str_empty(runner_stats(bed.runner)->start_obstacle);
    bed_finish(&bed);
}

Test(start, at_the_entry_point_repeats_the_startup)
{
    bed_init(&bed, (struct target){ARGV(STARTER, "nothing", "@@"), .start = START_KIND_ENTRY});
    const char *mark = run_starter("a", "a 0 0\n");
    cr_assert_str_neq(run_starter("a", "a 0 0\n"), mark);
    bed_finish(&bed);
}

Test(start, falls_back_if_the_input_is_never_reached)
{
    static const struct {
        const char *what, *exit;
        int status;
    } cases[] = {{"crash", NULL, SIGSEGV}, {"end", NULL, 9 << 8}, {"nothing", "prepare", 0}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        text_list exits = {(const char *[]){cases[i].exit}, cases[i].exit != NULL};
        bed_init(&bed, (struct target){ARGV(STARTER, cases[i].what, "@@"), .exits = exits});
        bed_run(&bed, "a");
        cr_assert_eq(bed.result.status & ~WCOREFLAG, cases[i].status);
        cr_assert_str_eq(runner_stats(bed.runner)->start, "entry");
        bed_finish(&bed);
    }
}

static const uint8_t *map_of(enum start_kind start, size_t *size)
{
    bed_init(&bed, (struct target){ARGV(STARTER, "nothing", "@@"), .start = start});
    bed_run(&bed, "a");
    *size = runner_map_size(bed.runner);
    static uint8_t maps[START_KIND_ENTRY + 1][64 * KIB];
    cr_assert_leq(*size, sizeof maps[start]);
    memcpy(maps[start], bed.result.map, *size);
    bed_finish(&bed);
    return maps[start];
}

Test(start, a_map_has_the_startup_unless_asked_otherwise)
{
    size_t size;
    const uint8_t *whole = map_of(START_KIND_ENTRY, &size);
    cr_assert_arr_eq(map_of(START_KIND_DEFAULT, &size), whole, size);
    cr_assert_arr_neq(map_of(START_KIND_AUTO, &size), whole, size);
}

Test(start, exit_auto_skips_the_clean_up_and_keeps_the_status)
{
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        struct target target = {ARGV(STARTER, "nothing", "@@"), .source = sources[i]};
        bed_init(&bed, target);
        bed_run(&bed, "late");
        cr_assert_eq(WTERMSIG(bed.result.status), SIGABRT);
        bed_finish(&bed);
        target.exits = (text_list){(const char *[]){"auto"}, 1};
        bed_init(&bed, target);
        run_starter("late", "late 0 0\n");
        run_starter("a", "a 0 0\n");
        bed_finish(&bed);
    }
}

static void compare_with_real_file(struct target target, const char *redirection)
{
    unsigned seed = 1;
    bed_init(&bed, target);
    for (int round = 0; round < 100; round++) {
        uint8_t input[300];
        size_t size = 1 + (size_t)rand_r(&seed) % sizeof input;
        for (size_t i = 0; i < size; i++)
            input[i] = (uint8_t)rand_r(&seed);
        assert_ok(file_write(scratch("real"), input, size));
        cr_assert_str_eq(bed_run_bytes(&bed, input, size), shell(READER " %sreal", redirection).out,
                         "round %d", round);
    }
    bed_finish(&bed);
}

Test(input, behaves_as_a_real_file)
{
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        compare_with_real_file((struct target){ARGV(READER, "@@"), .source = sources[i]}, "");
        compare_with_real_file((struct target){ARGV(READER), .source = sources[i]}, "<");
    }
    compare_with_real_file((struct target){ARGV(READER, "@@"), .start = START_KIND_ENTRY}, "");
    compare_with_real_file((struct target){ARGV(READER, "@@"), .reset = RESET_FORK}, "");
}

Test(input, may_be_larger_than_the_channel)
{
    static char large[3 * MIB];
    bed_init(&bed, (struct target){ARGV("wc", "-c")});
    cr_assert_str_eq(bed_run(&bed, "abc"), "3\n");
    cr_assert_str_eq(bed_run_bytes(&bed, large, sizeof large), "3145728\n");
    cr_assert_str_eq(bed_run(&bed, "ab"), "2\n");
    bed_finish(&bed);
}

Test(input, reaches_the_file_only_when_a_run_needs_it)
{
    bed_init(&bed, (struct target){ARGV(READER, "@@")});
    const char *path = runner_input_path(bed.runner);
    /* Step 5 is stat, step 0 pread, and step 6 mmap. */
    assert_contains(bed_run(&bed, "\5\3"), "step 2 ");
    cr_assert_str_eq(read_file(path, NULL), RUNNER_PLACEHOLDER);
    assert_contains(bed_run(&bed, "\6\1"), "step 1 ");
    cr_assert_str_eq(read_file(path, NULL), "\6\1");
    bed_finish(&bed);
}
