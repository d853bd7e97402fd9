/* The calls that make, name and connect sockets.
 *
 * Every internet socket is simulated, unless --allow-network lets it connect or send elsewhere. A
 * Unix socket is simulated if the input may come on it. Otherwise it is real, and can reach only
 * what the program itself has bound. */
#include <fcntl.h>

#include "agent/network/simulation.h"

enum {
    FIRST_FREE_PORT = 49152,
    FREE_PORTS = 16384,
    TYPE_MASK = 0xf,
};

static int fd_of(const struct net_call *request)
{
    return (int)request->call.arguments[0];
}

/* Netlink and the crypto interface lead to the kernel only. */
static bool stays_on_machine(int family)
{
    return family == AF_UNIX || family == AF_NETLINK || family == AF_ALG;
}

long sockets_create(struct net_call *request)
{
    int family = (int)request->call.arguments[0];
    bool is_internet = family == AF_INET || family == AF_INET6;
    long fd = net_pass_on(request);
    if (fd < 0 || stays_on_machine(family) ||
        (!is_internet && agent.boot->network.reaches_others) ||
        handles_add(request->thread, (int)fd, family, (int)request->call.arguments[1] & TYPE_MASK))
        return fd;
    sys(close, fd);
    return -ENOBUFS;
}

/* For a Unix socket, or one from before the agent came. Sets `*socket` to NULL for a call that is
 * the kernel's. */
static long find_entry(const struct net_call *request, struct socket **socket)
{
    int fd = fd_of(request);
    *socket = handles_find(request->thread, fd);
    int family = *socket ? -1 : descriptor_socket_option(fd, SO_DOMAIN);
    if (family < 0 || (family != AF_UNIX && stays_on_machine(family)))
        return 0;
    *socket = handles_add(request->thread, fd, family, descriptor_socket_option(fd, SO_TYPE));
    if (!*socket)
        return -ENOBUFS;
    (*socket)->is_real = family == AF_UNIX;
    return 0;
}

static uint16_t free_port(void)
{
    return FIRST_FREE_PORT + simulation->head.ports_given++ % FREE_PORTS;
}

void sockets_bind_implicitly(struct socket *socket)
{
    if (socket->own.size || socket->family == AF_UNIX)
        return;
    socket->own = (struct address){.v4 = {socket->family, htons(free_port())}};
    socket->own.size = socket->family == AF_INET6 ? sizeof socket->own.v6 : sizeof socket->own.v4;
}

/* An abstract name would collide with that of another instance. A path gets its file, which the
 * program may go on to change; but nothing listens there. */
static long bind_local(struct net_call *request, struct socket *socket, struct address *address)
{
    const struct endpoint *wanted = &agent.boot->network.input;
    struct endpoint endpoint = endpoint_of(address, socket->type);
    bool is_abstract = endpoint.protocol && !address->local.sun_path[0];
    long result = is_abstract ? 0 : net_pass_on(request);
    if (result < 0 || !endpoint.protocol)
        return result;
    socket->is_real =
        !is_abstract && wanted->protocol != ENDPOINT_AUTO && !endpoint_is_same(&endpoint, wanted);
    /* The kernel's own form of the name ends with its NUL. */
    if (!is_abstract) {
        address->size = sizeof address->local;
        for (size_t i = sizeof address->local.sun_path; i-- && !endpoint.path[i];)
            address->size = offsetof(struct sockaddr_un, sun_path) + i + 1;
    }
    return 0;
}

