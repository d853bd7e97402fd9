#include "triage/real_peer.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "forkserver/input/socket.h"

enum {
    RETRY_MS = 20,
    QUIET_MS = 20, /* with no more bytes, after which a reply is taken for whole */
    LARGEST_READ = 256 << 10,
};

struct peer {
    const struct real_peer_options *options;
    struct endpoint endpoint;
    int fd, type;
    bool is_closed; /* by the server */
    uint8_t *reply;
};

/* ---- Finding the server ---- */

/* The kernel's table tells that with no packet, which a UDP server would take for a message. */
static bool has_listener(const struct endpoint *endpoint, int family)
{
    bool is_tcp = endpoint->protocol == ENDPOINT_TCP, is_found = false;
    char path[sizeof "/proc/net/tcp6"], line[256], wanted[sizeof "FFFF FF"];
    snprintf(path, sizeof path, "/proc/net/%s%s", is_tcp ? "tcp" : "udp",
             family == AF_INET6 ? "6" : "");
    snprintf(wanted, sizeof wanted, "%04X %02X", endpoint->port, is_tcp ? TCP_LISTEN : TCP_CLOSE);
    FILE *table = fopen(path, "re");
    if (!table)
        return false;
    while (!is_found && fgets(line, sizeof line, table)) {
        char port[sizeof "FFFF"], state[sizeof "FF"];
        is_found = sscanf(line, "%*s %*[^:]:%4s %*s %2s", port, state) == 2 &&
                   strncmp(wanted, port, strlen(port)) == 0 &&
                   strcmp(wanted + sizeof port, state) == 0;
    }
    fclose(table);
    return is_found;
}

