/* Pipes and socket pairs whose ends are all in the process or closed, and sockets that are not in
 * use yet. */
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/un.h>
#include <unistd.h>

#include "agent/snapshot/objects.h"

/* More than the kernel lets a message have by default. */
#define LARGEST_MESSAGE (4 * MIB)

static const struct {
    int level, name;
} options[] = {
    {SOL_SOCKET, SO_SNDBUF},          {SOL_SOCKET, SO_RCVBUF},    {SOL_SOCKET, SO_RCVTIMEO},
    {SOL_SOCKET, SO_SNDTIMEO},        {SOL_SOCKET, SO_RCVLOWAT},  {SOL_SOCKET, SO_PASSCRED},
    {SOL_SOCKET, SO_REUSEADDR},       {SOL_SOCKET, SO_REUSEPORT}, {SOL_SOCKET, SO_KEEPALIVE},
    {SOL_SOCKET, SO_BROADCAST},       {SOL_SOCKET, SO_LINGER},    {SOL_SOCKET, SO_OOBINLINE},
    {SOL_SOCKET, SO_TIMESTAMP},       {SOL_SOCKET, SO_PEEK_OFF},  {SOL_SOCKET, SO_BINDTODEVICE},
    {IPPROTO_TCP, TCP_NODELAY},       {IPPROTO_IP, IP_TOS},       {IPPROTO_IP, IP_TTL},
    {IPPROTO_IP, IP_PKTINFO},         {IPPROTO_IP, IP_RECVERR},   {IPPROTO_IPV6, IPV6_V6ONLY},
    {IPPROTO_IPV6, IPV6_RECVPKTINFO},
};

struct socket_name {
    union {
        struct sockaddr_un local;
        struct sockaddr_in internet; /* its port lies where that of IPv6 does */
    };
    socklen_t size; /* 0 if there is none */
};

static bool is_same(const void *a, const void *b, size_t size)
{
    while (size && ((const char *)a)[size - 1] == ((const char *)b)[size - 1])
        size--;
    return !size;
}

static short poll_events(int fd)
{
    struct pollfd wanted = {fd, POLLIN | POLLRDHUP};
    sys(ppoll, &wanted, 1, &(struct timespec){0}, 0, 0);
    return wanted.revents;
}

static bool is_reader(const struct object *object)
{
    return (object->flags & O_ACCMODE) == O_RDONLY;
}

static void take_content(struct thread *thread, struct object *object)
{
    bool has_empty_messages = object->type == OBJECT_SOCKET && object->socket.type == SOCK_DGRAM;
    struct chunk **end = &object->content;
    if (!(poll_events(object->fd) & POLLIN))
        return;
    static uint8_t *buffer;
    buffer = buffer ? buffer : objects_allocate(thread, LARGEST_MESSAGE);
    sys(fcntl, object->fd, F_SETFL, O_NONBLOCK);
    for (long size; (size = sys(read, object->fd, buffer, LARGEST_MESSAGE)) >= 0 &&
                    (size || has_empty_messages);)
        end = objects_append(thread, end, 0, buffer, size);
}

/* ---- Pipes ---- */

static void study_pipe(struct objects *objects, struct object *pipe)
{
    unsigned readers = 0, writers = 0;
    objects_each (other, objects) {
        if (other->described->type != OBJECT_PIPE || other->original || other->inode != pipe->inode)
            continue;
        readers += (other->flags & O_ACCMODE) != O_WRONLY;
        writers += !is_reader(other);
        if (other != pipe)
            pipe->peer = other;
    }
    bool is_whole = readers == 1 && writers == 1 && pipe->peer;
    bool is_ended =
        readers == 1 && !writers && !pipe->is_inherited && (poll_events(pipe->fd) & POLLHUP);
    pipe->pipe_size = sys(fcntl, pipe->fd, F_GETPIPE_SZ);
    if (!is_whole && !is_ended)
        pipe->type = OBJECT_OTHER;
}

static void renew_pipe(struct thread *thread, const struct object *reader)
{
    int ends[2] = {-1, -1};
    long packets = reader->peer ? reader->peer->flags & O_DIRECT : 0;
    sys(pipe2, ends, O_NONBLOCK | packets);
    sys(fcntl, ends[1], F_SETPIPE_SZ, reader->pipe_size);
    for (const struct chunk *chunk = reader->content; chunk; chunk = chunk->next)
        sys(write, ends[1], chunk->bytes, chunk->size);
    long writer = objects_set_aside(ends[1]);
    objects_install(thread, reader, ends[0]);
    if (reader->peer)
        objects_install(thread, reader->peer, writer);
    else
        sys(close, writer);
}

/* ---- Sockets ---- */

static struct socket_name name_of(int fd, bool of_peer)
{
    struct socket_name name = {.size = sizeof name.local};
    if ((of_peer ? sys(getpeername, fd, &name, &name.size)
                 : sys(getsockname, fd, &name, &name.size)) < 0)
        name.size = 0;
    return name;
}

static long create_socket(const struct object *model)
{
    return sys(socket, model->socket.domain, model->socket.type, model->socket.protocol);
}

