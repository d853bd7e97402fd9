/* Which servers a capture has, and which of them is meant. */
#pragma once

#include "capture/conversations.h"

enum {
    SERVICES_LIST_SIZE = 512
};

/* Reads the value of --port. */
int service_parse(const char *text, struct service *service);
/* Such as "tcp:21 (3 conversations), udp:53 (1 conversation)": those with data for an input, from
 * the conversation with index `first` on, and the most frequent first. */
void services_list(const struct capture *capture, size_t first, char list[SERVICES_LIST_SIZE]);
/* Completes `wanted`, or fails with a list of what is there. `name` stands for the files. */
int services_choose(struct capture *capture, const char *name);

static inline const char *protocol_name(uint8_t protocol)
{
    return protocol == IPPROTO_TCP ? "tcp" : "udp";
}
