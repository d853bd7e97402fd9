/* Compare coverage and the dictionary: what the main server makes of comparisons. */
#include "tests/probes/rows.h"

#define COMPARER SUBJECTS "comparer"

static size_t count_slots(struct afl_client *client, const char *input)
{
    size_t count = 0;
    serve_input(client, input);
    for (size_t i = 0; i < client->map_size; i++)
        count += client->map.bytes[i] != 0;
    return count;
}

/* Each input has one more byte right than the one before. */
static void assert_progress(const char *mode, const char *const *inputs)
{
    static const char *const options[] = {"--compcov", "--compcov --source none",
                                          "--compcov --source soft-pt", ""};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        struct afl_client client;
        serve(&client, format("%s -- " COMPARER " %s", options[i], mode));
        size_t first = count_slots(&client, inputs[0]);
        for (size_t right = 1; inputs[right]; right++)
            cr_assert_eq(count_slots(&client, inputs[right]), first + (*options[i] ? right : 0),
                         "%s: %s", options[i], inputs[right]);
        cr_assert_eq(count_slots(&client, inputs[0]), first);
        afl_client_finish(&client, SIGTERM);
    }
}

Test(compcov, integer_bytes_in_any_order)
{
    assert_progress("word", (const char *[]){"....", "...d", "a..d", "a.cd", NULL});
}

Test(compcov, strings)
{
    assert_progress("library", (const char *[]){"......", "k.....", "ke....", "key...", NULL});
}

Test(compcov, strings_in_either_case)
{
    assert_progress("library", (const char *[]){"......", "h.....", "hE....", "Hea...", NULL});
}

Test(compcov, one_map_from_every_software_source)
{
    struct outcome outcome = shell("for source in soft soft-pt; do echo keyb | " HWCOV
                                   " run --compcov --source $source --map $source -- " COMPARER
                                   " library; done; cmp soft soft-pt");
    cr_assert_eq(outcome.code, 0, "%s%s", outcome.out, outcome.err);
}

Test(compcov, cached_comparisons_give_the_same_map)
{
    setenv("XDG_CACHE_HOME", scratch("cache"), true);
    struct outcome outcome =
        shell("map() { echo keyb | " HWCOV " run --compcov --map $1 -- " COMPARER
              " library; }; map first; ln cache/hwcov/*.comparisons kept\n"
              "map second; cmp first second && stat -c %%h kept");
    cr_assert_str_eq(outcome.out, "2\n", "%s%s", outcome.out, outcome.err);
}

Test(compcov, stays_within_a_small_map)
{
    struct afl_client client;
    struct afl_client_options options = serving_options("--compcov --ijon notes -- " COMPARER " w");
    shell("echo 'main, max, compare_word, 1' >notes");
    options.map_capacity = 4096;
    serve_with(&client, options);
    cr_assert_leq(client.map_size, 4096);
    cr_assert_eq(count_slots(&client, "a..."), count_slots(&client, "....") + 1);
    afl_client_finish(&client, SIGTERM);
}

static bool has_token(const struct afl_client *client, const char *token, size_t size)
{
    for (size_t at = 0; at < client->dictionary_size; at += 1 + client->dictionary[at])
        if (client->dictionary[at] == size && memcmp(client->dictionary + at + 1, token, size) == 0)
            return true;
    return false;
}

#define assert_token(client, token) cr_assert(has_token(client, token, sizeof(token) - 1), #token)

Test(dictionary, constants_and_strings_in_both_protocols)
{
    for (int modern = 0; modern < 2; modern++) {
        struct afl_client client;
        struct afl_client_options options = serving_options("-- " SUBJECTS "puzzles");
        options.modern = modern;
        serve_with(&client, options);
        assert_token(&client, "\x17\xbe");
        assert_token(&client, "\x55\x1e\xed\x5e");
        assert_token(&client, "\xe5\xfe\x0f\x8c\xde\xc0\xad\x1b");
        assert_token(&client, "xyzzy-plugh");
        assert_token(&client, "Content-Type");
        assert_token(&client, "SELECT");
        assert_token(&client, "VACUUM");
        cr_assert_eq(serve_input(&client, ""), 1);
        afl_client_finish(&client, SIGTERM);
    }
}

Test(dictionary, is_cached_until_the_program_is_patched)
{
    setenv("XDG_CACHE_HOME", scratch("cache"), true);
    shell("cp " SUBJECTS "puzzles program");
    for (int start = 0; start < 3; start++) {
        struct afl_client client;
        serve(&client, format("-- %s", scratch("program")));
        cr_assert_eq(has_token(&client, "xyzzy-plugh", 11), start < 2);
        cr_assert_eq(has_token(&client, "xyzzy-PLUGH", 11), start == 2);
        afl_client_finish(&client, SIGTERM);
        if (start == 0)
            shell("ln cache/hwcov/*.dictionary kept");
        cr_assert_str_eq(shell("stat -c %%h kept").out, "2\n");
        if (start == 1)
            shell("sed -i s/xyzzy-plugh/xyzzy-PLUGH/ program");
    }
}

Test(dictionary, strings_of_a_stripped_static_program)
{
    struct afl_client client;
    serve(&client, "-- " SUBJECTS "puzzles-static");
    assert_token(&client, "xyzzy-plugh");
    afl_client_finish(&client, SIGTERM);
}

Test(dictionary, only_code_in_scope_and_only_if_wanted)
{
    struct afl_client client;
    serve(&client, "--range compare_word-compare_nothing -- " COMPARER);
    assert_token(&client, "abcd");
    cr_assert_not(has_token(&client, "keyword", 7));
    afl_client_finish(&client, SIGTERM);
    setenv("AFL_NO_AUTODICT", "1", true);
    serve(&client, "-- " COMPARER);
    cr_assert_eq(client.dictionary_size, 0);
    afl_client_finish(&client, SIGTERM);
}
