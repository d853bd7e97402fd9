/* Options, ioctl and control messages. The kernel keeps the options, as the socket is a real one.
 * Only those that tell of a connection or of what has arrived are answered here. */
#include <netinet/tcp.h>
#include <sys/ioctl.h>

#include "agent/network/simulation.h"

enum {
    LOOPBACK_INDEX = 1,
    LOOPBACK_HOPS = 64,
    LOOPBACK_MTU = 65535,
};

enum control_value {
    VALUE_V4_PACKET,
    VALUE_V6_PACKET,
    VALUE_DESTINATION,
    VALUE_HOPS,
    VALUE_ZERO_BYTE,
    VALUE_ZERO,
    VALUE_TIMEVAL,
    VALUE_TIMESPEC,
    VALUE_CREDENTIALS,
};

/* In the kernel's order. A socket's `controls` has a bit for each row. */
static const struct {
    int family, level, option, type;
    enum control_value value;
} controls[] = {
    {AF_UNSPEC, SOL_SOCKET, SO_TIMESTAMP, SCM_TIMESTAMP, VALUE_TIMEVAL},
    {AF_UNSPEC, SOL_SOCKET, SO_TIMESTAMPNS, SCM_TIMESTAMPNS, VALUE_TIMESPEC},
    {AF_UNSPEC, SOL_SOCKET, SO_TIMESTAMP_NEW, SO_TIMESTAMP_NEW, VALUE_TIMEVAL},
    {AF_UNSPEC, SOL_SOCKET, SO_TIMESTAMPNS_NEW, SO_TIMESTAMPNS_NEW, VALUE_TIMESPEC},
    {AF_UNIX, SOL_SOCKET, SO_PASSCRED, SCM_CREDENTIALS, VALUE_CREDENTIALS},
    {AF_INET, IPPROTO_IP, IP_PKTINFO, IP_PKTINFO, VALUE_V4_PACKET},
    {AF_INET, IPPROTO_IP, IP_RECVTTL, IP_TTL, VALUE_HOPS},
    {AF_INET, IPPROTO_IP, IP_RECVTOS, IP_TOS, VALUE_ZERO_BYTE},
    {AF_INET, IPPROTO_IP, IP_RECVORIGDSTADDR, IP_ORIGDSTADDR, VALUE_DESTINATION},
    {AF_INET6, IPPROTO_IPV6, IPV6_RECVPKTINFO, IPV6_PKTINFO, VALUE_V6_PACKET},
    {AF_INET6, IPPROTO_IPV6, IPV6_RECVHOPLIMIT, IPV6_HOPLIMIT, VALUE_HOPS},
    {AF_INET6, IPPROTO_IPV6, IPV6_RECVTCLASS, IPV6_TCLASS, VALUE_ZERO},
    {AF_INET6, IPPROTO_IPV6, IPV6_2292PKTINFO, IPV6_2292PKTINFO, VALUE_V6_PACKET},
    {AF_INET6, IPPROTO_IPV6, IPV6_RECVORIGDSTADDR, IPV6_ORIGDSTADDR, VALUE_DESTINATION},
};

union value {
    struct in_pktinfo v4;
    struct in6_pktinfo v6;
    struct address address;
    int number;
    struct timeval microseconds;
    struct timespec nanoseconds;
    struct ucred credentials;
};

/* The peer is the same user, in the process that every system has. */
static struct ucred peer_credentials(void)
{
    return (struct ucred){1, sys(geteuid), sys(getegid)};
}

/* Gives its size. */
static size_t make_value(struct thread *thread, const struct socket *socket,
                         enum control_value kind, union value *value)
{
    struct address to = socket->own;
    uint64_t now = 0;
    if (address_is_wildcard(&to))
        to = address_loopback(socket->family, ntohs(to.v4.sin_port));
    if ((kind == VALUE_TIMEVAL || kind == VALUE_TIMESPEC) &&
        !clock_shown(thread, CLOCK_REALTIME, &now))
        now = kernel_time(CLOCK_REALTIME);
    switch (kind) {
    case VALUE_V4_PACKET:
        value->v4 = (struct in_pktinfo){LOOPBACK_INDEX, to.v4.sin_addr, to.v4.sin_addr};
        return sizeof value->v4;
    case VALUE_V6_PACKET:
        value->v6 = (struct in6_pktinfo){to.v6.sin6_addr, LOOPBACK_INDEX};
        return sizeof value->v6;
    case VALUE_DESTINATION:
        value->address = to;
        return MIN(to.size, sizeof to.v6);
    case VALUE_TIMEVAL:
        value->microseconds = timeval_of(now);
        return sizeof value->microseconds;
    case VALUE_TIMESPEC:
        value->nanoseconds = timespec_of(now);
        return sizeof value->nanoseconds;
    case VALUE_CREDENTIALS:
        value->credentials = peer_credentials();
        return sizeof value->credentials;
    default:
        value->number = kind == VALUE_HOPS ? LOOPBACK_HOPS : 0;
        return kind == VALUE_ZERO_BYTE ? 1 : sizeof value->number;
    }
}

