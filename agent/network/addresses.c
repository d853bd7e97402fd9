/* Socket addresses, and the names that --socket has for them. */
#include "agent/network/simulation.h"

enum {
    PATH_OFFSET = offsetof(struct sockaddr_un, sun_path),
    SHORTEST_V6 = offsetof(struct sockaddr_in6, sin6_scope_id),
};

long address_read(struct address *address, uint64_t from, uint64_t given_size)
{
    uint32_t size = given_size;
    *address = (struct address){0};
    if (size < sizeof(sa_family_t) || size > sizeof(struct sockaddr_storage))
        return -EINVAL;
    address->size = MIN(size, sizeof address->local);
    if (!machine_copy(address, (void *)from, address->size))
        return -EFAULT;
    if (!address_is_internet(address))
        return 0;
    bool is_v4 = address->family == AF_INET;
    address->size = is_v4 ? sizeof address->v4 : sizeof address->v6;
    return size < (is_v4 ? sizeof address->v4 : SHORTEST_V6) ? -EINVAL : 0;
}

long address_write(const struct address *address, uint64_t to, uint64_t size_at)
{
    int room;
    if (!to)
        return 0;
    if (!machine_copy(&room, (void *)size_at, sizeof room))
        return -EFAULT;
    if (room < 0)
        return -EINVAL;
    size_t size = MIN(MIN(address->size, sizeof address->local), (size_t)room);
    return machine_copy((void *)to, address, size) &&
                   machine_copy((void *)size_at, &address->size, sizeof address->size)
               ? 0
               : -EFAULT;
}

bool address_is_internet(const struct address *address)
{
    return address->family == AF_INET || address->family == AF_INET6;
}

bool address_is_wildcard(const struct address *address)
{
    const uint32_t *words = address->v6.sin6_addr.s6_addr32;
    if (address->family == AF_INET6)
        return !(words[0] | words[1] | words[2] | words[3]);
    return address->family == AF_INET && !address->v4.sin_addr.s_addr;
}

bool address_is_same(const struct address *a, const struct address *b)
{
    if (a->family != b->family)
        return false;
    if (!address_is_internet(a)) {
        struct endpoint first = endpoint_of(a, 0), second = endpoint_of(b, 0);
        return endpoint_is_same(&first, &second);
    }
    bool is_same = a->v4.sin_port == b->v4.sin_port;
    if (a->family == AF_INET)
        return is_same && a->v4.sin_addr.s_addr == b->v4.sin_addr.s_addr;
    for (unsigned i = 0; i < 4; i++)
        is_same &= a->v6.sin6_addr.s6_addr32[i] == b->v6.sin6_addr.s6_addr32[i];
    return is_same;
}

struct address address_loopback(int family, uint16_t port)
{
    struct address address = {.v4 = {family, htons(port)}, .size = sizeof address.v4};
    if (family == AF_INET6) {
        address.v6.sin6_addr.s6_addr[15] = 1;
        address.size = sizeof address.v6;
    } else {
        address.v4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    }
    return address;
}

struct endpoint endpoint_of(const struct address *address, int type)
{
    struct endpoint endpoint = {0};
    if (address->family == AF_UNIX && address->size > PATH_OFFSET) {
        const char *path = address->local.sun_path;
        size_t size = MIN(address->size - PATH_OFFSET, sizeof address->local.sun_path);
        endpoint.protocol = ENDPOINT_UNIX;
        endpoint.path[0] = path[0] ?: '@';
        for (size_t i = 1; i < size && path[i]; i++)
            endpoint.path[i] = path[i];
    } else if (address_is_internet(address) && address->v4.sin_port &&
               (type == SOCK_STREAM || type == SOCK_DGRAM)) {
        endpoint.protocol = type == SOCK_STREAM ? ENDPOINT_TCP : ENDPOINT_UDP;
        endpoint.port = ntohs(address->v4.sin_port);
    }
    return endpoint;
}

bool endpoint_is_same(const struct endpoint *a, const struct endpoint *b)
{
    return a->protocol == b->protocol && a->port == b->port && text_is_same(a->path, b->path);
}

void endpoint_note(struct endpoint endpoint, bool is_remote)
{
    struct network *network = &agent.channel->network;
    uint32_t count = network->endpoint_count;
    if (endpoint.protocol == ENDPOINT_NONE || count >= ENDPOINT_CAPACITY)
        return;
    endpoint.is_remote = is_remote;
    for (uint32_t i = 0; i < count; i++)
        if (network->endpoints[i].is_remote == is_remote &&
            endpoint_is_same(&network->endpoints[i], &endpoint))
            return;
    network->endpoints[count] = endpoint;
    network->endpoint_count = count + 1;
}