/* Those that differ from a new socket's. */
static void take_options(struct thread *thread, struct object *object)
{
    long plain = create_socket(object);
    struct chunk **end = &object->socket.options;
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        int own[8] = {0}, usual[8] = {0};
        socklen_t size = sizeof own;
        sys(getsockopt, plain, options[i].level, options[i].name, usual,
            &(socklen_t){sizeof usual});
        if (sys(getsockopt, object->fd, options[i].level, options[i].name, own, &size) < 0 ||
            is_same(own, usual, sizeof own))
            continue;
        /* The kernel doubles what it is given. */
        if (options[i].level == SOL_SOCKET &&
            (options[i].name == SO_SNDBUF || options[i].name == SO_RCVBUF))
            own[0] /= 2;
        end = objects_append(thread, end, i, own, size);
    }
    sys(close, plain);
}

static void study_socket(struct object *object)
{
    struct socket_name own = name_of(object->fd, false), peer = name_of(object->fd, true);
    int domain = object->socket.domain = descriptor_socket_option(object->fd, SO_DOMAIN);
    object->socket.type = descriptor_socket_option(object->fd, SO_TYPE);
    object->socket.protocol = descriptor_socket_option(object->fd, SO_PROTOCOL);
    object->socket.is_connected = peer.size;
    object->socket.has_ended = poll_events(object->fd) & POLLRDHUP;
    bool is_local = domain == AF_UNIX && own.size == sizeof(sa_family_t) && peer.size <= own.size;
    bool is_unused = (domain == AF_INET || domain == AF_INET6) && !own.internet.sin_port &&
                     !peer.size && object->socket.type != SOCK_RAW;
    if (!is_local && !is_unused)
        object->type = OBJECT_OTHER;
}

/* The kernel does not tell the other end of a pair. But once one end has a name, the other knows
 * it. */
static void find_peer(struct objects *objects, struct object *object)
{
    sys(bind, object->fd, &(sa_family_t){AF_UNIX}, sizeof(sa_family_t));
    struct socket_name name = name_of(object->fd, false);
    objects_each (other, objects) {
        if (other->type != OBJECT_SOCKET || other->original || other == object)
            continue;
        struct socket_name peer = name_of(other->fd, true);
        if (name.size > sizeof(sa_family_t) && peer.size == name.size &&
            is_same(&peer, &name, name.size)) {
            object->peer = other;
            other->peer = object;
        }
    }
}

static bool leads_outside(const struct object *socket)
{
    bool is_orphan = !socket->socket.is_connected || (poll_events(socket->fd) & POLLHUP);
    return !socket->peer && (socket->is_inherited || !is_orphan);
}

static void set_options(const struct object *object, long fd)
{
    for (const struct chunk *chunk = object->socket.options; chunk; chunk = chunk->next)
        sys(setsockopt, fd, options[chunk->position].level, options[chunk->position].name,
            chunk->bytes, chunk->size);
}

static void send_content(const struct object *receiver, long sender)
{
    for (const struct chunk *chunk = receiver->content; chunk; chunk = chunk->next)
        sys(write, sender, chunk->bytes, chunk->size);
    if (receiver->socket.has_ended)
        sys(shutdown, sender, SHUT_WR);
}

static void renew_socket(struct thread *thread, const struct object *object)
{
    int ends[2] = {-1, -1};
    if (object->socket.is_connected)
        sys(socketpair, AF_UNIX, object->socket.type | SOCK_NONBLOCK, 0, ends);
    else
        ends[0] = (int)create_socket(object);
    long other = objects_set_aside(ends[1]);
    set_options(object, ends[0]);
    if (object->peer) {
        set_options(object->peer, other);
        send_content(object->peer, ends[0]);
    }
    if (object->socket.is_connected)
        send_content(object, other);
    objects_install(thread, object, ends[0]);
    if (object->peer)
        objects_install(thread, object->peer, other);
    else if (other >= 0)
        sys(close, other);
}

void streams_prepare(struct thread *thread, struct objects *objects)
{
    objects_each (object, objects) {
        if (object->type == OBJECT_PIPE && !object->original)
            study_pipe(objects, object);
        if (object->type == OBJECT_SOCKET && !object->original)
            study_socket(object);
    }
    objects_each (object, objects)
        if (object->type == OBJECT_SOCKET && object->socket.is_connected && !object->peer &&
            !object->is_inherited)
            find_peer(objects, object);
    objects_each (object, objects) {
        if (object->type == OBJECT_SOCKET && !object->original && leads_outside(object))
            object->type = OBJECT_OTHER;
        if (object->type == OBJECT_SOCKET && !object->original)
            take_options(thread, object);
        if ((object->type == OBJECT_SOCKET || object->type == OBJECT_PIPE) && !object->original)
            take_content(thread, object);
    }
}

void streams_renew(struct thread *thread, const struct object *object)
{
    if (object->type == OBJECT_PIPE && is_reader(object))
        renew_pipe(thread, object);
    if (object->type == OBJECT_SOCKET && (!object->peer || object < object->peer))
        renew_socket(thread, object);
}