bool options_fill_controls(struct thread *thread, const struct socket *socket,
                           struct msghdr *message)
{
    size_t used = 0, room = message->msg_control ? message->msg_controllen : 0;
    for (size_t i = 0; socket->controls && i < COUNT_OF(controls); i++) {
        if (!(socket->controls >> i & 1) ||
            (socket_is_stream(socket) && controls[i].family != AF_UNIX))
            continue;
        struct {
            uint8_t head[sizeof(struct cmsghdr)]; /* whose type ends in a flexible array */
            union value value;
        } part;
        size_t size = make_value(thread, socket, controls[i].value, &part.value);
        size_t length = MIN(CMSG_LEN(size), room - used);
        message->msg_flags |= length < CMSG_LEN(size) ? MSG_CTRUNC : 0;
        if (length < sizeof part.head)
            continue;
        struct cmsghdr head = {length, controls[i].level, controls[i].type};
        __builtin_memcpy(part.head, &head, sizeof head);
        if (!machine_copy((char *)message->msg_control + used, &part, length))
            return false;
        used += MIN(CMSG_SPACE(size), room - used);
    }
    message->msg_controllen = used;
    return true;
}

/* The kernel would announce that to the network. */
static bool is_membership(int level, int option)
{
    if (level == IPPROTO_IPV6 && (option == IPV6_JOIN_GROUP || option == IPV6_LEAVE_GROUP ||
                                  option == IPV6_JOIN_ANYCAST || option == IPV6_LEAVE_ANYCAST))
        return true;
    if (level == IPPROTO_IP && option >= IP_ADD_MEMBERSHIP && option <= IP_MSFILTER)
        return true;
    return (level == IPPROTO_IP || level == IPPROTO_IPV6) && option >= MCAST_JOIN_GROUP &&
           option <= MCAST_MSFILTER;
}

long options_set(struct net_call *request)
{
    const uint64_t *arguments = request->call.arguments;
    int level = (int)arguments[1], option = (int)arguments[2], value = 0;
    if (is_membership(level, option))
        return 0;
    long result = net_pass_on(request);
    for (size_t i = 0; result == 0 && i < COUNT_OF(controls); i++) {
        struct socket *socket = request->socket;
        if (controls[i].level != level || controls[i].option != option ||
            (controls[i].family && controls[i].family != socket->family))
            continue;
        machine_copy(&value, (void *)arguments[3], MIN((uint32_t)arguments[4], sizeof value));
        socket->controls = (socket->controls & ~(1U << i)) | (value != 0) << i;
    }
    return result;
}

static long answer(const struct net_call *request, const void *value, socklen_t size)
{
    const uint64_t *arguments = request->call.arguments;
    socklen_t room;
    if (!machine_copy(&room, (void *)arguments[4], sizeof room))
        return -EFAULT;
    size = MIN(size, room);
    return machine_copy((void *)arguments[3], value, size) &&
                   machine_copy((void *)arguments[4], &size, sizeof size)
               ? 0
               : -EFAULT;
}

static uint8_t tcp_state(struct socket *socket)
{
    if (socket->is_listening)
        return TCP_LISTEN;
    if (!socket->remote.size)
        return TCP_CLOSE;
    if (peer_readiness(socket, 0, NULL) & POLLRDHUP)
        return socket->has_stopped_writing ? TCP_CLOSE : TCP_CLOSE_WAIT;
    return socket->has_stopped_writing ? TCP_FIN_WAIT2 : TCP_ESTABLISHED;
}

long options_get(struct net_call *request)
{
    const uint64_t *arguments = request->call.arguments;
    struct socket *socket = request->socket;
    int level = (int)arguments[1], option = (int)arguments[2];
    struct ucred credentials;
    if (level == SOL_SOCKET && option == SO_ACCEPTCONN)
        return answer(request, &(int){socket->is_listening}, sizeof(int));
    if (level == SOL_SOCKET && option == SO_PEERCRED && socket->family == AF_UNIX) {
        credentials = peer_credentials();
        return answer(request, &credentials, sizeof credentials);
    }
    if (socket->remote.size && ((level == IPPROTO_IP && option == IP_MTU) ||
                                (level == IPPROTO_IPV6 && option == IPV6_MTU)))
        return answer(request, &(int){LOOPBACK_MTU}, sizeof(int));
    long result = net_pass_on(request);
    /* The kernel has just written both. */
    if (result == 0 && level == IPPROTO_TCP && option == TCP_INFO && *(socklen_t *)arguments[4])
        ((struct tcp_info *)arguments[3])->tcpi_state = tcp_state(socket);
    return result;
}

static long attempt_count(struct net_call *request)
{
    return peer_readiness(request->socket, POLLIN, request->thread->task) & POLLIN ? 0 : WOULD_WAIT;
}

/* A program may poll by FIONREAD alone, so that counts as a read that does not wait. */
long options_control(struct net_call *request)
{
    if ((uint32_t)request->call.arguments[1] != FIONREAD)
        return net_pass_on(request);
    if (request->socket->is_listening)
        return -EINVAL;
    long result = waits_for_descriptor(request, MSG_DONTWAIT, attempt_count);
    if (result < 0 && result != -EAGAIN && result != -EINTR)
        return result;
    int size = (int)peer_available(request->socket);
    return machine_copy((void *)request->call.arguments[2], &size, sizeof size) ? 0 : -EFAULT;
}
