#include "base/file.h"

#include "tests/support/support.h"

Test(file, keeps_the_old_content_until_a_commit)
{
    const char *path = scratch("a b");
    struct file_output output;
    assert_ok(file_write(path, "old", 3));
    assert_ok(file_output_init(&output, path));
    fputs("new", output.stream);
    file_output_finish(&output);
    cr_assert_str_eq(read_file(path, NULL), "old");
    cr_assert_str_eq(shell("stat -c '%%n %%a' *").out, "a b 600\n");
}

Test(file, refuses_to_read_past_the_limit)
{
    char *content;
    cr_assert_eq(file_read("/dev/zero", MIB, &content, NULL), -ERROR_LIMIT);
    assert_contains(error_message(), "/dev/zero");
}
