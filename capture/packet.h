/* The headers of a captured frame: link layer, IP, and TCP or UDP. Checksums are not checked, as a
 * sender's own capture is made before its network card fills them in. */
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "base/util.h"

enum link_kind {
    LINK_ETHERNET,
    LINK_COOKED, /* Linux's, of the interface "any" */
    LINK_COOKED_2,
    LINK_LOOPBACK, /* BSD's */
    LINK_RAW,
    LINK_KIND_COUNT,
};

/* What is left of a frame. */
struct payload {
    const uint8_t *bytes; /* borrowed */
    size_t size;
    bool is_cut; /* it had more on the wire */
};

struct packet {
    struct in6_addr addresses[2]; /* from and to; IPv4's are mapped */
    uint16_t ports[2];
    uint8_t protocol; /* of `payload`, until the transport header is read */
    struct payload payload;
    struct {
        uint32_t id, offset;
        bool has_more;
    } fragment;
    uint8_t flags; /* TCP's, as are the numbers */
    uint32_t sequence, acknowledgment;
};

/* Reads up to the end of the IP headers. False if this is no sound IP packet. */
bool packet_read_network(enum link_kind link, struct payload frame, struct packet *packet);
/* Goes on from there, in a whole datagram. False if it is neither TCP nor UDP. */
bool packet_read_transport(struct packet *packet);

static inline bool packet_is_fragment(const struct packet *packet)
{
    return packet->fragment.offset || packet->fragment.has_more;
}
