/* The peer. It makes one connection, sends a message whenever the program waits for one, and then
 * closes its direction. It reads all that the program sends, at once. */
#include "agent/network/simulation.h"

enum {
    PEER_PORT = 40000
};

#define POLL_READS (POLLIN | POLLRDNORM)
#define POLL_WRITES (POLLOUT | POLLWRNORM)

static struct peer *peer(void)
{
    return &simulation->head.peer;
}

static uint32_t message_count(void)
{
    return MIN(agent.channel->network.message_count, MESSAGE_CAPACITY);
}

static struct message_span message_at(uint32_t index)
{
    struct message_span span = agent.channel->network.messages[index % MESSAGE_CAPACITY];
    span.offset = MIN(span.offset, INPUT_CAPACITY);
    span.size = MIN(span.size, INPUT_CAPACITY - span.offset);
    return span;
}

struct socket *peer_socket(void)
{
    return peer()->socket ? &simulation->sockets[(peer()->socket - 1) % SOCKET_CAPACITY] : NULL;
}

static void set_socket(const struct socket *socket)
{
    peer()->socket = socket - simulation->sockets + 1;
}

struct address peer_address(const struct socket *socket)
{
    if (socket->remote.size)
        return socket->remote;
    if (peer()->address.family == socket->family)
        return peer()->address;
    if (socket->family == AF_UNIX) {
        /* Only a sender of datagrams needs a name, to be answered. */
        struct address address = {.local = {AF_UNIX, "\0peer"}, .size = sizeof(sa_family_t)};
        address.size += socket_has_connections(socket) ? 0 : sizeof "peer";
        return address;
    }
    if (!socket->own.size || address_is_wildcard(&socket->own))
        return address_loopback(socket->family, PEER_PORT);
    struct address address = socket->own;
    address.v4.sin_port = htons(PEER_PORT);
    return address;
}

static bool is_wanted(const struct address *address, int type)
{
    struct endpoint endpoint = endpoint_of(address, type);
    return endpoint_is_same(&endpoint, &peer()->endpoint);
}

static bool is_served_here(void)
{
    sockets_each (socket)
        if (socket->inode && is_wanted(&socket->own, socket->type))
            return true;
    return false;
}

/* A server may pass a request on to the same port elsewhere, as a resolver does. */
bool peer_is_at(const struct socket *socket, const struct address *address)
{
    const struct socket *met = peer_socket();
    if (!met)
        return is_wanted(address, socket->type) && !is_served_here();
    struct address own = peer_address(met);
    return !socket_has_connections(socket) && !socket_has_connections(met) &&
           (address_is_same(address, &own) ||
            (is_wanted(address, socket->type) && !is_served_here()));
}

/* What the program was doing before is routine. */
static void arrive(const struct socket *socket, enum peer_stage stage)
{
    agent.channel->network.was_opened = true;
    set_socket(socket);
    peer()->stage = stage;
    peer()->expirations = 0;
    tasks_each (task) {
        if (task->state == TASK_WAITS) {
            task->is_engaged = false;
            task->naps = 0;
        }
    }
}

void peer_meet(struct socket *socket, const struct address *address)
{
    peer()->address = *address;
    socket->talks_to_peer = true;
    if (peer()->stage < PEER_SENDS)
        arrive(socket, PEER_SENDS);
}

static bool is_awaited(const struct socket *socket)
{
    return socket->inode && !socket->is_real && socket->awaited == simulation->head.epoch;
}

static bool is_open_to_peers(const struct socket *socket)
{
    return socket->inode &&
           (socket_has_connections(socket) ? socket->is_listening : !socket->remote.size);
}

/* False unless the program waits on the one socket that it has named itself. */
static bool choose_endpoint(void)
{
    struct endpoint found = {0};
    bool is_ambiguous = false, is_waiting = false;
    sockets_each (socket) {
        struct endpoint endpoint = endpoint_of(&socket->own, socket->type);
        if (!is_open_to_peers(socket) || !socket->is_named || !endpoint.protocol)
            continue;
        is_ambiguous |= found.protocol && !endpoint_is_same(&found, &endpoint);
        is_waiting |= is_awaited(socket);
        found = endpoint;
    }
    if (is_waiting && is_ambiguous)
        agent.channel->network.problem = NETWORK_AMBIGUOUS;
    else if (is_waiting)
        peer()->endpoint = found;
    return is_waiting && !is_ambiguous;
}

/* A program may have one port on several addresses. A client on this machine would reach these. */
static unsigned rank(const struct socket *socket)
{
    struct address loopback = address_loopback(socket->family, ntohs(socket->own.v4.sin_port));
    bool is_near = address_is_wildcard(&socket->own) || address_is_same(&socket->own, &loopback);
    if (socket->talks_to_peer)
        return 5 + !socket->is_named;
    return 1 + 2 * is_near + (socket->family == AF_INET);
}

/* A server may go on with a peer's datagrams on a socket of their own. */
struct socket *peer_find_awaited(void)
{
    struct socket *best = peer_socket();
    if (best && socket_has_connections(best))
        return is_awaited(best) ? best : NULL;
    if (peer()->endpoint.protocol == ENDPOINT_AUTO && !choose_endpoint())
        return NULL;
    best = NULL;
    sockets_each (socket)
        if (is_awaited(socket) && (!best || rank(socket) > rank(best)) &&
            (socket->talks_to_peer ||
             (is_open_to_peers(socket) && is_wanted(&socket->own, socket->type))))
            best = socket;
    return best;
}

bool peer_is_drained(void)
{
    return peer()->stage != PEER_CONNECTS && peer()->taken >= peer()->sent;
}

