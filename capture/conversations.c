#include "capture/conversations.h"

#include <xxhash.h>

#include "base/error.h"

enum {
    FIRST_EPHEMERAL_PORT = 32768
};

void capture_begin_file(struct capture *capture, const char *name)
{
    capture->origin = name;
    table_finish(&capture->sides);
    fragments_finish(&capture->fragments);
}

void capture_finish(struct capture *capture)
{
    capture_begin_file(capture, NULL);
    vec_each (conversation, &capture->conversations) {
        flow_finish(&conversation->flows[0]);
        flow_finish(&conversation->flows[1]);
    }
    vec_finish(&capture->conversations);
}

static bool is_wanted(const struct capture *capture, const struct conversation *conversation)
{
    struct service wanted = capture->wanted;
    return (!wanted.protocol || wanted.protocol == conversation->protocol) &&
           (!wanted.port || wanted.port == conversation->ports[conversation->server]);
}

const struct flow *capture_input_flow(const struct capture *capture,
                                      const struct conversation *conversation)
{
    return &conversation->flows[conversation->server == capture->wants_replies];
}

const struct flow *capture_wanted_flow(const struct capture *capture,
                                       const struct conversation *conversation)
{
    const struct flow *flow = capture_input_flow(capture, conversation);
    return flow->has_data && is_wanted(capture, conversation) ? flow : NULL;
}

/* Servers tend to have the lower class: reserved, registered or ephemeral. */
static int port_class(uint16_t port)
{
    return (port >= IPPORT_RESERVED) + (port >= FIRST_EPHEMERAL_PORT);
}

/* By a conversation's first packet, which need not be the first that was sent. */
static unsigned find_server(const struct capture *capture, const struct packet *packet)
{
    uint16_t from = packet->ports[0], to = packet->ports[1], wanted = capture->wanted.port;
    if (packet->flags & TH_SYN)
        return !(packet->flags & TH_ACK);
    if (wanted && (from == wanted) != (to == wanted))
        return to == wanted;
    return port_class(to) <= port_class(from);
}

static uint64_t hash_end(const struct packet *packet, unsigned end)
{
    return XXH3_64bits_withSeed(&packet->addresses[end], sizeof packet->addresses[end],
                                (uint64_t)packet->protocol << 16 | packet->ports[end]);
}

static int begin_conversation(struct capture *capture, const struct packet *packet)
{
    struct conversation conversation = {capture->origin,
                                        packet->protocol,
                                        {packet->ports[0], packet->ports[1]},
                                        find_server(capture, packet)};
    for (size_t side = 0; side < 2; side++)
        conversation.flows[side].is_ignored =
            !is_wanted(capture, &conversation) ||
            &conversation.flows[side] != capture_input_flow(capture, &conversation);
    uint64_t from = hash_end(packet, 0), to = hash_end(packet, 1);
    size_t index = capture->conversations.count;
    capture->memory += sizeof conversation;
    int result = vec_push(&capture->conversations, conversation);
    result = result ?: table_set(&capture->sides, to, from, 2 * index + 1);
    return result ?: table_set(&capture->sides, from, to, 2 * index);
}

/* A client may use its port again. */
static bool begins_anew(const struct conversation *conversation, unsigned side,
                        const struct packet *packet)
{
    return (packet->flags & (TH_SYN | TH_ACK)) == TH_SYN &&
           (conversation->has_ended || !flow_owns_syn(&conversation->flows[side], packet));
}

static int add_packet(struct capture *capture, const struct packet *packet)
{
    const uint64_t *known = table_find(&capture->sides, hash_end(packet, 0), hash_end(packet, 1));
    size_t index = known ? *known / 2 : 0;
    unsigned side = known ? *known % 2 : 0;
    if (!known || begins_anew(&capture->conversations.items[index], side, packet)) {
        index = capture->conversations.count;
        side = 0;
        int result = begin_conversation(capture, packet);
        if (result < 0)
            return result;
    }
    struct conversation *conversation = &capture->conversations.items[index];
    struct flow *flow = &conversation->flows[side], *reverse = &conversation->flows[!side];
    conversation->has_ended |= packet->flags & (TH_FIN | TH_RST);
    size_t before = flow_memory(flow) + flow_memory(reverse);
    int result = flow_add(flow, reverse, packet);
    capture->memory += flow_memory(flow) + flow_memory(reverse) - before;
    if (result == 0 && capture->memory > CAPTURE_MAX_MEMORY)
        return fail(ERROR_LIMIT,
                    "the conversations up to %s take over %zu GiB; give --port, or fewer packets",
                    capture->origin, CAPTURE_MAX_MEMORY / GIB);
    return result;
}

int capture_add(struct capture *capture, enum link_kind link, struct payload frame)
{
    struct packet packet;
    if (!packet_read_network(link, frame, &packet))
        return 0;
    int is_whole = packet_is_fragment(&packet) ? fragments_add(&capture->fragments, &packet) : 1;
    if (is_whole <= 0)
        return is_whole;
    return packet_read_transport(&packet) ? add_packet(capture, &packet) : 0;
}
