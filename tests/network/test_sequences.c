/* Inputs as sequences of messages: mutating, minimizing, showing and sending them. */
#include <signal.h>

#include "base/document.h"
#include "campaign/mutator.h"
#include "tests/network/isolated.h"
#include "triage/minimize.h"
#include "triage/transcript.h"

/* The solver would change bytes within the messages, which minimizing may have to keep. */
Test(sequences, a_fault_of_three_messages_is_found_minimized_and_sent_to_the_real_server)
{
    require_program("afl-fuzz");
    set_input("HELP me\n" NEXT "LOGOUT\n" NEXT "NOOP\n" NEXT "LOGIN\n");
    shell("printf 'SELECT\\n" NEXT "LIST\\n' > seeds/other");
    struct outcome fuzz =
        isolated("AFL_BENCH_UNTIL_CRASH=1 AFL_NO_AFFINITY=1 AFL_CUSTOM_MUTATOR_ONLY=1 hwcov fuzz "
                 "-j 1 -V 200 --no-solver --socket auto -i seeds -o out -- vault tcp:7000; "
                 "ls out/main/crashes");
    assert_contains(fuzz.out, "op:hwcov-messages");

    struct outcome triage = isolated("hwcov triage --no-heap -i out -o store");
    assert_contains(triage.out, "null-dereference in log_out");
    assert_contains(triage.out, "    < vault\\r\\n\n"
                                "    > LOGIN\\n\n"
                                "    < \\x1b[1mwelcome\\r\\n\n"
                                "    > SELECT\\n\n"
                                "    < selected\\r\\n\n"
                                "    > LOGOUT\n"
                                "  Reproduce:");
    cr_expect_str_eq(shell("cat store/*/input").out, "LOGIN\n" NEXT "SELECT\n" NEXT "LOGOUT");
    assert_contains(isolated("hwcov triage -o store --format markdown").out, "    > SELECT\\n\n");

    struct outcome real = isolated("timeout 100 vault tcp:7000 & "
                                   "hwcov send --socket tcp:7000 store/*/input; wait $!");
    cr_expect_eq(real.code, 128 + SIGSEGV, "%s", real.err);
    assert_contains(real.err, "sent 3 of 3 messages");

    const char *regress = "hwcov regress store --no-heap";
    assert_contains(isolated("%s --json -", regress).out, "\"text\": \"selected\\\\r\\\\n\"");
    assert_contains(isolated("%s --socket auto -- vault-fixed tcp:7000", regress).out,
                    "0 open, 1 fixed");
}

Test(sequences, a_hang_is_traced_to_its_loop_and_not_to_a_long_start)
{
    set_input("LOGIN\n" NEXT "COUNT\n");
    struct outcome triage = isolated("hwcov triage --no-heap --no-minimize -t 100 --socket auto "
                                     "-i seeds -o store -- vault tcp:7000 slow");
    assert_contains(triage.out, "timeout in count_for_ever");
    assert_contains(triage.out, "welcome\\r\\n\n    > COUNT\\n\n");
}

Test(sequences, send_gets_the_replies_of_each_kind_of_socket)
{
    const char *const places[][2] = {{"udp:7000", "udp:7000"},
                                     {"udp6:7000", "udp:7000"},
                                     {"datagrams:@a", "unix:@a"},
                                     {"packets:b", "unix:b"},
                                     {"tcp6:7000", "tcp:7000"}};
    set_input("one" NEXT "three");
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        struct outcome run = isolated("server %s block plain & "
                                      "hwcov send --wait 2000 --socket %s seeds/input; kill $!",
                                      places[i][0], places[i][1]);
        assert_contains(run.out, "3:one\n5:three\n");
        assert_contains(run.err, "sent 2 of 2 messages; the server still listens");
    }
    assert_contains(isolated("hwcov send --socket auto seeds/input").err, "names no server");
}

Test(sequences, send_waits_for_a_server_that_is_bound_but_does_not_listen_yet)
{
    require_program("python3");
    set_input("one");
    struct outcome run = isolated(
        "python3 -c 'import socket, time; s = socket.socket(socket.AF_UNIX); s.bind(\"late\")\n"
        "time.sleep(0.5); s.listen(); peer = s.accept()[0]; peer.recv(3)' &\n"
        "hwcov send --socket unix:late seeds/input; kill $!");
    assert_contains(run.err, "sent 1 of 1 messages");
}

