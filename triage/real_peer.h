/* Plays an input of --socket to a server that runs on this machine without hwcov. It uses only
 * loopback and Unix sockets. */
#pragma once

#include "base/util.h"
#include "forkserver/input/messages.h"

enum {
    REAL_PEER_START_SECONDS = 10 /* that the server may take to listen */
};

struct real_peer_options {
    const char *socket; /* as for --socket, but not auto */
    int wait_ms;        /* for a greeting, and for the reply to each message */
    int reply_fd;
};

struct real_peer_outcome {
    size_t sent; /* whole messages */
    bool still_listens;
};

int real_peer_play(const struct real_peer_options *options, const message_list *messages,
                   struct real_peer_outcome *outcome);
