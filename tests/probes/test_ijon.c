/* --ijon: its file, and what each method leaves in the map. */
#include "base/file.h"
#include "tests/probes/rows.h"

#define MAZE SUBJECTS "maze"
#define FLAG_IJON 0x04000000
/* Steps in the maze, which starts at position 18. */
#define RIGHT "d"
#define LEFT "b"

enum {
    ANNOTATED = 65536,
    EXTREMES = 4096
};

static void serve_maze(struct afl_client *client, const char *notes, const char *source,
                       bool modern)
{
    struct afl_client_options options =
        serving_options(format("--source %s --ijon notes -- " MAZE, source));
    assert_ok(file_write(scratch("notes"), notes, strlen(notes)));
    options.modern = modern;
    serve_with(client, options);
    cr_assert_eq(!!(client->flags & FLAG_IJON), modern);
}

/* Gives the slots that set and inc have touched, and their sum. */
static const char *walk(struct afl_client *client, const char *steps)
{
    const uint8_t *annotated = client->map.bytes + client->map_size - EXTREMES - ANNOTATED;
    unsigned count = 0, sum = 0;
    cr_assert_eq(serve_input(client, steps), 0);
    for (size_t i = 0; i < ANNOTATED; i++) {
        count += annotated[i] != 0;
        sum += annotated[i];
    }
    return format("%u %u", count, sum);
}

static uint64_t extreme(const struct afl_client *client, size_t index)
{
    return ((const uint64_t *)(client->map.bytes + client->map_size - EXTREMES))[index];
}

static void check_methods(const char *source)
{
    struct afl_client client;
    serve_maze(&client,
               format("step, ijon_max, position, 4\nstep, ijon_min, position, 1\n"
                      "step, ijon_max, %s, 1\nstep, ijon_set, position, 4\n",
                      first_argument),
               source, true);
    cr_assert_str_eq(walk(&client, RIGHT RIGHT LEFT LEFT RIGHT), "3 3");
    cr_assert(extreme(&client, 0) == 20 && extreme(&client, 1) == ~18ULL);
    cr_assert_eq(extreme(&client, 2), 'd');
    cr_assert_str_eq(walk(&client, LEFT), "1 1");
    cr_assert(extreme(&client, 0) == 18 && extreme(&client, 2) == 'b');
    afl_client_finish(&client, SIGTERM);

    serve_maze(&client, "step, ijon_inc, position, 4", source, true);
    cr_assert_str_eq(walk(&client, RIGHT RIGHT LEFT LEFT RIGHT), "3 5");
    afl_client_finish(&client, SIGTERM);
}

Test(ijon, methods_on_translated_code)
{
    check_methods("soft");
}

Test(ijon, methods_on_native_code)
{
    check_methods("none");
}

/* Position 18 is met in two states, unless the state is reset. Each new state is a slot too. */
Test(ijon, state_tells_equal_values_apart)
{
    const char *notes = format("step, inc, position, 4\nstep, xor_state, %s, 1\n", first_argument);
    struct afl_client client;
    serve_maze(&client, notes, "soft", true);
    for (int run = 0; run < 2; run++)
        cr_assert_str_eq(walk(&client, RIGHT LEFT RIGHT), "6 6");
    afl_client_finish(&client, SIGTERM);
    serve_maze(&client, format("%sstep, reset_state\n", notes), "soft", true);
    cr_assert_str_eq(walk(&client, RIGHT LEFT RIGHT), "4 5");
    afl_client_finish(&client, SIGTERM);
}

Test(ijon, old_clients_get_extremes_as_edges)
{
    struct afl_client client;
    static uint8_t before[ANNOTATED];
    serve_maze(&client, "step, max, position, 4", "soft", false);
    const uint8_t *annotated = client.map.bytes + client.map_size - EXTREMES - ANNOTATED;
    cr_assert_str_eq(walk(&client, RIGHT RIGHT), "1 1");
    memcpy(before, annotated, sizeof before);
    walk(&client, RIGHT LEFT RIGHT LEFT);
    cr_assert_arr_eq(before, annotated, sizeof before);
    walk(&client, RIGHT RIGHT LEFT);
    cr_assert_arr_neq(before, annotated, sizeof before);
    cr_assert_eq(extreme(&client, 0), 0);
    afl_client_finish(&client, SIGTERM);
}