Test(sequences, the_plan_has_the_mutator_beside_the_users)
{
    require_program("afl-fuzz");
    set_input("LOGIN\n");
    const char *fuzz = "hwcov fuzz --plan -j 1 --socket auto -i seeds -o out";
    assert_contains(isolated("AFL_CUSTOM_MUTATOR_LIBRARY=own.so %s -- vault tcp:1", fuzz).out,
                    MUTATOR_LIBRARY ";own.so");
    const char *const without[] = {"--no-message-mutator", "--afl '-L 0'"};
    for (size_t i = 0; i < COUNT_OF(without); i++) {
        struct outcome plan = isolated("%s %s -- vault tcp:1", fuzz, without[i]);
        cr_expect(plan.code == 0 && !strstr(plan.out, MUTATOR_LIBRARY), "%s%s", plan.out, plan.err);
    }
}

Test(sequences, the_mutator_drops_repeats_swaps_and_splices_whole_messages)
{
    static const uint8_t input[] = "a" NEXT "b" NEXT "c", other[] = "x" NEXT "y";
    const char *wanted[] = {"ac", "abbc", "cba", "abxc", "ayc", "axy"};
    struct mutator *mutator = afl_custom_init(NULL, 1);
    message_list messages = {0};
    for (int i = 0; i < 5000; i++) {
        const uint8_t *result = NULL;
        size_t size = afl_custom_fuzz(mutator, input, sizeof input - 1, &result,
                                      i % 2 ? other : NULL, sizeof other - 1, 100);
        cr_assert(result && size <= 100);
        assert_ok(messages_split(result, size, &messages));
        char letters[100] = "";
        vec_each (message, &messages) {
            cr_assert(message->size == 1 && strchr(i % 2 ? "abcxy" : "abc", *message->bytes));
            letters[message - messages.items] = (char)*message->bytes;
        }
        cr_assert_str_neq(letters, "abc");
        for (size_t j = 0; j < COUNT_OF(wanted); j++)
            if (wanted[j] && strcmp(wanted[j], letters) == 0)
                wanted[j] = NULL;
    }
    for (size_t j = 0; j < COUNT_OF(wanted); j++)
        cr_expect_null(wanted[j], "never %s", wanted[j]);
    vec_finish(&messages);
    afl_custom_deinit(mutator);
}

/* Accepts messages with A, B and C in that order, if each ( has its ). */
static int judge(void *context, const uint8_t *bytes, size_t size)
{
    message_list messages = {0};
    const char *next = "ABC";
    int depth = 0;
    ++*(unsigned *)context;
    assert_ok(messages_split(bytes, size, &messages));
    vec_each (message, &messages) {
        cr_assert_null(memchr(message->bytes, '^', message->size), "a delimiter is broken");
        next += *next && memchr(message->bytes, *next, message->size);
        depth += message->size && message->bytes[0] == '(';
        depth -= message->size && message->bytes[0] == ')';
    }
    vec_finish(&messages);
    return !*next && !depth;
}

Test(sequences, minimizing_drops_messages_before_it_cuts_bytes)
{
    const char *text = "xAx" NEXT "(" NEXT ")" NEXT NEXT "yyB";
    for (int i = 0; i < 200; i++)
        text = format("%s" NEXT "%s", text, i == 120 ? "Czz" : "a message of no use");
    char *input = strdup(text);
    size_t size = strlen(input);
    unsigned trials = 0;
    cr_assert_eq(
        minimize_messages((uint8_t *)input, &size, &(struct minimize_options){judge, &trials}), 1);
    cr_expect_str_eq(format("%.*s", (int)size, input), "A" NEXT "B" NEXT "C");
    cr_expect_lt(trials, 100);
    free(input);
}

Test(sequences, a_long_exchange_is_stored_by_its_end)
{
    struct socket_exchange exchange = {0};
    for (uint32_t i = 0; i < 300; i++) {
        assert_ok(message_bytes_add(&exchange.bytes,
                                    "\0\\\xff"
                                    "1234567",
                                    10));
        assert_ok(vec_push(&exchange.steps, (struct exchange_step){false, i, 0, 10 * i + 10}));
    }
    json_t *record = transcript_to_json(&exchange);
    const json_t *last = json_array_get(json_object_get(record, "exchange"), 255);
    cr_expect_eq(document_number(record, "exchange_skipped"), 44);
    cr_expect(document_number(last, "message") == 299 && document_number(last, "size") == 3000);
    char *text;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    transcript_write(stream, record, true);
    fclose(stream);
    assert_contains(text, "    (284 earlier)\n    > \\x00\\\\\\xff1234567\\x00");
    assert_contains(text, "... (3000 bytes)\n");
    free(text);
    json_decref(record);
    exchange_finish(&exchange);
}
