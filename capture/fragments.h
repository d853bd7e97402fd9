/* Puts fragmented IP datagrams together. A zeroed one is empty. */
#pragma once

#include "capture/packet.h"

enum {
    FRAGMENTS_MAX_PENDING = 64 /* datagrams; a further one displaces the oldest */
};

struct fragments {
    struct pending_datagram *pending[FRAGMENTS_MAX_PENDING];
    size_t begun, completed;
};

/* 1 if this fragment completes its datagram. `packet` is then that, with a payload that is borrowed
 * until the next call. */
int fragments_add(struct fragments *fragments, struct packet *packet);
void fragments_finish(struct fragments *fragments);