bool peer_is_spent(void)
{
    const struct socket *socket = peer_socket();
    if (socket && socket_has_connections(socket))
        return peer()->stage == PEER_HAS_CLOSED;
    return peer()->sent >= message_count();
}

/* A stream has no empty messages. */
static void skip_empty(void)
{
    for (; peer()->sent < message_count() && !message_at(peer()->sent).size; peer()->sent++)
        peer()->taken += peer()->taken == peer()->sent;
}

bool peer_act(struct socket *socket)
{
    bool has_connections = socket_has_connections(socket);
    if (peer()->stage == PEER_CONNECTS || peer()->stage == PEER_HAS_CLOSED)
        return false;
    if (peer()->stage == PEER_ABSENT)
        arrive(socket, has_connections ? PEER_CONNECTS : PEER_SENDS);
    if (has_connections)
        skip_empty();
    if (peer()->stage == PEER_SENDS && peer()->sent < message_count())
        peer()->sent++;
    else if (peer()->stage == PEER_SENDS && has_connections)
        peer()->stage = PEER_HAS_CLOSED;
    else if (!has_connections)
        return false;
    set_socket(socket);
    socket->changes++;
    peer()->is_answered = false;
    peer()->expirations = 0;
    scheduler_stir();
    return true;
}

uint32_t peer_readiness(struct socket *socket, uint32_t wanted, const struct task *task)
{
    bool is_peers = socket == peer_socket();
    if (wanted & POLL_READS) {
        socket->awaited = simulation->head.epoch;
        socket->awaiter = task ? task - simulation->tasks : 0;
    }
    if (socket->is_listening)
        return is_peers && peer()->stage == PEER_CONNECTS ? POLL_READS : 0;
    if (socket_has_connections(socket) && !is_peers)
        return POLL_WRITES | POLLHUP;
    uint32_t events = POLL_WRITES;
    if (is_peers && peer()->taken < peer()->sent)
        events |= POLL_READS;
    if (socket->has_stopped_reading || (is_peers && peer()->stage == PEER_HAS_CLOSED))
        events |= POLL_READS | POLLRDHUP | (socket->has_stopped_writing ? POLLHUP : 0);
    return events;
}

size_t peer_available(const struct socket *socket)
{
    if (socket != peer_socket() || peer()->taken >= peer()->sent)
        return 0;
    uint32_t end =
        socket_is_stream(socket) ? MIN(peer()->sent, MESSAGE_CAPACITY) : peer()->taken + 1;
    size_t size = 0;
    for (uint32_t i = peer()->taken; i < end; i++)
        size += message_at(i).size;
    return size - MIN(size, peer()->offset);
}

/* Every byte of the input that the program gets passes here. `offset` is in the whole input. */
static bool copy_input(uint8_t *into, size_t offset, size_t size)
{
    bool is_copied = machine_copy(into, agent.channel->input + offset, size);
    labels_receive_input((uint64_t)into, offset, size);
    return is_copied;
}

bool peer_copy(uint8_t *into, size_t skip, size_t size)
{
    agent.channel->input_state.was_read = true;
    skip += peer()->offset;
    for (uint32_t i = peer()->taken; size && i < message_count(); i++) {
        struct message_span span = message_at(i);
        size_t start = MIN(skip, span.size), length = MIN(span.size - start, size);
        if (length && !copy_input(into, span.offset + start, length))
            return false;
        skip -= start;
        into += length;
        size -= length;
    }
    return true;
}

/* Gives the room for bytes behind the record. */
static uint8_t *begin_record(struct thread *thread, size_t *size)
{
    struct network *network = &agent.channel->network;
    const size_t most = EXCHANGE_LOG_SIZE - sizeof(struct exchange_record);
    *size = MIN(*size, most);
    if (network->log_size > most - *size)
        ASK(thread, REQUEST_EXCHANGE, 0);
    network->log_size = MIN(network->log_size, most - *size);
    return network->log + network->log_size + sizeof(struct exchange_record);
}

static void end_record(struct exchange_record record, size_t size)
{
    struct network *network = &agent.channel->network;
    memcpy(network->log + network->log_size, &record, sizeof record);
    network->log_size += sizeof record + size;
}

void peer_consume(struct thread *thread, const struct socket *socket, size_t size)
{
    agent.channel->input_state.was_read = true;
    while (peer()->taken < peer()->sent) {
        size_t rest = message_at(peer()->taken).size - peer()->offset;
        if (peer()->logged <= peer()->taken && (size || !socket_is_stream(socket))) {
            begin_record(thread, &(size_t){0});
            end_record((struct exchange_record){EXCHANGE_MESSAGE, peer()->taken}, 0);
            peer()->logged = peer()->taken + 1;
        }
        if (socket_is_stream(socket) && size < rest) {
            peer()->offset += size;
            break;
        }
        peer()->taken++;
        peer()->offset = 0;
        if (!socket_is_stream(socket))
            break;
        size -= rest;
    }
    peer()->expirations = 0;
}

bool peer_receive(struct thread *thread, const uint8_t *bytes, size_t size, bool begins_datagram)
{
    peer()->is_answered = true;
    do {
        size_t length = size;
        uint8_t *room = begin_record(thread, &length);
        if (!machine_copy(room, bytes, length))
            return false;
        uint32_t kind = begins_datagram ? EXCHANGE_DATAGRAM : EXCHANGE_BYTES;
        end_record((struct exchange_record){kind, length}, length);
        begins_datagram = false;
        bytes += length;
        size -= length;
    } while (size);
    return true;
}
