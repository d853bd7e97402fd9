/* What one side of a conversation has sent, and the messages in that.
 *
 * A UDP message is a datagram. TCP keeps no boundaries, so a message is all that one side sends
 * before the other answers. If it never does, each write is one, as far as the PSH flag shows. */
#pragma once

#include "capture/packet.h"
#include "forkserver/input/messages.h"

/* Several times what an input holds, as retransmissions count too. */
#define FLOW_MAX_MEMORY (8 * MIB)

/* Offsets count bytes of the stream from the first sequence number seen, and do not wrap. */
struct flow_piece {
    int64_t offset;
    uint32_t at, size; /* in `bytes` */
    bool is_pushed;
};

/* A zeroed one is empty. */
struct flow {
    bool is_ignored; /* it keeps no bytes */
    bool is_stream, has_begun, has_syn, has_data;
    bool is_cut;       /* by the capture's snapshot length */
    uint32_t origin;   /* the sequence number of offset 0 */
    int64_t low, high; /* the offsets between which it has had data */
    VEC(struct flow_piece) pieces;
    VEC(int64_t) turns; /* offsets at which the other side has answered */
    message_bytes bytes;
};

/* `reverse` is the other direction. */
int flow_add(struct flow *flow, struct flow *reverse, const struct packet *packet);
/* Whether a SYN can be the one that has begun this flow. */
bool flow_owns_syn(const struct flow *flow, const struct packet *packet);
size_t flow_memory(const struct flow *flow);
/* Replaces the content of both. The messages point into `bytes` or the flow. Gives the number of
 * gaps in the stream, each of which ends a message. */
int flow_messages(const struct flow *flow, message_bytes *bytes, message_list *messages);
void flow_finish(struct flow *flow);
