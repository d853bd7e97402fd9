#include "forkserver/input/socket.h"

#include <stdio.h>
#include <sys/un.h>

#include "abi/channel.h"
#include "base/error.h"
#include "base/text.h"

#define LONGEST_SOCKET_PATH (sizeof((struct sockaddr_un *)0)->sun_path)

static const char *const prefixes[] = {
    [ENDPOINT_TCP] = "tcp:", [ENDPOINT_UDP] = "udp:", [ENDPOINT_UNIX] = "unix:"};

int endpoint_parse(const char *text, struct endpoint *endpoint)
{
    *endpoint = (struct endpoint){ENDPOINT_AUTO};
    if (strcmp(text, "auto") == 0)
        return 0;
    for (size_t protocol = ENDPOINT_TCP; protocol < COUNT_OF(prefixes); protocol++) {
        if (!text_starts_with(text, prefixes[protocol]))
            continue;
        const char *rest = text + strlen(prefixes[protocol]);
        endpoint->protocol = protocol;
        if (protocol == ENDPOINT_UNIX && *rest && strlen(rest) <= LONGEST_SOCKET_PATH) {
            memcpy(endpoint->path, rest, strlen(rest));
            return 0;
        }
        unsigned long port = rest[strspn(rest, "0123456789")] ? 0 : strtoul(rest, NULL, 10);
        endpoint->port = port;
        if (protocol != ENDPOINT_UNIX && port && port <= UINT16_MAX)
            return 0;
    }
    return fail(ERROR_USAGE,
                "--socket '%s' names no socket; give auto, tcp:PORT or udp:PORT with a port from 1 "
                "to 65535, or unix:PATH with a path of up to %zu bytes",
                text, LONGEST_SOCKET_PATH);
}

static const char *find_other_way_in(const struct target *target)
{
    if (target_has_placeholder(target))
        return "@@";
    if (target->input_path)
        return "--input-path";
    return target->persistent ? "--persistent" : NULL;
}

int socket_input_init(struct socket_input *socket, const struct target *target)
{
    *socket = (struct socket_input){.options.reaches_others = target->allows_network};
    if (!target->socket)
        return 0;
    const char *other = find_other_way_in(target);
    if (other)
        return fail(ERROR_USAGE,
                    "with --socket, hwcov gives the input on the socket and resets the program "
                    "itself; leave %s out",
                    other);
    return endpoint_parse(target->socket, &socket->options.input);
}

void socket_input_finish(struct socket_input *socket)
{
    vec_finish(&socket->messages);
    exchange_finish(&socket->exchange);
}

void socket_input_start(struct network *network)
{
    memset(network, 0, offsetof(struct network, log));
}

int socket_input_put(struct socket_input *socket, struct network *network, const void *input,
                     size_t size)
{
    if (size > INPUT_CAPACITY)
        return fail(ERROR_LIMIT, "--socket takes inputs of up to %d bytes", INPUT_CAPACITY);
    int result = messages_split(input, size, &socket->messages);
    if (socket->messages.count > MESSAGE_CAPACITY)
        log_warning_once("an input has over %d messages, and the program gets only those",
                         MESSAGE_CAPACITY);
    size_t count = MIN(socket->messages.count, MESSAGE_CAPACITY);
    for (size_t i = 0; i < count; i++) {
        const struct input_message *message = &socket->messages.items[i];
        network->messages[i] =
            (struct message_span){message->bytes - (const uint8_t *)input, message->size};
    }
    network->message_count = count;
    network->log_size = 0;
    exchange_clear(&socket->exchange);
    return result;
}

/* Gives their number. The program can write to the table. */
static unsigned list_endpoints(const struct network *network, bool is_remote,
                               char list[ENDPOINT_LIST_SIZE])
{
    unsigned count = 0;
    list[0] = '\0';
    for (uint32_t i = 0; i < ENDPOINT_CAPACITY && i < network->endpoint_count; i++) {
        struct endpoint each = network->endpoints[i];
        if (each.is_remote != is_remote || each.protocol >= COUNT_OF(prefixes) ||
            !prefixes[each.protocol])
            continue;
        each.path[sizeof each.path - 1] = '\0';
        if (each.protocol != ENDPOINT_UNIX)
            snprintf(each.path, sizeof each.path, "%u", each.port);
        size_t length = strlen(list);
        snprintf(list + length, ENDPOINT_LIST_SIZE - length, "%s%s%s", count++ ? ", " : "",
                 prefixes[each.protocol], each.path);
    }
    return count;
}

int socket_input_explain(const struct target *target, const struct network *network,
                         const char *what_happened)
{
    char local[ENDPOINT_LIST_SIZE], remote[ENDPOINT_LIST_SIZE];
    unsigned listens = list_endpoints(network, false, local);
    unsigned connects = list_endpoints(network, true, remote);
    if (network->problem == NETWORK_AMBIGUOUS)
        return fail(ERROR_USAGE, "--socket auto: %s listens on %s; give --socket one of them",
                    target->argv[0], local);
    if (!listens && !connects)
        return fail(ERROR_TARGET,
                    "--socket %s: %s, and has opened no socket; check its arguments and "
                    "configuration. `hwcov run` shows what it prints",
                    target->socket, what_happened);
    return fail(ERROR_TARGET,
                "--socket %s: %s, and has not waited on that socket. It listens on %s%s%s; give "
                "--socket the one that takes the input. `hwcov run` shows what it prints",
                target->socket, what_happened, listens ? local : "none",
                connects ? ", and connects to " : "", remote);
}

void socket_input_advise(const struct network *network, char *advice, size_t capacity)
{
    char list[ENDPOINT_LIST_SIZE];
    const char *verb = "listens on";
    unsigned count = list_endpoints(network, false, list);
    if (!count) {
        verb = "connects to";
        count = list_endpoints(network, true, list);
    }
    advice[0] = '\0';
    if (count)
        snprintf(advice, capacity,
                 "the program %s %s; if its input comes that way, give --socket %s", verb, list,
                 count == 1 ? list : "one of them");
}
