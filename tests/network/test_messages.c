#include "forkserver/input/socket.h"
#include "tests/network/isolated.h"

static const char *split(const char *input)
{
    message_list messages = {0};
    message_bytes joined = {0};
    const char *text = "";
    assert_ok(messages_split(input, strlen(input), &messages));
    vec_each (message, &messages)
        text = format("%s[%.*s]", text, (int)message->size, message->bytes);
    size_t count = messages.count;
    assert_ok(messages_join(messages.items, count, &joined));
    assert_ok(messages_split(joined.items, joined.count, &messages));
    cr_assert_eq(messages.count, count, "%s", input);
    vec_finish(&messages);
    vec_finish(&joined);
    return text;
}

Test(messages, a_delimiter_ends_each_and_joining_keeps_them)
{
    cr_expect_str_eq(split(""), "");
    cr_expect_str_eq(split("a"), "[a]");
    cr_expect_str_eq(split("a" NEXT "bc"), "[a][bc]");
    cr_expect_str_eq(split("a" NEXT), "[a]");
    cr_expect_str_eq(split(NEXT "a" NEXT NEXT), "[][a][]");
}

Test(messages, the_option_names_a_socket_or_is_refused)
{
    struct endpoint endpoint;
    assert_ok(endpoint_parse("udp:65535", &endpoint));
    cr_expect(endpoint.protocol == ENDPOINT_UDP && endpoint.port == 65535);
    assert_ok(endpoint_parse("unix:/run/a:b", &endpoint));
    cr_expect_str_eq(endpoint.path, "/run/a:b");
    const char *const bad[] = {"",       "80",      "tcp:",  "tcp:0",  "tcp:65536",
                               "tcp:-1", "tcp:80x", "unix:", "sctp:1", format("unix:%0109d", 0)};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        cr_expect_eq(endpoint_parse(bad[i], &endpoint), -ERROR_USAGE, "%s", bad[i]);
        assert_contains(error_message(), "tcp:PORT");
    }
}

static void log_record(struct network *network, uint32_t kind, uint32_t value, const char *bytes)
{
    memcpy(network->log + network->log_size, &(struct exchange_record){kind, value},
           sizeof(struct exchange_record));
    network->log_size += sizeof(struct exchange_record);
    memcpy(network->log + network->log_size, bytes, strlen(bytes));
    network->log_size += strlen(bytes);
}

Test(messages, an_exchange_joins_a_stream_and_survives_a_damaged_log)
{
    static struct network network;
    struct socket_input socket = {0};
    assert_ok(socket_input_put(&socket, &network, "ab" NEXT "c", strlen("ab" NEXT "c")));
    log_record(&network, EXCHANGE_BYTES, 2, "hi");
    log_record(&network, EXCHANGE_BYTES, 1, "!");
    log_record(&network, EXCHANGE_MESSAGE, 1, "");
    log_record(&network, EXCHANGE_MESSAGE, 99, "");
    log_record(&network, EXCHANGE_DATAGRAM, 1, "x");
    log_record(&network, EXCHANGE_DATAGRAM, UINT32_MAX, "yz");
    assert_ok(exchange_take_log(&socket.exchange, &network, &socket.messages));
    const char *text = "";
    vec_each (step, &socket.exchange.steps)
        text = format("%s%c%.*s", text, step->is_reply ? '<' : '>', (int)step->size,
                      socket.exchange.bytes.items + step->offset);
    cr_expect_str_eq(text, "<hi!>c<x<yz");
    socket_input_finish(&socket);
}
