#include "capture/packet.h"

#include <linux/if_ether.h>
#include <netinet/ip.h>
#include <string.h>

enum {
    VLAN_TAG_SIZE = 4,
    PPPOE_SIZE = 8,
    IPV4_SIZE = 20,
    IPV6_SIZE = 40,
    EXTENSION_SIZE = 8, /* the least, and the unit of the length */
    UDP_SIZE = 8,
    TCP_SIZE = 20,
};

static uint16_t read_16(const uint8_t *bytes)
{
    return bytes[0] << 8 | bytes[1];
}

static uint32_t read_32(const uint8_t *bytes)
{
    return (uint32_t)read_16(bytes) << 16 | read_16(bytes + 2);
}

/* Gives the header, or NULL if the payload is too short for it. */
static const uint8_t *take(struct payload *payload, size_t size)
{
    if (payload->size < size)
        return NULL;
    payload->bytes += size;
    payload->size -= size;
    return payload->bytes - size;
}

/* Leaves out what pads or follows it in the frame. */
static void set_length(struct payload *payload, size_t length)
{
    payload->is_cut &= payload->size < length;
    payload->size = MIN(payload->size, length);
}

/* False unless IP may follow. */
static bool skip_link(enum link_kind link, struct payload *frame)
{
    static const struct {
        uint8_t size, type_at;
        bool has_type;
    } headers[] = {
        [LINK_ETHERNET] = {ETH_HLEN, 12, true},
        [LINK_COOKED] = {16, 14, true},
        [LINK_COOKED_2] = {20, 0, true},
        [LINK_LOOPBACK] = {4}, /* a family, whose numbers and byte order vary */
        [LINK_RAW] = {0},
    };
    const uint8_t *header = take(frame, headers[link].size);
    if (!header || !headers[link].has_type)
        return header;
    uint16_t type = read_16(header + headers[link].type_at);
    while (type == ETH_P_8021Q || type == ETH_P_8021AD || type == ETH_P_QINQ1) {
        header = take(frame, VLAN_TAG_SIZE);
        type = header ? read_16(header + 2) : 0;
    }
    if (type == ETH_P_PPP_SES)
        return take(frame, PPPOE_SIZE);
    return type == ETH_P_IP || type == ETH_P_IPV6;
}

static bool read_ipv4(struct packet *packet)
{
    const uint8_t *header = take(&packet->payload, IPV4_SIZE);
    if (!header)
        return false;
    size_t size = (size_t)(header[0] & 0xf) * 4, length = read_16(header + 2);
    if (size < IPV4_SIZE || !take(&packet->payload, size - IPV4_SIZE) || (length && length < size))
        return false;
    /* Segmentation offload may leave the length 0. */
    if (length)
        set_length(&packet->payload, length - size);
    packet->fragment.id = read_16(header + 4);
    packet->fragment.offset = (read_16(header + 6) & IP_OFFMASK) * 8;
    packet->fragment.has_more = read_16(header + 6) & IP_MF;
    packet->protocol = header[9];
    for (size_t i = 0; i < 2; i++) {
        packet->addresses[i].s6_addr16[5] = UINT16_MAX;
        memcpy(&packet->addresses[i].s6_addr32[3], header + 12 + 4 * i, 4);
    }
    return true;
}

/* Stops after the header of a fragment. */
static bool skip_extensions(struct packet *packet)
{
    for (;;) {
        uint8_t kind = packet->protocol;
        if (kind != IPPROTO_HOPOPTS && kind != IPPROTO_ROUTING && kind != IPPROTO_DSTOPTS &&
            kind != IPPROTO_FRAGMENT && kind != IPPROTO_AH)
            return true;
        const uint8_t *header = take(&packet->payload, EXTENSION_SIZE);
        if (!header)
            return false;
        packet->protocol = header[0];
        if (kind == IPPROTO_FRAGMENT) {
            packet->fragment.offset = read_16(header + 2) & ~7;
            packet->fragment.has_more = header[3] & 1;
            packet->fragment.id = read_32(header + 4);
            return true;
        }
        if (!take(&packet->payload, (size_t)header[1] * (kind == IPPROTO_AH ? 4 : EXTENSION_SIZE)))
            return false;
    }
}

static bool read_ipv6(struct packet *packet)
{
    const uint8_t *header = take(&packet->payload, IPV6_SIZE);
    if (!header)
        return false;
    if (read_16(header + 4))
        set_length(&packet->payload, read_16(header + 4));
    packet->protocol = header[6];
    memcpy(packet->addresses, header + 8, sizeof packet->addresses);
    return skip_extensions(packet);
}

bool packet_read_network(enum link_kind link, struct payload frame, struct packet *packet)
{
    if (!skip_link(link, &frame) || !frame.size)
        return false;
    *packet = (struct packet){.payload = frame};
    unsigned version = frame.bytes[0] >> 4;
    return (version == 4 && read_ipv4(packet)) || (version == 6 && read_ipv6(packet));
}

static bool read_udp(struct packet *packet)
{
    const uint8_t *header = take(&packet->payload, UDP_SIZE);
    if (header && read_16(header + 4) >= UDP_SIZE)
        set_length(&packet->payload, read_16(header + 4) - UDP_SIZE);
    return header;
}

static bool read_tcp(struct packet *packet)
{
    struct payload *payload = &packet->payload;
    const uint8_t *header = take(payload, TCP_SIZE);
    if (!header || header[12] >> 4 < TCP_SIZE / 4)
        return false;
    packet->sequence = read_32(header + 4);
    packet->acknowledgment = read_32(header + 8);
    packet->flags = header[13];
    size_t options = (size_t)(header[12] >> 4) * 4 - TCP_SIZE;
    return take(payload, payload->is_cut ? MIN(options, payload->size) : options);
}

bool packet_read_transport(struct packet *packet)
{
    if (!skip_extensions(packet))
        return false;
    const uint8_t *header = packet->payload.bytes;
    if (!(packet->protocol == IPPROTO_UDP && read_udp(packet)) &&
        !(packet->protocol == IPPROTO_TCP && read_tcp(packet)))
        return false;
    packet->ports[0] = read_16(header);
    packet->ports[1] = read_16(header + 2);
    return true;
}