/* False, with errno set, if that fails. */
static bool connect_to(struct peer *peer, int type, const void *address, socklen_t size)
{
    const struct sockaddr *any = address;
    int fd = socket(any->sa_family, type | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return false;
    /* Replies need a name to go to, which the kernel then chooses. */
    bool needs_name = any->sa_family == AF_UNIX && type == SOCK_DGRAM;
    if ((needs_name && bind(fd, any, sizeof any->sa_family) < 0) || connect(fd, any, size) < 0) {
        int cause = errno;
        close(fd);
        errno = cause;
        return false;
    }
    peer->fd = fd;
    peer->type = type;
    return true;
}

static bool connect_to_path(struct peer *peer)
{
    static const int types[] = {SOCK_STREAM, SOCK_SEQPACKET, SOCK_DGRAM};
    struct sockaddr_un address = {AF_UNIX};
    size_t length = strlen(peer->endpoint.path);
    memcpy(address.sun_path, peer->endpoint.path, length);
    if (address.sun_path[0] == '@')
        address.sun_path[0] = '\0';
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (connect_to(peer, types[i], &address, offsetof(struct sockaddr_un, sun_path) + length))
            return true;
    return false;
}

static bool connect_to_port(struct peer *peer)
{
    int type = peer->endpoint.protocol == ENDPOINT_TCP ? SOCK_STREAM : SOCK_DGRAM;
    uint16_t port = htons(peer->endpoint.port);
    struct sockaddr_in four = {AF_INET, port, {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_in6 six = {AF_INET6, port, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    errno = ECONNREFUSED;
    return (has_listener(&peer->endpoint, AF_INET) && connect_to(peer, type, &four, sizeof four)) ||
           (has_listener(&peer->endpoint, AF_INET6) && connect_to(peer, type, &six, sizeof six));
}

static int await_server(struct peer *peer)
{
    bool is_unix = peer->endpoint.protocol == ENDPOINT_UNIX;
    uint64_t deadline = clock_now() + (uint64_t)REAL_PEER_START_SECONDS * 1000 * MILLISECOND;
    while (!(is_unix ? connect_to_path(peer) : connect_to_port(peer))) {
        /* Between a stream's bind() and listen(), the last type that is tried gives EPROTOTYPE. */
        if (clock_now() > deadline ||
            (errno != ECONNREFUSED && errno != ENOENT && errno != EPROTOTYPE))
            return fail(ERROR_TARGET, "cannot reach %s%s: %m; start the server first",
                        peer->options->socket, is_unix ? "" : " on 127.0.0.1 or ::1");
        poll(NULL, 0, RETRY_MS);
    }
    if (peer->endpoint.protocol == ENDPOINT_TCP)
        setsockopt(peer->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return 0;
}

static bool still_listens(const struct peer *peer)
{
    if (peer->endpoint.protocol != ENDPOINT_UNIX)
        return has_listener(&peer->endpoint, AF_INET) || has_listener(&peer->endpoint, AF_INET6);
    struct peer again = *peer;
    return connect_to_path(&again) && close(again.fd) == 0;
}

/* ---- Talking ---- */

static int take_reply(struct peer *peer)
{
    ssize_t size = recv(peer->fd, peer->reply, LARGEST_READ, MSG_DONTWAIT);
    if (size > 0 && !file_write_all(peer->options->reply_fd, peer->reply, size))
        return file_fail_to_write("the replies");
    peer->is_closed = size < 0 ? errno != EAGAIN : size == 0 && peer->type != SOCK_DGRAM;
    return 0;
}

/* Until the wait is over; or if `ends_early`, until a reply is. */
static int take_replies(struct peer *peer, bool ends_early)
{
    uint64_t deadline = clock_now() + (uint64_t)peer->options->wait_ms * MILLISECOND;
    int result = 0;
    bool has_reply = false;
    for (uint64_t now; result == 0 && !peer->is_closed && (now = clock_now()) < deadline;) {
        int left_ms = (int)((deadline - now) / MILLISECOND);
        if (poll(&(struct pollfd){peer->fd, POLLIN}, 1,
                 has_reply && ends_early ? QUIET_MS : left_ms) <= 0)
            break;
        has_reply = true;
        result = take_reply(peer);
    }
    return result;
}

/* Reads meanwhile, as the server may not take more until its reply is out. 1 if it is all sent. */
static int send_message(struct peer *peer, struct input_message message)
{
    for (;;) {
        ssize_t size = send(peer->fd, message.bytes, message.size, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (size < 0 && errno == EMSGSIZE)
            return fail(ERROR_INPUT, "a message of %zu bytes is too large for a real datagram",
                        message.size);
        if (size < 0 && errno != EAGAIN)
            return 0;
        if (size >= 0 && (size_t)size == message.size)
            return 1;
        message.bytes += MAX(size, 0);
        message.size -= MAX(size, 0);
        if (poll(&(struct pollfd){peer->fd, POLLIN | POLLOUT}, 1, peer->options->wait_ms) <= 0)
            return 0;
        int result = take_reply(peer);
        if (result < 0 || peer->is_closed)
            return result;
    }
}

static int talk(struct peer *peer, const message_list *messages, size_t *sent)
{
    int result = peer->type == SOCK_DGRAM ? 0 : take_replies(peer, true);
    for (; result == 0 && !peer->is_closed && *sent < messages->count; ++*sent) {
        result = send_message(peer, messages->items[*sent]);
        if (result <= 0)
            break;
        result = take_replies(peer, true);
    }
    if (peer->type != SOCK_DGRAM)
        shutdown(peer->fd, SHUT_WR);
    return result < 0 ? result : take_replies(peer, false);
}

int real_peer_play(const struct real_peer_options *options, const message_list *messages,
                   struct real_peer_outcome *outcome)
{
    struct peer peer = {options};
    *outcome = (struct real_peer_outcome){0};
    int result = endpoint_parse(options->socket, &peer.endpoint);
    if (result < 0 || peer.endpoint.protocol == ENDPOINT_AUTO)
        return fail(ERROR_USAGE,
                    "--socket '%s' names no server; give tcp:PORT, udp:PORT or unix:PATH",
                    options->socket);
    result = await_server(&peer);
    if (result < 0)
        return result;
    peer.reply = malloc(LARGEST_READ);
    result = peer.reply ? talk(&peer, messages, &outcome->sent) : fail_memory();
    free(peer.reply);
    close(peer.fd);
    /* A process that dies closes its sockets one by one. */
    poll(NULL, 0, QUIET_MS);
    outcome->still_listens = still_listens(&peer);
    return result;
}
