#include "tests/capture/writer.h"

#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>

enum {
    ROOM = 66000,
    FRAGMENT_SIZE = 1000,
    LEAST_FRAME = 60,
};

struct frame {
    uint8_t bytes[ROOM];
    size_t size;
};

static void append(struct frame *frame, const void *bytes, size_t size)
{
    cr_assert_leq(frame->size + size, ROOM);
    if (size)
        memcpy(frame->bytes + frame->size, bytes, size);
    frame->size += size;
}

#define PUT_WORDS(writer, ...)                            \
    do {                                                  \
        const uint32_t words[] = {__VA_ARGS__};           \
        fwrite(words, sizeof words, 1, (writer)->stream); \
    } while (0)

void writer_open(struct writer *writer, const char *name)
{
    writer->stream = fopen(scratch(name), "w");
    cr_assert_not_null(writer->stream);
    if (!writer->is_pcapng) {
        PUT_WORDS(writer, 0xa1b2c3d4, 0x40002, 0, 0, ROOM, writer->link_type);
        return;
    }
    PUT_WORDS(writer, 0x0a0d0d0a, 28, 0x1a2b3c4d, 1, UINT32_MAX, UINT32_MAX, 28);
    PUT_WORDS(writer, 1, 20, writer->link_type, ROOM, 20);
}

void writer_close(struct writer *writer)
{
    cr_assert_eq(fclose(writer->stream), 0);
}

static void write_frame(struct writer *writer, const struct frame *frame)
{
    uint32_t size = MAX(frame->size, (size_t)LEAST_FRAME), kept = size;
    if (writer->snapshot_length)
        kept = MIN(size, writer->snapshot_length);
    uint32_t padded = ALIGN_UP(kept, 4);
    if (writer->is_pcapng)
        PUT_WORDS(writer, 6, 32 + padded, 0, 0, 0, kept, size);
    else
        PUT_WORDS(writer, 0, 0, kept, size);
    fwrite(frame->bytes, 1, writer->is_pcapng ? padded : kept, writer->stream);
    if (writer->is_pcapng)
        PUT_WORDS(writer, 32 + padded);
}

/* The part of `payload` from `start` to `end`. IPv6 gets a header of options too. */
static void write_ip(struct writer *writer, enum side side, uint8_t protocol,
                     const struct frame *payload, struct range part)
{
    struct frame frame = {0};
    size_t size = part.end - part.start;
    bool has_more = part.end < payload->size, is_fragment = has_more || part.start;
    append(&frame, writer->link, writer->link_size);
    if (writer->is_ipv6) {
        struct ip6_hdr ip = {.ip6_flow = htonl(6 << 28),
                             .ip6_plen = htons(size + (is_fragment ? 16 : 8)),
                             .ip6_nxt = IPPROTO_HOPOPTS};
        ip.ip6_src.s6_addr[15] = 1 + side;
        ip.ip6_dst.s6_addr[15] = 2 - side;
        struct ip6_frag fragment = {protocol, 0, htons(part.start | has_more), 7};
        append(&frame, &ip, sizeof ip);
        append(&frame, (uint8_t[8]){is_fragment ? IPPROTO_FRAGMENT : protocol}, 8);
        append(&frame, &fragment, is_fragment ? sizeof fragment : 0);
    } else {
        struct iphdr ip = {.version = 4,
                           .ihl = 5,
                           .tot_len = htons(sizeof ip + size),
                           .frag_off = htons(part.start / 8 | (has_more ? IP_MF : 0)),
                           .protocol = protocol,
                           .saddr = htonl(0xc0000201 + side),
                           .daddr = htonl(0xc0000202 - side)};
        append(&frame, &ip, sizeof ip);
    }
    append(&frame, payload->bytes + part.start, size);
    write_frame(writer, &frame);
}

void write_segment(struct writer *writer, const struct connection *connection, enum side side,
                   uint8_t flags, int sequence, int acknowledged, const char *text)
{
    struct tcphdr tcp = {.th_sport = htons(connection->ports[side]),
                         .th_dport = htons(connection->ports[!side]),
                         .th_seq = htonl(connection->origins[side] + sequence),
                         .th_ack = htonl(connection->origins[!side] + acknowledged),
                         .th_off = 5,
                         .th_flags = flags};
    struct frame payload = {0};
    append(&payload, &tcp, sizeof tcp);
    append(&payload, text, strlen(text));
    write_ip(writer, side, IPPROTO_TCP, &payload, (struct range){0, payload.size});
}

void write_handshake(struct writer *writer, const struct connection *connection)
{
    write_segment(writer, connection, CLIENT, TH_SYN, -1, 0, "");
    write_segment(writer, connection, SERVER, TH_SYN | TH_ACK, -1, 0, "");
    write_segment(writer, connection, CLIENT, TH_ACK, 0, 0, "");
}

void write_datagram(struct writer *writer, const struct connection *connection, enum side side,
                    const char *text)
{
    struct udphdr udp = {.uh_sport = htons(connection->ports[side]),
                         .uh_dport = htons(connection->ports[!side]),
                         .uh_ulen = htons(sizeof udp + strlen(text))};
    struct frame payload = {0};
    append(&payload, &udp, sizeof udp);
    append(&payload, text, strlen(text));
    for (size_t end = payload.size, start; end; end = start) {
        start = (end - 1) / FRAGMENT_SIZE * FRAGMENT_SIZE;
        write_ip(writer, side, IPPROTO_UDP, &payload, (struct range){start, end});
    }
}
