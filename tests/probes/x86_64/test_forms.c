/* What CmpLog makes of each comparison in forms.S. */
#include "tests/probes/rows.h"

const char first_argument[] = "rdi";

static const struct wanted_numbers numbers[] = {
    {0x1001, 0x2001, 2, EQUAL},
    {0x10002, 0xfffffffe, 4, NOT_EQUAL},
    {0x1000000000000003, 0x2000000000000003, 8, GREATER},
    {0x10004, 0x20004, 4, GREATER | EQUAL},
    {0x20005, 0x10005, 4, LESS},
    {0x10006, 0x20006, 4, LESS | EQUAL},
    {0x10007, 0x20007, 4, EQUAL},
    {0x10008, 0x20008, 4, NOT_EQUAL},
    {0x10009, 0x20009, 4, EQUAL},
    {0x1000a, 0x2000a, 4, GREATER},
    {0x1000b, 0x2000b, 4, LESS},
    {0x1000c, 0x2000c, 4, LESS},
    {0x3fc00000, 0x40200000, 4, FLOAT | NOT_EQUAL},
    {0x400c000000000000, 0x4012000000000000, 8, FLOAT | GREATER},
};

static void every_form(const char *way)
{
    struct afl_client client;
    serve_cmplog(&client, 2, format("%s -- " SUBJECTS "forms", way));
    entry_list entries = log_run(&client, "", 0);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        const struct entry *entry = require_numbers(entries, &numbers[i]);
        cr_assert(entry->hits == 1 && memcmp(entry->values[0], &numbers[i].first, 8) == 0, "%#lx",
                  numbers[i].first);
    }
    unsigned float_equalities = 0;
    vec_each (entry, &entries)
        float_equalities += entry->attribute == (FLOAT | EQUAL) && entry->size == 8;
    cr_assert_eq(float_equalities, 1);
    cr_assert_not_null(find_bytes(entries, "ABCDEFGHIJKLMNOP", "abcdefghijklmnop"));
    cr_assert_eq(find_bytes(entries, "BCDEF", "bcdef")->size, 5);
    cr_assert_eq(find_bytes(entries, "CDEFGHIJKLMNO", "cdefghijklmno")->size, 13);
    cr_assert_eq(find_bytes(entries, "DEFGHIJKLM", "defghijklm")->size, 10);
    cr_assert_null(find_numbers(entries, 0x100f0, 0x200f0));
    cr_assert_null(find_numbers(entries, 0xf1, 0xf2));
    afl_client_finish(&client, SIGTERM);
}

EACH_WAY(forms, every_form)

Test(forms, stepping_over_each_kind_of_instruction)
{
    static const char *const names[] = {"addressing", "flags", "loops"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        probe_every_instruction(names[i]);
}
