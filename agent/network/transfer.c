/* The calls that move bytes. Each is taken as a recvmsg or sendmsg.
 *
 * A read never gets more than one message, unless it asks for MSG_WAITALL. A call that does not
 * wait sees EAGAIN between two messages. An empty message is an empty datagram; a stream skips
 * it. */
#include <fcntl.h>
#include <sys/uio.h>

#include "agent/network/simulation.h"

enum {
    LARGEST_DATAGRAM = 65507,
    PIECE_SIZE = 8192,
};

/* A call's buffers, and how far it has got in them. */
struct transfer {
    struct thread *thread;
    struct msghdr message;
    struct iovec only;
    int flags;
    size_t done;     /* by earlier attempts of a call with MSG_WAITALL */
    size_t position; /* of the piece that is visited */
    bool begins_datagram;
};

static bool is_batch(const struct syscall *call)
{
    return call->number == SYS_recvmmsg || call->number == SYS_sendmmsg;
}

static bool has_header(const struct syscall *call)
{
    return call->number == SYS_recvmsg || call->number == SYS_sendmsg || is_batch(call);
}

static bool has_address(const struct syscall *call)
{
    return call->number == SYS_recvfrom || call->number == SYS_sendto;
}

static int flags_of(const struct syscall *call)
{
    if (has_address(call) || is_batch(call))
        return (int)call->arguments[3];
    return has_header(call) ? (int)call->arguments[2] : 0;
}

static struct mmsghdr *header_at(const struct syscall *call, unsigned index)
{
    return (struct mmsghdr *)call->arguments[1] + index;
}

static long read_transfer(const struct net_call *request, unsigned index, struct transfer *transfer)
{
    const struct syscall *call = &request->call;
    const uint64_t *arguments = call->arguments;
    struct msghdr *message = &transfer->message;
    *transfer = (struct transfer){request->thread, .only = {(void *)arguments[1], arguments[2]},
                                  .flags = flags_of(call)};
    if (has_header(call))
        return machine_copy(message, header_at(call, index), sizeof *message) ? 0 : -EFAULT;
    bool is_vector = syscall_argument(call, ARG_VECTOR);
    message->msg_iov = is_vector ? (struct iovec *)arguments[1] : &transfer->only;
    message->msg_iovlen = is_vector ? arguments[2] : 1;
    if (has_address(call)) {
        message->msg_name = (void *)arguments[4];
        message->msg_namelen = arguments[5];
    }
    return 0;
}

static long visit(struct transfer *transfer, size_t limit, piece_visitor visitor)
{
    const struct msghdr *message = &transfer->message;
    struct syscall as_vector = {
        SYS_readv, {0, (uint64_t)message->msg_iov, message->msg_iovlen}, syscall_row(SYS_readv)};
    transfer->position = 0;
    return buffers_visit(&as_vector, limit, visitor, transfer);
}

/* ---- Receiving ---- */

static bool fill_piece(void *context, uint8_t *bytes, size_t size)
{
    struct transfer *transfer = context;
    size_t start = transfer->position,
           skip = MIN(transfer->done - MIN(transfer->done, start), size);
    transfer->position += size;
    return skip == size || peer_copy(bytes + skip, start + skip - transfer->done, size - skip);
}

static long take_bytes(struct socket *socket, struct transfer *transfer)
{
    long room = visit(transfer, LARGEST_TRANSFER, buffers_ignore_piece);
    bool is_stream = socket_is_stream(socket), peeks = transfer->flags & MSG_PEEK;
    if (room < 0 || (!room && is_stream))
        return room;
    uint32_t events = peer_readiness(socket, POLLIN, transfer->thread->task);
    size_t available = peer_available(socket);
    bool wants_all = is_stream && (transfer->flags & MSG_WAITALL) && !(events & POLLRDHUP) &&
                     !(transfer->flags & MSG_DONTWAIT);
    if (!(events & POLLIN) || (wants_all && peeks && available < (size_t)room))
        return WOULD_WAIT;
    bool discards = is_stream && (transfer->flags & MSG_TRUNC) && socket->family != AF_UNIX;
    long size =
        visit(transfer, transfer->done + available, discards ? buffers_ignore_piece : fill_piece);
    if (size < 0)
        return size;
    if (!peeks && socket == peer_socket())
        peer_consume(transfer->thread, socket, size - transfer->done);
    if (wants_all && size < room) {
        transfer->done = size;
        return WOULD_WAIT;
    }
    transfer->message.msg_flags = !is_stream && (size_t)size < available ? MSG_TRUNC : 0;
    return !is_stream && (transfer->flags & MSG_TRUNC) ? (long)available : size;
}

