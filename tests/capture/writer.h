/* Writes captures packet by packet, with the C library's structs for the headers. */
#pragma once

#include <netinet/tcp.h>
#include <stdio.h>

#include "tests/support/support.h"

struct writer {
    /* The caller's. */
    unsigned link_type; /* as in a file */
    const char *link;   /* the bytes before IP */
    size_t link_size;
    bool is_ipv6, is_pcapng;
    size_t snapshot_length; /* or 0 */
    FILE *stream;
};

/* Sequence numbers count from the first byte of data. */
struct connection {
    uint16_t ports[2]; /* the client's and the server's */
    uint32_t origins[2];
};

enum side {
    CLIENT,
    SERVER,
};

/* In the scratch folder. */
void writer_open(struct writer *writer, const char *name);
void writer_close(struct writer *writer);
void write_segment(struct writer *writer, const struct connection *connection, enum side side,
                   uint8_t flags, int sequence, int acknowledged, const char *text);
void write_handshake(struct writer *writer, const struct connection *connection);
/* One of over 1,000 bytes goes in fragments, the last first. */
void write_datagram(struct writer *writer, const struct connection *connection, enum side side,
                    const char *text);