Test(ijon, left_out_on_request)
{
    struct afl_client client;
    struct afl_client_options options = serving_options("--ijon absent -- " MAZE);
    setenv("AFL_NO_IJON", "1", true);
    options.modern = true;
    serve_with(&client, options);
    cr_assert(!(client.flags & FLAG_IJON) && client.map_size < ANNOTATED);
    afl_client_finish(&client, SIGTERM);
}

static struct outcome run_with(const char *notes, const char *map)
{
    assert_ok(file_write(scratch("my notés"), notes, strlen(notes)));
    return shell("printf ddbb | " HWCOV " run --ijon 'my notés' --map %s -- " MAZE, map);
}

Test(ijon, spellings_of_one_line)
{
    uint64_t code = symbol_address(MAZE, "step"), data = symbol_address(MAZE, "position");
    const char *const spellings[] = {
        format("%#lx, ijon_set, %#lx, 4", code + 0x4000000000, data + 0x4000000000),
        format("\xef\xbb\xbf# note\r\n\r\n  %#lX ,IJON_SET,\t%#lX , 0x4 # why\r\n", code, data),
        format("maze+%#lx, set, maze:position, 4\n", code),
    };
    cr_assert_eq(run_with("step, ijon_set, position, 4", "wanted").code, 0);
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        struct outcome outcome = run_with(spellings[i], "got");
        cr_assert_eq(outcome.code, 0, "%s", outcome.err);
        cr_assert_eq(shell("cmp got wanted").code, 0, "%s", spellings[i]);
    }
}

Test(ijon, memory_through_a_register)
{
    const char *notes = format("compare_nothing, max, [%s + 1], 2", first_argument);
    struct afl_client client;
    struct afl_client_options options = serving_options("--ijon notes -- " SUBJECTS "comparer e");
    assert_ok(file_write(scratch("notes"), notes, strlen(notes)));
    options.modern = true;
    serve_with(&client, options);
    /* The first call passes a pointer that faults. */
    cr_assert_eq(serve_input(&client, "abcd"), 0);
    cr_assert_eq(extreme(&client, 0), 'c' << 8 | 'b');
    afl_client_finish(&client, SIGTERM);
}

Test(ijon, a_bad_line_is_refused_by_number)
{
    static const char *const lines[][2] = {
        {"step", "write LOCATION, METHOD"},
        {"step, set", "write LOCATION, METHOD"},
        {"step, set, position, 4, 5", "write LOCATION, METHOD"},
        {"step, ijon_sum, position, 4", "'ijon_sum' is no method"},
        {"step, set, position, 9", "from 1 to 8"},
        {"step, set, position, 0", "from 1 to 8"},
        {"step, set, position", "needs a length"},
        {"step, set, r99, 4", "neither a register nor a place"},
        {"step, set, 0x99999999, 4", "neither a register nor a place"},
        {"step, set, [position], 4", "write memory as"},
        {"0xzz, set, position, 4", "is not a location"},
        {"position, set, position, 4", "is not in the code"},
        {"absent, set, position, 4", "is in none of the modules"},
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        struct outcome outcome = run_with(format("# fine\n\n%s\n", lines[i][0]), "map");
        cr_assert_eq(outcome.code, 125, "%s", lines[i][0]);
        assert_contains(outcome.err, "my notés, line 3");
        assert_contains(outcome.err, lines[i][1]);
    }
    assert_contains(run_with("# only a comment\n", "map").err, "has no annotation");
}

Test(ijon, too_many_extremes_are_refused)
{
    struct outcome outcome = shell("yes 'step, max, position, 4' | head -513 >notes; " HWCOV
                                   " run --ijon notes -- " MAZE);
    assert_contains(outcome.err, "line 513");
}