long sockets_bind(struct net_call *request)
{
    struct address address;
    struct socket *socket;
    long result = find_entry(request, &socket);
    if (result < 0 || !socket || (socket->is_real && socket->family != AF_UNIX))
        return result ?: net_pass_on(request);
    result = address_read(&address, request->call.arguments[1], request->call.arguments[2]);
    if (result < 0 || socket->own.size)
        return result ?: -EINVAL;
    if (socket->family == AF_INET && address.family == AF_UNSPEC)
        address.family = AF_INET;
    if (address.family != socket->family)
        return socket->family == AF_UNIX ? -EINVAL : -EAFNOSUPPORT;
    struct endpoint endpoint = endpoint_of(&address, socket->type);
    if (socket->family == AF_UNIX && (result = bind_local(request, socket, &address)) < 0)
        return result;
    if (address_is_internet(&address) && !address.v4.sin_port)
        address.v4.sin_port = htons(free_port());
    socket->own = address;
    socket->is_named = endpoint.protocol != ENDPOINT_NONE;
    if (!socket_has_connections(socket))
        endpoint_note(endpoint, false);
    return 0;
}

/* The port that it gets by itself is the same in every run, so --socket can name it. */
long sockets_listen(struct net_call *request)
{
    struct socket *socket = handles_find(request->thread, fd_of(request));
    if (socket && !socket->is_real) {
        if (!socket_has_connections(socket))
            return -EOPNOTSUPP;
        if (socket->remote.size)
            return -EINVAL;
        sockets_bind_implicitly(socket);
        socket->is_listening = socket->is_named = true;
    }
    if (socket)
        endpoint_note(endpoint_of(&socket->own, socket->type), false);
    return request->socket ? 0 : net_pass_on(request);
}

static bool is_own_name(const struct address *address)
{
    sockets_each (socket)
        if (socket->inode && socket->is_real && address_is_same(&socket->own, address))
            return true;
    return false;
}

/* One that the program has named stays simulated, as no port is bound. */
static bool may_become_real(const struct socket *socket, const struct address *to)
{
    if (socket->is_named || socket->talks_to_peer)
        return socket->is_real && (agent.boot->network.reaches_others || is_own_name(to));
    return agent.boot->network.reaches_others || (socket->family == AF_UNIX && is_own_name(to));
}

long sockets_route(struct net_call *request, const struct address *to)
{
    struct socket *socket;
    long result = find_entry(request, &socket);
    request->socket = NULL;
    if (result < 0 || !socket)
        return result;
    if (peer_is_at(socket, to)) {
        socket->is_real = false;
        request->socket = socket;
        return 0;
    }
    if (may_become_real(socket, to)) {
        if (!socket->is_real)
            readiness_hand_over(socket);
        socket->is_real = true;
        if (agent.boot->network.reaches_others)
            simulation->head.peer.patience = REAL_PATIENCE_MS;
        return 0;
    }
    if (socket->family != AF_UNIX || to->family != AF_UNIX) {
        request->socket = socket;
        return 0;
    }
    bool is_missing =
        to->local.sun_path[0] && sys(faccessat, AT_FDCWD, endpoint_of(to, 0).path, 0) == -ENOENT;
    if (!is_missing)
        endpoint_note(endpoint_of(to, socket->type), true);
    return is_missing ? -ENOENT : -ECONNREFUSED;
}

/* The route to any address starts on loopback, which for IPv4 on an IPv6 socket is a mapped one. */
static void choose_source(struct socket *socket, const struct address *to)
{
    sockets_bind_implicitly(socket);
    if (!address_is_wildcard(&socket->own))
        return;
    socket->own = address_loopback(socket->family, ntohs(socket->own.v4.sin_port));
    if (socket->family == AF_INET6 &&
        (to->family == AF_INET || IN6_IS_ADDR_V4MAPPED(&to->v6.sin6_addr))) {
        socket->own.v6.sin6_addr.s6_addr32[2] = htonl(UINT16_MAX);
        socket->own.v6.sin6_addr.s6_addr32[3] = htonl(INADDR_LOOPBACK);
    }
}

static long disconnect(struct socket *socket)
{
    socket->remote = (struct address){0};
    if (!socket->is_named)
        socket->own = socket->remote;
    return 0;
}

