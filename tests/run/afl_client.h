/* The client's side of the AFL++ forkserver protocol, as afl-fuzz speaks it. A server that breaks
 * the protocol, or is silent for 30 seconds, is an error. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/util.h"

struct afl_client_options {
    const char *command;    /* for the shell; it must become the server */
    const char *input_path; /* holds each input, and is the server's standard input */
    bool modern;            /* act as AFL++ 4.36, not as 4.04 */
    bool shared_input;      /* offer to pass inputs in shared memory */
    size_t map_capacity;    /* 0 for the usual 8 MiB */
    size_t cmplog_size;     /* not 0: start the server as that of CmpLog */
};

struct afl_segment {
    int id;
    uint8_t *bytes; /* NULL if there is none */
};

struct afl_client {
    struct afl_client_options options;
    pid_t server, child; /* the child is that of the last run */
    int request_fd, reply_fd, input_fd;
    struct afl_segment map, input, cmplog;
    /* What the server announced. */
    bool new_handshake, takes_shared_input;
    uint32_t flags, map_size, dictionary_size;
    uint8_t dictionary[1 << 17];
    bool was_killed;
};

/* Starts the server and shakes hands. Call afl_client_finish() whatever the result. */
int afl_client_init(struct afl_client *client, const struct afl_client_options *options);
/* Closes the pipes, after sending `signal` unless it is 0, and gives the server's wait status. */
int afl_client_finish(struct afl_client *client, int signal);

/* Clears the map and starts a run. */
int afl_client_begin(struct afl_client *client, const void *input, size_t size);
/* Gives the run's wait status. A run that the server parks has status 0. */
int afl_client_wait(struct afl_client *client);
/* Ends the run as afl-fuzz does on a timeout, and gives its status. */
int afl_client_kill(struct afl_client *client);
/* A whole run. */
int afl_client_run(struct afl_client *client, const char *text);
