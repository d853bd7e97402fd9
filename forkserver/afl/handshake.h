/* The first words between a forkserver and its client, in the protocols before and from 4.20. */
#pragma once

#include "forkserver/afl/client.h"

/* Offers go in; what the client has accepted comes out. */
struct afl_terms {
    uint32_t map_size;
    bool shared_input, futex, ijon;
    const uint8_t *dictionary; /* records of a length byte and a token */
    size_t dictionary_size;
    bool has_request; /* out: the client has asked for its first run already */
};

/* False if the client has gone. */
bool afl_handshake(const struct afl_client *client, struct afl_terms *terms);
