/* Sorts captured frames into conversations: TCP connections, and the datagrams between two UDP
 * ports. */
#pragma once

#include "base/table.h"
#include "capture/flow.h"
#include "capture/fragments.h"

#define CAPTURE_MAX_MEMORY GIB

struct service {
    uint8_t protocol; /* 0 for both */
    uint16_t port;    /* the server's; 0 for any */
};

/* Side 0 has sent the first packet. */
struct conversation {
    const char *origin; /* the file's name; borrowed */
    uint8_t protocol;
    uint16_t ports[2];
    unsigned server; /* which side */
    bool has_ended;
    struct flow flows[2];
};

/* A zeroed one is empty. Set the first two members before adding to it. */
struct capture {
    struct service wanted;
    bool wants_replies;
    VEC(struct conversation) conversations;
    size_t memory;
    /* Of the file under way. */
    const char *origin;
    struct table sides; /* from a sender and a receiver to a conversation's index * 2 + side */
    struct fragments fragments;
};

/* No conversation goes on from one file to the next. `name` is borrowed. */
void capture_begin_file(struct capture *capture, const char *name);
int capture_add(struct capture *capture, enum link_kind link, struct payload frame);
void capture_finish(struct capture *capture);

/* What the conversation's client has sent, or with `wants_replies` its server. */
const struct flow *capture_input_flow(const struct capture *capture,
                                      const struct conversation *conversation);
/* The same if it has data and is of the wanted service; otherwise NULL. */
const struct flow *capture_wanted_flow(const struct capture *capture,
                                       const struct conversation *conversation);