static long connect_stream(struct net_call *request, const struct address *to)
{
    struct socket *socket = request->socket;
    if (socket->is_listening || socket->remote.size) {
        bool was_connecting = socket->is_connecting;
        socket->is_connecting = false;
        return was_connecting ? 0 : -EISCONN;
    }
    if (!peer_is_at(socket, to))
        return -ECONNREFUSED;
    choose_source(socket, to);
    socket->remote = *to;
    socket->changes++;
    peer_meet(socket, to);
    socket->is_connecting =
        socket->family != AF_UNIX && (sys(fcntl, fd_of(request), F_GETFL) & O_NONBLOCK);
    return socket->is_connecting ? -EINPROGRESS : 0;
}

long sockets_connect(struct net_call *request)
{
    struct address to;
    long result = address_read(&to, request->call.arguments[1], request->call.arguments[2]);
    if (result < 0)
        return result;
    if (to.family == AF_UNSPEC)
        return request->socket ? disconnect(request->socket) : net_pass_on(request);
    result = sockets_route(request, &to);
    struct socket *socket = request->socket;
    if (result < 0 || !socket)
        return result ?: net_pass_on(request);
    /* getaddrinfo connects datagram sockets only to learn of routes. */
    if (socket_has_connections(socket))
        endpoint_note(endpoint_of(&to, socket->type), true);
    if (to.family != socket->family && (socket_has_connections(socket) || to.family != AF_INET))
        return -EAFNOSUPPORT;
    if (socket_has_connections(socket))
        return connect_stream(request, &to);
    choose_source(socket, &to);
    bool is_peer = peer_is_at(socket, &to);
    socket->remote = to;
    socket->talks_to_peer = false;
    if (is_peer)
        peer_meet(socket, &to);
    return 0;
}

static long attempt_accept(struct net_call *request)
{
    const uint64_t *arguments = request->call.arguments;
    struct socket *listener = request->socket;
    if (!listener->is_listening)
        return socket_has_connections(listener) ? -EINVAL : -EOPNOTSUPP;
    if (!peer_readiness(listener, POLLIN, request->thread->task))
        return WOULD_WAIT;
    int flags = request->call.number == SYS_accept4 ? (int)arguments[3] : 0;
    struct address remote = peer_address(listener);
    if (flags & ~(SOCK_CLOEXEC | SOCK_NONBLOCK))
        return -EINVAL;
    long fd = address_write(&remote, arguments[1], arguments[2])
                  ?: sys(socket, listener->family, listener->type | flags, 0);
    if (fd < 0)
        return fd;
    struct socket *socket = handles_add(request->thread, (int)fd, listener->family, listener->type);
    if (!socket) {
        sys(close, fd);
        return -ENOBUFS;
    }
    socket->own = listener->own;
    if (address_is_wildcard(&socket->own))
        socket->own = address_loopback(socket->family, ntohs(socket->own.v4.sin_port));
    socket->remote = remote;
    socket->controls = listener->controls;
    peer_meet(socket, &remote);
    return fd;
}

long sockets_accept(struct net_call *request)
{
    if (!request->socket)
        return descriptor_socket_option(fd_of(request), SO_ACCEPTCONN) == 1
                   ? waits_for_real_descriptor(request, 0)
                   : net_pass_on(request);
    return waits_for_descriptor(request, 0, attempt_accept);
}

long sockets_shut_down(struct net_call *request)
{
    struct socket *socket = request->socket;
    unsigned how = request->call.arguments[1];
    if (how > SHUT_RDWR)
        return -EINVAL;
    if (!socket->remote.size && !socket->is_listening)
        return -ENOTCONN;
    socket->is_listening &= how == SHUT_WR;
    socket->has_stopped_reading |= how != SHUT_WR;
    socket->has_stopped_writing |= how != SHUT_RD;
    socket->changes++;
    return 0;
}

long sockets_tell_name(struct net_call *request)
{
    const struct socket *socket = request->socket;
    bool is_own = request->call.number == SYS_getsockname;
    const struct address *address = is_own ? &socket->own : &socket->remote;
    if (!address->size)
        return is_own ? net_pass_on(request) : -ENOTCONN;
    if (!request->call.arguments[1])
        return -EFAULT;
    return address_write(address, request->call.arguments[1], request->call.arguments[2]);
}
