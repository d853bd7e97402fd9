/* What has passed over the socket in one run: the messages that the program has taken and its
 * replies, in order. */
#pragma once

#include "abi/network.h"
#include "forkserver/input/messages.h"

#define LARGEST_EXCHANGE (64 * MIB)

/* A message, a datagram of the program's, or all that it has sent on a stream since the last
 * message. */
struct exchange_step {
    bool is_reply;
    uint32_t message;    /* its index in the input, if it is one */
    size_t offset, size; /* in `bytes` */
};

struct socket_exchange {
    VEC(struct exchange_step) steps;
    message_bytes bytes;
    bool is_cut; /* at LARGEST_EXCHANGE */
};

void exchange_clear(struct socket_exchange *exchange);
void exchange_finish(struct socket_exchange *exchange);
/* Moves the agent's log to the end of the exchange. `messages` are the run's. */
int exchange_take_log(struct socket_exchange *exchange, struct network *network,
                      const message_list *messages);
/* Writes the replies, as the peer gets them. False, with errno set, if that fails. */
bool exchange_write_replies(const struct socket_exchange *exchange, int fd);
