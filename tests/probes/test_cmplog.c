/* The CmpLog server, as a client sees it. */
#include "tests/probes/rows.h"

#define COMPARER SUBJECTS "comparer"
#define WORD 0x64636261 /* "abcd" */

static void assert_routine(entry_list entries, const char *wanted, unsigned size, bool is_string)
{
    const struct entry *entry = find_bytes(entries, "input", wanted);
    cr_assert(entry && entry->size == size && entry->is_string == is_string, "%s", wanted);
}

Test(cmplog, every_layout)
{
    for (unsigned layout = 0; layout < LAYOUT_COUNT; layout++) {
        struct afl_client client;
        serve_cmplog(&client, layout, "-- " COMPARER " library");
        entry_list entries = log_run(&client, "input", 0);
        assert_routine(entries, "keyword", 8, true);
        assert_routine(entries, "HEADER", 6, true);
        assert_routine(entries, "bi", 6, false);
        assert_routine(entries, "needle", 7, true);
        assert_routine(entries, "pinpoi", 6, false);
        cr_assert_eq(find_numbers(entries, 2, 2)->size, 4, "argc");
        afl_client_finish(&client, SIGTERM);
    }
}

Test(cmplog, what_is_yet_to_match_has_a_row_of_its_own)
{
    struct afl_client client;
    serve_cmplog(&client, 2, "-- " COMPARER " library");
    entry_list entries = log_run(&client, "keyhole", 0);
    cr_assert_neq(find_bytes(entries, "hole", "word")->row,
                  find_bytes(entries, "keyhole", "keyword")->row);
    afl_client_finish(&client, SIGTERM);
}

Test(cmplog, unknown_layout_is_refused_with_its_size)
{
    struct afl_client client;
    struct afl_client_options options = serving_options("-- " COMPARER " word");
    options.cmplog_size = 1234567;
    options.modern = true;
    cr_assert_lt(afl_client_init(&client, &options), 0);
    afl_client_finish(&client, 0);
    assert_contains(read_file(scratch("served.err"), NULL), "1234567 bytes");
}

Test(cmplog, announces_the_map_of_the_main_server)
{
    const char *arguments = "--compcov --ijon notes -- " COMPARER " word";
    struct afl_client main, cmplog;
    shell("echo 'main, set, compare_word, 1' >notes");
    serve(&main, arguments);
    serve_cmplog(&cmplog, 0, arguments);
    cr_assert_eq(main.map_size, cmplog.map_size);
    cr_assert_eq(cmplog.dictionary_size, 0);
    afl_client_finish(&cmplog, SIGTERM);
    afl_client_finish(&main, SIGTERM);
}

/* The second and third run need the breakpoints that the one before has taken out. */
static void first_entries_in_every_run(const char *way)
{
    static const char *const inputs[] = {"0000", "1111", "2222"};
    struct afl_client client;
    serve_cmplog(&client, 1, format("%s --reset snapshot -- " COMPARER " often", way));
    const struct entry *earlier = NULL;
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        uint32_t first = 0x01010101U * inputs[i][0];
        entry_list entries = log_run(&client, inputs[i], 0);
        const struct entry *entry = find_numbers(entries, first, WORD);
        cr_assert(entry && entry->hits == 32 && (!earlier || earlier->row == entry->row));
        cr_assert_eq(find_numbers(entries, first + 31, WORD), entry + 31);
        earlier = entry;
    }
    afl_client_finish(&client, SIGTERM);
}

EACH_WAY(cmplog, first_entries_in_every_run)

static void threads_share_a_row(const char *way)
{
    struct afl_client client;
    serve_cmplog(&client, 2, format("%s -- " COMPARER " threads", way));
    for (int run = 0; run < 2; run++)
        cr_assert_not_null(find_numbers(log_run(&client, "0000", 0), 0x30303030, WORD));
    afl_client_finish(&client, SIGTERM);
}

EACH_WAY(cmplog, threads_share_a_row)

static void reading_never_faults(const char *way)
{
    struct afl_client client;
    serve_cmplog(&client, 2, format("%s -- " COMPARER " edge", way));
    assert_routine(log_run(&client, "input", 0), "end", 6, true);
    afl_client_finish(&client, SIGTERM);
}

EACH_WAY(cmplog, reading_never_faults)

static void comparison_at_the_start_of_a_loop(const char *way)
{
    struct afl_client client;
    serve_cmplog(&client, 2, format("%s --persistent compare_word -- " COMPARER " word", way));
    for (int run = 0; run < 3; run++)
        cr_assert_eq(find_numbers(log_run(&client, "", 0), 0x6f637768, WORD)->hits, 1);
    afl_client_finish(&client, SIGTERM);
}

EACH_WAY(cmplog, comparison_at_the_start_of_a_loop)

Test(cmplog, cpp_strings_short_and_long)
{
    static const char *const lines[] = {"short", "too long to lie in the object"};
    struct afl_client client;
    serve_cmplog(&client, 2, "-- " SUBJECTS "strings");
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        cr_assert_not_null(find_bytes(log_run(&client, lines[i], 0), lines[i], "a literal to"));
    afl_client_finish(&client, SIGTERM);
}

Test(cmplog, a_hang_is_left_to_the_client)
{
    struct afl_client client;
    serve_cmplog(&client, 2, "-- sleep 1000");
    assert_ok(afl_client_begin(&client, "", 0));
    cr_assert_eq(afl_client_kill(&client), SIGKILL);
    afl_client_finish(&client, SIGTERM);
}
