#include <unistd.h>

#include "base/text.h"
#include "forkserver/input/delivery.h"
#include "tests/support/support.h"

#define ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})

enum {
    NULL_FD = 1000
};

static struct target target;
static struct delivery delivery;
static struct channel_block channel;

static void finish(void)
{
    delivery_finish(&delivery);
}

TestSuite(delivery, .fini = finish);

static void start(struct target given, struct loop_options loop)
{
    target = given;
    assert_ok(delivery_init(&delivery, &target, true));
    assert_ok(delivery_start(&delivery, &channel, &loop));
}

Test(delivery, a_placeholder_names_the_file)
{
    start((struct target){ARGV("app", "--in=@@,raw", "@")}, (struct loop_options){0});
    const char *path = format("%s", delivery.file.path);
    cr_assert_str_eq(delivery.argv.items[1], format("--in=%s,raw", path));
    cr_assert_str_eq(delivery.argv.items[2], "@");
    cr_assert_eq(delivery_stdin(&delivery, NULL_FD), NULL_FD);
    assert_ok(delivery_put(&delivery, "a long one", 10));
    assert_ok(delivery_flush(&delivery));
    assert_ok(delivery_put(&delivery, "short", 5));
    assert_ok(delivery_flush(&delivery));
    cr_assert_str_eq(read_file(path, NULL), "short");
}

Test(delivery, without_one_each_input_is_standard_input_from_its_start)
{
    start((struct target){ARGV("app")}, (struct loop_options){0});
    for (const char *const *input = ARGV("first", "2nd"); *input; input++) {
        char text[16] = "";
        assert_ok(delivery_put(&delivery, *input, strlen(*input)));
        assert_ok(delivery_flush(&delivery));
        cr_assert_gt(read(delivery_stdin(&delivery, NULL_FD), text, sizeof text - 1), 0);
        cr_assert_str_eq(text, *input);
    }
}

Test(delivery, an_input_that_is_not_given_leaves_the_command_alone)
{
    target.argv = ARGV("app", "@@");
    assert_ok(delivery_init(&delivery, &target, false));
    cr_assert_str_eq(delivery.argv.items[1], "@@");
    cr_assert_eq(delivery_stdin(&delivery, NULL_FD), -1);
}

Test(delivery, the_name_follows_an_extension)
{
    start((struct target){ARGV("app", "@@")}, (struct loop_options){0});
    cr_assert(delivery_needs_renaming(&delivery, "in/a.png"));
    assert_ok(delivery_rename(&delivery, "in/a.png"));
    cr_assert_str_eq(strrchr(delivery.argv.items[1], '.'), ".png");
    cr_assert(!delivery_needs_renaming(&delivery, "b.png"));
}

Test(delivery, a_name_that_was_chosen_stays)
{
    start((struct target){ARGV("app", "@@"), .input_name = "a.txt"}, (struct loop_options){0});
    cr_assert_str_eq(text_base_name(delivery.argv.items[1]), "a.txt");
    cr_assert(!delivery_needs_renaming(&delivery, "b.png"));
}

Test(delivery, a_name_cannot_leave_its_folder)
{
    target = (struct target){ARGV("app", "@@"), .input_name = "../a"};
    cr_assert_eq(delivery_init(&delivery, &target, true), -ERROR_USAGE);
}

Test(delivery, a_fixed_path_starts_in_the_programs_directory)
{
    static struct agent_boot boot;
    start((struct target){ARGV("app"), .directory = "/usr", .input_path = "etc/conf"},
          (struct loop_options){0});
    delivery_describe(&delivery, &boot);
    cr_assert_str_eq(boot.input_path, "/usr/etc/conf");
    cr_assert_str_eq(boot.input_file, delivery.file.path);
}

Test(delivery, a_loop_gets_the_input_in_the_channel_up_to_a_limit)
{
    static char large[INPUT_CAPACITY + 1];
    start((struct target){ARGV("app")},
          (struct loop_options){.enabled = true, .takes_input = true, .data_argument = 1});
    assert_ok(delivery_put(&delivery, "abc", 3));
    cr_assert(channel.input_state.size == 3 && memcmp(channel.input, "abc", 3) == 0);
    cr_assert(delivery_was_read(&delivery));
    cr_assert_eq(delivery_put(&delivery, large, sizeof large), -ERROR_LIMIT);
}

Test(delivery, each_run_has_to_read_its_input_anew)
{
    start((struct target){ARGV("app", "@@")}, (struct loop_options){0});
    assert_ok(delivery_put(&delivery, "a", 1));
    channel.input_state.was_read = true;
    cr_assert(delivery_was_read(&delivery));
    assert_ok(delivery_put(&delivery, "b", 1));
    cr_assert(!delivery_was_read(&delivery) && delivery.was_ever_read);
}

Test(delivery, the_file_is_written_only_after_a_run_has_needed_it)
{
    start((struct target){ARGV("app", "@@")}, (struct loop_options){0});
    assert_ok(delivery_put(&delivery, "a", 1));
    cr_assert(channel.input_state.is_served && channel.input_state.is_stale);
    cr_assert_eq(channel.input[0], 'a');
    channel.input_state.was_needed = true;
    assert_ok(delivery_put(&delivery, "b", 1));
    cr_assert(!channel.input_state.is_stale);
    cr_assert_str_eq(read_file(delivery.argv.items[1], NULL), "b");
}

Test(delivery, an_input_too_large_for_the_channel_is_in_the_file)
{
    static char large[INPUT_CAPACITY + 1];
    size_t size;
    start((struct target){ARGV("app", "@@")}, (struct loop_options){0});
    assert_ok(delivery_put(&delivery, large, sizeof large));
    read_file(delivery.argv.items[1], &size);
    cr_assert(!channel.input_state.is_served && size == sizeof large);
}
