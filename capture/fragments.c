#include "capture/fragments.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"

enum {
    LARGEST_DATAGRAM = 1 << 16,
    BLOCK = 8, /* fragments begin at multiples of this */
};

struct pending_datagram {
    struct packet first; /* to arrive */
    bool is_open;
    size_t size; /* 0 until the last fragment is there */
    bool has_block[LARGEST_DATAGRAM / BLOCK];
    uint8_t bytes[LARGEST_DATAGRAM];
};

static bool belongs(const struct packet *packet, const struct pending_datagram *datagram)
{
    return datagram && datagram->is_open && datagram->first.fragment.id == packet->fragment.id &&
           datagram->first.protocol == packet->protocol &&
           memcmp(datagram->first.addresses, packet->addresses, sizeof packet->addresses) == 0;
}

static struct pending_datagram *find_datagram(struct fragments *fragments,
                                              const struct packet *packet)
{
    for (size_t i = 0; i < FRAGMENTS_MAX_PENDING; i++)
        if (belongs(packet, fragments->pending[i]))
            return fragments->pending[i];
    struct pending_datagram **slot =
        &fragments->pending[fragments->begun++ % FRAGMENTS_MAX_PENDING];
    free(*slot);
    *slot = calloc(1, sizeof **slot);
    if (*slot) {
        (*slot)->first = *packet;
        (*slot)->is_open = true;
    }
    return *slot;
}

int fragments_add(struct fragments *fragments, struct packet *packet)
{
    size_t start = packet->fragment.offset, end = start + packet->payload.size;
    if (end > LARGEST_DATAGRAM)
        return 0;
    /* It can never be whole, but its ports tell whose loss that is. */
    if (packet->payload.is_cut)
        return start == 0;
    struct pending_datagram *datagram = find_datagram(fragments, packet);
    if (!datagram)
        return fail_memory();
    memcpy(datagram->bytes + start, packet->payload.bytes, packet->payload.size);
    memset(datagram->has_block + start / BLOCK, true, (end - start + BLOCK - 1) / BLOCK);
    if (!packet->fragment.has_more)
        datagram->size = end;
    if (!datagram->size || memchr(datagram->has_block, false, (datagram->size + BLOCK - 1) / BLOCK))
        return 0;
    datagram->is_open = false;
    fragments->completed++;
    packet->payload = (struct payload){datagram->bytes, datagram->size};
    return 1;
}

void fragments_finish(struct fragments *fragments)
{
    for (size_t i = 0; i < FRAGMENTS_MAX_PENDING; i++)
        free(fragments->pending[i]);
    *fragments = (struct fragments){0};
}
