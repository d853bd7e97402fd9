/* The supervisor's side of --socket: the option, each run's messages, and what to tell the user
 * when the program does not take them. */
#pragma once

#include "forkserver/input/exchange.h"
#include "forkserver/target.h"

enum {
    ENDPOINT_LIST_SIZE = 512
};

struct socket_input {
    struct network_options options;
    message_list messages; /* of the run under way */
    struct socket_exchange exchange;
};

/* Reads the value of --socket. */
int endpoint_parse(const char *text, struct endpoint *endpoint);

/* Does nothing for a target without --socket. */
int socket_input_init(struct socket_input *socket, const struct target *target);
void socket_input_finish(struct socket_input *socket);
/* Before the program starts. */
void socket_input_start(struct network *network);
/* Before a run. `input` is borrowed until it ends. */
int socket_input_put(struct socket_input *socket, struct network *network, const void *input,
                     size_t size);
/* The error for a program that has ended, or has been given up, and has not used the socket. */
int socket_input_explain(const struct target *target, const struct network *network,
                         const char *what_happened);

/* Without --socket: what the program has listened on, or else has connected to, as advice that
 * names the option. Empty if there is nothing. */
void socket_input_advise(const struct network *network, char *advice, size_t capacity);
