/* --socket: the messages of a run, what the program has answered, and the simulated network that
 * all its processes share. */
#pragma once

#include "base/util.h"

enum {
    ENDPOINT_PATH_SIZE = 112,
    ENDPOINT_CAPACITY = 16,
    MESSAGE_CAPACITY = 8192,
    EXCHANGE_LOG_SIZE = 64 << 10,
    NETWORK_STATE_SIZE = 192 << 10,
};

enum endpoint_protocol {
    ENDPOINT_NONE,
    ENDPOINT_AUTO,
    ENDPOINT_TCP,
    ENDPOINT_UDP,
    ENDPOINT_UNIX,
};

/* What --socket can name. */
struct endpoint {
    uint8_t protocol;
    uint8_t is_remote; /* the program connects or sends there, and does not listen */
    uint16_t port;
    char path[ENDPOINT_PATH_SIZE]; /* an abstract name begins with @ */
};

struct network_options {
    struct endpoint input; /* ENDPOINT_NONE without --socket */
    bool reaches_others;   /* other connections and datagrams are real */
    uint32_t start_fork;   /* runs start before the fork with this number, from 1; or 0 */
};

/* Why the program has been ended before it got any input. */
enum network_problem {
    NETWORK_FINE,
    NETWORK_NOT_OPENED,
    NETWORK_AMBIGUOUS,
    NETWORK_NEEDS_EARLIER_START, /* a snapshot would lack its other processes */
};

/* Bytes of the input. */
struct message_span {
    uint32_t offset, size;
};

enum exchange_kind {
    EXCHANGE_MESSAGE,  /* the program has begun to read the one whose index is `value` */
    EXCHANGE_BYTES,    /* it has sent `value` bytes, which follow */
    EXCHANGE_DATAGRAM, /* the same, and they begin a datagram */
};

/* In the log, with no padding between them. */
struct exchange_record {
    uint32_t kind, value;
};

struct network {
    uint32_t message_count;
    uint32_t was_opened; /* the program has waited on the socket, or has connected to it */
    uint32_t problem;    /* enum network_problem */
    uint32_t start_fork; /* that would do, with NETWORK_NEEDS_EARLIER_START; or 0 */
    /* Those that it has asked for, with or without --socket. */
    uint32_t endpoint_count;
    struct endpoint endpoints[ENDPOINT_CAPACITY];
    uint32_t log_size; /* REQUEST_EXCHANGE empties it */
    uint8_t log[EXCHANGE_LOG_SIZE];
    struct message_span messages[MESSAGE_CAPACITY];
    _Alignas(64) uint8_t state[NETWORK_STATE_SIZE]; /* the agents' own */
};
