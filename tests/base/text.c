#include "base/text.h"

#include "tests/support/support.h"

Test(text, reads_numbers_as_users_write_them)
{
    static const char *const good[] = {"171", "0171", "0xab", "0XAB", " 0xAb\r\n"};
    static const char *const bad[] = {"", "0x", "-1", "1 2", "ab", "0x10000000000000000"};
    uint64_t number;
    for (size_t i = 0; i < COUNT_OF(good); i++)
        cr_assert(text_to_number(good[i], &number) && number == 171, "%s", good[i]);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        cr_assert_not(text_to_number(bad[i], &number), "%s", bad[i]);
}

Test(text, cuts_lines_whatever_ends_them)
{
    char text[] = "\xef\xbb\xbf one \r\n\ntwo", *cursor = text;
    cr_assert_str_eq(text_next_line(&cursor), "one");
    cr_assert_str_eq(text_next_line(&cursor), "");
    cr_assert_str_eq(text_next_line(&cursor), "two");
    cr_assert_null(text_next_line(&cursor));
}