static long tell_origin(const struct net_call *request, struct transfer *transfer, unsigned index)
{
    const struct syscall *call = &request->call;
    struct msghdr *message = &transfer->message;
    struct address from = peer_address(request->socket);
    if (socket_has_connections(request->socket))
        from.size = 0;
    if (has_address(call))
        return address_write(&from, call->arguments[4], call->arguments[5]);
    if (!has_header(call))
        return 0;
    long result =
        address_write(&from, (uint64_t)message->msg_name, (uint64_t)&message->msg_namelen);
    if (result == 0 && !(options_fill_controls(request->thread, request->socket, message) &&
                         machine_copy(header_at(call, index), message, sizeof *message)))
        return -EFAULT;
    return result;
}

static long attempt_receive(struct net_call *request)
{
    return take_bytes(request->socket, request->context);
}

static long receive_one(struct net_call *request, unsigned index)
{
    struct transfer transfer;
    long result = read_transfer(request, index, &transfer);
    if (result < 0)
        return result;
    if (socket_has_connections(request->socket) && !request->socket->remote.size)
        return -ENOTCONN;
    if (transfer.flags & (MSG_ERRQUEUE | MSG_OOB))
        return transfer.flags & MSG_ERRQUEUE ? -EAGAIN : -EINVAL;
    request->context = &transfer;
    result = waits_for_descriptor(request, transfer.flags, attempt_receive);
    request->context = NULL;
    if (result < 0 && (!transfer.done || result == SYSCALL_ENDS_RUN))
        return result;
    return tell_origin(request, &transfer, index) ?: MAX(result, (long)transfer.done);
}

static long receive_real(struct net_call *request)
{
    const struct syscall *call = &request->call;
    long result = waits_for_real_descriptor(request, flags_of(call));
    for (long i = 0; result >= 0 && has_header(call) && i < (is_batch(call) ? result : 1); i++)
        handles_note_received(request->thread, &header_at(call, i)->msg_hdr);
    return result;
}

static bool set_length(const struct syscall *call, unsigned index, long size)
{
    return machine_copy(&header_at(call, index)->msg_len, &(unsigned){size}, sizeof(unsigned));
}

/* The peer sends one message at a time. A batch that waits to be full gets all that are left. */
long transfer_receive(struct net_call *request)
{
    const struct syscall *call = &request->call;
    if (!request->socket)
        return receive_real(request);
    if (!is_batch(call))
        return receive_one(request, 0);
    bool fills = !(flags_of(call) & (MSG_WAITFORONE | MSG_DONTWAIT)) &&
                 !(sys(fcntl, call->arguments[0], F_GETFL) & O_NONBLOCK);
    unsigned count = 0, room = MIN((unsigned)call->arguments[2], UIO_MAXIOV);
    while (count < room && (!count || (fills && !peer_is_spent()))) {
        long size = receive_one(request, count);
        if (size < 0)
            return count && size != SYSCALL_ENDS_RUN ? count : size;
        if (!set_length(call, count++, size))
            return -EFAULT;
    }
    return count;
}

/* ---- Sending ---- */

static bool send_piece(void *context, uint8_t *bytes, size_t size)
{
    struct transfer *transfer = context;
    bool begins = transfer->begins_datagram;
    transfer->begins_datagram = false;
    return peer_receive(transfer->thread, bytes, size, begins);
}

static long break_pipe(const struct transfer *transfer)
{
    if (!(transfer->flags & MSG_NOSIGNAL))
        sys(tgkill, transfer->thread->pid, transfer->thread->tid, SIGPIPE);
    return -EPIPE;
}

/* A datagram for anyone but the peer is lost on its way. */
static long send_datagram(struct socket *socket, struct transfer *transfer, struct address to)
{
    long size = visit(transfer, LARGEST_TRANSFER, buffers_ignore_piece);
    if (size < 0 || (size > LARGEST_DATAGRAM && socket->family != AF_UNIX))
        return size < 0 ? size : -EMSGSIZE;
    bool is_for_peer = to.size ? peer_is_at(socket, &to) : socket->talks_to_peer;
    if (!to.size && !socket->remote.size)
        return socket->family == AF_UNIX ? -ENOTCONN : -EDESTADDRREQ;
    sockets_bind_implicitly(socket);
    if (!is_for_peer) {
        endpoint_note(endpoint_of(to.size ? &to : &socket->remote, socket->type), true);
        return size;
    }
    if (to.size)
        peer_meet(socket, &to);
    transfer->begins_datagram = true;
    if (!size)
        peer_receive(transfer->thread, NULL, 0, true);
    return visit(transfer, LARGEST_TRANSFER, send_piece);
}

static long send_bytes(struct socket *socket, struct transfer *transfer, struct address to)
{
    if (socket->has_stopped_writing || (socket_has_connections(socket) && !socket->remote.size))
        return break_pipe(transfer);
    if (!socket_is_stream(socket))
        return send_datagram(socket, transfer,
                             socket_has_connections(socket) ? (struct address){0} : to);
    task_of(transfer->thread)->misses = 0;
    return visit(transfer, LARGEST_TRANSFER, send_piece);
}

