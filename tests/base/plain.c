#include "base/plain.h"
#include "tests/support/support.h"

Test(plain, only_harmless_letters_pass)
{
    static const char bytes[] =
        "é日\xf0\x9f\x98\x80\t\0\033\xc2\x9b\xe2\x80\xae\xc0\xaf\xed\xa0\x80\xe6\x97";
    json_t *text = plain_json(bytes, sizeof bytes - 1, false);
    cr_expect_str_eq(json_string_value(text),
                     "é日\xf0\x9f\x98\x80\\x09\\x00\\x1b\\xc2\\x9b\\xe2\\x80\\xae\\xc0\\xaf"
                     "\\xed\\xa0\\x80\\xe6\\x97");
    json_decref(text);
}

Test(plain, a_shell_reads_every_byte_back)
{
    char every[256] = "";
    for (size_t i = 1; i < sizeof every; i++)
        every[i - 1] = (char)i;
    const char *words[] = {every, "", "it's $(a) `b` *", "-n\033%s", "é", "~"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        FILE *script = fopen(scratch("script"), "w");
        fputs("printf '[%s]' ", script);
        cr_expect(plain_write_shell(script, words[i]));
        cr_expect_not(plain_write_shell(script, "ends\n"));
        fclose(script);
        cr_expect_str_eq(shell("sh script").out, format("[%s]", words[i]));
        cr_expect_null(strpbrk(read_file(scratch("script"), NULL), "\n\033"));
    }
}
