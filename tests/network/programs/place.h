/* tcp:PORT, tcp6:PORT, udp:PORT and udp6:PORT on loopback; unix:PATH, packets:PATH and
 * datagrams:PATH, where @ begins an abstract name. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

struct place {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
    };
    socklen_t size;
    int type;
};

static inline long must(long result, const char *step)
{
    if (result >= 0)
        return result;
    perror(step);
    exit(1);
}

static inline bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static inline struct place place_parse(const char *text)
{
    const char *rest = strchr(text, ':') + 1;
    struct place place = {.type = SOCK_STREAM};
    if (starts_with(text, "udp") || starts_with(text, "datagrams"))
        place.type = SOCK_DGRAM;
    if (starts_with(text, "packets"))
        place.type = SOCK_SEQPACKET;
    uint16_t port = htons(strtol(rest, NULL, 10));
    if (starts_with(text + 3, "6:")) {
        place.v6 = (struct sockaddr_in6){AF_INET6, port, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
        place.size = sizeof place.v6;
    } else if (text[3] == ':') {
        place.v4 = (struct sockaddr_in){AF_INET, port, {htonl(INADDR_LOOPBACK)}};
        place.size = sizeof place.v4;
    } else {
        place.local.sun_family = AF_UNIX;
        snprintf(place.local.sun_path, sizeof place.local.sun_path, "%s", rest);
        place.size = offsetof(struct sockaddr_un, sun_path) + strlen(rest);
        if (rest[0] == '@')
            place.local.sun_path[0] = '\0';
    }
    return place;
}

static inline int place_socket(const struct place *place)
{
    return (int)must(socket(place->any.sa_family, place->type, 0), "socket");
}

static inline int place_listen(const struct place *place)
{
    int fd = place_socket(place);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    must(bind(fd, &place->any, place->size), "bind");
    if (place->type != SOCK_DGRAM)
        must(listen(fd, 8), "listen");
    return fd;
}