/* An answer from the real network takes real time. */
static long send_real(struct net_call *request)
{
    const struct socket *socket = handles_find(request->thread, (int)request->call.arguments[0]);
    if (socket && agent.boot->network.reaches_others)
        simulation->head.peer.patience = REAL_PATIENCE_MS;
    if (has_header(&request->call))
        handles_share_all();
    return net_pass_on(request);
}

/* Leaves `request->socket` NULL if the message is the kernel's. */
static long route(struct net_call *request, unsigned index, struct transfer *transfer,
                  struct address *to)
{
    const struct msghdr *message = &transfer->message;
    long result = read_transfer(request, index, transfer);
    *to = (struct address){0};
    if (result < 0 || !message->msg_name || !message->msg_namelen ||
        (request->socket && socket_has_connections(request->socket)))
        return result;
    return address_read(to, (uint64_t)message->msg_name, message->msg_namelen)
               ?: sockets_route(request, to);
}

long transfer_send(struct net_call *request)
{
    const struct syscall *call = &request->call;
    struct transfer transfer;
    struct address to;
    unsigned count = is_batch(call) ? MIN((unsigned)call->arguments[2], UIO_MAXIOV) : 1;
    for (unsigned i = 0; i < count; i++) {
        long result = route(request, i, &transfer, &to);
        if (result == 0 && !request->socket && !i) {
            /* The rest of a batch may be meant for others. */
            request->call.arguments[2] = is_batch(call) && to.size ? 1 : call->arguments[2];
            return send_real(request);
        }
        if (result == 0 && !request->socket)
            return i;
        result = result ?: send_bytes(request->socket, &transfer, to);
        if (!is_batch(call) || result < 0)
            return i ? i : result;
        if (!set_length(call, i, result))
            return -EFAULT;
    }
    return count;
}

/* ---- From one descriptor to another ---- */

struct relay {
    int from, to;
    uint64_t offset_at; /* in the source, or 0 */
    size_t size;
};

static long relay_out(struct net_call *request, struct relay relay)
{
    uint8_t piece[PIECE_SIZE];
    int64_t offset = 0;
    size_t done = 0;
    long result = 0;
    if (relay.offset_at && !machine_copy(&offset, (void *)relay.offset_at, sizeof offset))
        return -EFAULT;
    while (done < relay.size &&
           (!done || readiness_is_readable(request->thread, relay.from, NULL))) {
        size_t size = MIN(relay.size - done, sizeof piece);
        result = relay.offset_at ? sys(pread64, relay.from, piece, size, offset + done)
                                 : sys(read, relay.from, piece, size);
        struct transfer transfer = {request->thread, .only = {piece, result}};
        transfer.message = (struct msghdr){.msg_iov = &transfer.only, .msg_iovlen = 1};
        if (result <= 0 ||
            (result = send_bytes(request->socket, &transfer, (struct address){0})) < 0)
            break;
        done += result;
    }
    offset += (int64_t)done;
    if (relay.offset_at)
        machine_copy((void *)relay.offset_at, &offset, sizeof offset);
    return done ? (long)done : result;
}

static long attempt_relay_in(struct net_call *request)
{
    const struct relay *relay = request->context;
    uint8_t piece[PIECE_SIZE];
    struct transfer transfer = {request->thread, .only = {piece, MIN(relay->size, sizeof piece)},
                                .flags = MSG_PEEK};
    transfer.message = (struct msghdr){.msg_iov = &transfer.only, .msg_iovlen = 1};
    long size = take_bytes(request->socket, &transfer);
    if (size > 0 && (size = sys(write, relay->to, piece, size)) > 0)
        peer_consume(request->thread, request->socket, size);
    return size;
}

long transfer_between(struct net_call *request)
{
    const uint64_t *arguments = request->call.arguments;
    bool is_splice = request->call.number == SYS_splice;
    struct relay relay = {(int)arguments[1], (int)arguments[0], arguments[2], arguments[3]};
    if (is_splice)
        relay = (struct relay){(int)arguments[0], (int)arguments[2], arguments[1], arguments[4]};
    struct socket *source = handles_socket(request->thread, relay.from);
    request->socket = source ?: handles_socket(request->thread, relay.to);
    if (!request->socket)
        return net_pass_on(request);
    objects_note_call(&request->call);
    if (!source)
        return relay_out(request, relay);
    if (!is_splice)
        return -EINVAL;
    request->context = &relay;
    int flags = arguments[5] & SPLICE_F_NONBLOCK ? MSG_DONTWAIT : 0;
    long result = waits_for_descriptor(request, flags, attempt_relay_in);
    request->context = NULL;
    return result;
}
