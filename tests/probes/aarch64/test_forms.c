/* What the probes make of A64 comparisons. No trace unit is needed. */
#include <string.h>

#include "tests/probes/rows.h"

#define OWN BUILD_ROOT "/tests/guest/aarch64/"

const char first_argument[] = "x0";

static const struct wanted_numbers numbers[] = {
    {0x10001, 0x20001, 4, EQUAL},
    {0x1000000000000002, 0x2000000000000020, 8, GREATER},
    {0x10003, (uint32_t)-0x203, 4, NOT_EQUAL},
    {0x10004, (uint32_t)-0x20004, 4, LESS},
    {0x100000005, 0xfffffffffff20005, 8, GREATER | EQUAL},
    {0x10006, 0x20006, 4, NOT_EQUAL},
    {0x10007, 0x20007, 4, LESS | EQUAL},
    {0x3fc00000, 0x40200000, 4, FLOAT | NOT_EQUAL},
    {0x400c000000000000, 0x4012000000000000, 8, FLOAT | GREATER},
};

static void every_form(const char *way)
{
    struct afl_client client;
    serve_cmplog(&client, 0, format("--source none %s -- " SUBJECTS "forms", way));
    entry_list entries = log_run(&client, "", 0);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        require_numbers(entries, &numbers[i]);
    cr_assert_null(find_numbers(entries, 0x100f0, 0x200f0));
    afl_client_finish(&client, SIGTERM);
}

EACH_WAY(forms, every_form)

Test(stepping, over_each_kind_of_instruction)
{
    probe_every_instruction("signal_pc");
}

/* `start` begins an input of the size that the puzzles want. */
static size_t count_slots(struct afl_client *client, const char *start)
{
    size_t count = 0;
    cr_assert_eq(serve_input(client, format("%-48s", start)), 0);
    for (size_t i = 0; i < client->map_size; i++)
        count += client->map.bytes[i] != 0;
    return count;
}

/* Each input has one more byte right than the one before. */
static void assert_progress(const char *puzzle, const char *const inputs[3])
{
    struct afl_client client;
    serve(&client, format("--source none --compcov -- " OWN "puzzles %s input", puzzle));
    size_t first = count_slots(&client, inputs[0]);
    cr_assert_eq(count_slots(&client, inputs[1]), first + 1);
    cr_assert_eq(count_slots(&client, inputs[2]), first + 2);
    afl_client_finish(&client, SIGTERM);
}

Test(forms, compare_coverage_counts_right_bytes)
{
    assert_progress("magic", (const char *[]){"........", "....\x55...", "....\x55..\x5e"});
    assert_progress("strncasecmp", (const char *[]){"....", "..c.", "..cO"});
}

#define assert_token(client, token)                                                            \
    cr_assert(memmem((client).dictionary, (client).dictionary_size, token, sizeof(token) - 1), \
              #token)

Test(forms, the_dictionary_has_constants_and_strings)
{
    struct afl_client client;
    serve(&client, "--source none -- " OWN "puzzles");
    assert_token(client, "\2\x17\xbe");
    assert_token(client, "\4\x55\x1e\xed\x5e");
    assert_token(client, "\10\xe5\xfe\x0f\x8c\xde\xc0\xad\x1b");
    assert_token(client, "\13xyzzy-plugh");
    assert_token(client, "\14Content-Type");
    afl_client_finish(&client, SIGTERM);
}
