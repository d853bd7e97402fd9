#include "decoders/etm/speculation.h"

#include "base/error.h"

/* In the ring, this kind stands for `count` elements from before the sync point. */
#define UNSEEN ETM_ASYNC

static struct etm_packet *packet_at(const struct etm_speculation *speculation, uint32_t index)
{
    return &speculation->packets[(speculation->first + index) % ETM_MAX_UNCOMMITTED];
}

/* How many elements of the packet count towards a Commit or a Cancel: the manual's P0 elements. */
static uint32_t weight_of(const struct etm_packet *packet, const struct etm_config *config)
{
    switch (packet->kind) {
    case ETM_ATOMS:
        return packet->atoms.count;
    case UNSEEN:
        return packet->count;
    case ETM_SOURCE_ADDRESS:
    case ETM_EXCEPTION_ADDRESS:
    case ETM_Q:
    case ETM_Q_ADDRESS:
    case ETM_RESET:
        return 1;
    case ETM_TRANSACTION_START:
        return config->transactions_wait;
    default:
        return 0;
    }
}

static int append(struct etm_speculation *speculation, const struct etm_packet *packet,
                  uint32_t weight)
{
    if (!speculation->packets)
        speculation->packets = calloc(ETM_MAX_UNCOMMITTED, sizeof(*speculation->packets));
    if (!speculation->packets)
        return fail_memory();
    if (speculation->count == ETM_MAX_UNCOMMITTED)
        return ETM_OUT_OF_STEP;
    *packet_at(speculation, speculation->count++) = *packet;
    speculation->depth += weight;
    return 0;
}

/* Cuts the oldest `count` elements from a packet that has more. */
static struct etm_packet cut_oldest(struct etm_packet *packet, uint32_t count)
{
    struct etm_packet oldest = *packet;
    if (packet->kind == ETM_ATOMS) {
        oldest.atoms.count = count;
        packet->inverted >>= count;
        packet->atoms =
            (struct etm_atoms){packet->atoms.bits >> count, packet->atoms.count - count};
    } else {
        packet->count -= count;
    }
    return oldest;
}

/* Of the oldest `count` elements, and what has no weight before the next. */
static int pass_on(struct etm_speculation *speculation, struct etm_follower *follower,
                   uint64_t count)
{
    int result = 0;
    while (result == 0 && speculation->count) {
        struct etm_packet *oldest = packet_at(speculation, 0), certain = *oldest;
        uint32_t weight = weight_of(oldest, follower->config);
        if (weight && !count)
            break;
        if (weight > count) {
            weight = count;
            certain = cut_oldest(oldest, weight);
        } else {
            speculation->first++;
            speculation->count--;
        }
        count -= weight;
        result = etm_follower_take(follower, &certain);
    }
    if (result != 0)
        etm_speculation_restart(speculation, 0);
    return result;
}

static int commit(struct etm_speculation *speculation, struct etm_follower *follower,
                  uint64_t count)
{
    uint64_t known = MIN(count, speculation->depth);
    int result = 0;
    if (known) {
        uint64_t final = known - !speculation->holds_committed;
        speculation->depth -= known;
        speculation->holds_committed = true;
        result = pass_on(speculation, follower, final);
    }
    return result == 0 && known < count ? ETM_OUT_OF_STEP : result;
}

int etm_speculation_flush(struct etm_speculation *speculation, struct etm_follower *follower)
{
    bool held = speculation->holds_committed;
    speculation->holds_committed = false;
    return pass_on(speculation, follower, held);
}

static int cancel(struct etm_speculation *speculation, const struct etm_config *config,
                  uint32_t count)
{
    if (count > speculation->depth)
        return ETM_OUT_OF_STEP;
    speculation->depth -= count;
    while (count) {
        struct etm_packet *newest = packet_at(speculation, speculation->count - 1);
        uint32_t weight = weight_of(newest, config);
        if (weight <= count)
            speculation->count--;
        else if (newest->kind == ETM_ATOMS)
            newest->atoms.count -= count;
        else
            newest->count -= count;
        count -= MIN(weight, count);
    }
    return 0;
}

/* Inverts the newest atom. Addresses after it lay on the wrong path. */
static int mispredict(struct etm_speculation *speculation)
{
    for (uint32_t index = speculation->count; index-- > 0;) {
        struct etm_packet *packet = packet_at(speculation, index);
        if (packet->kind == ETM_ADDRESS)
            packet->kind = ETM_CONTEXT;
        if (packet->kind == ETM_ATOMS) {
            packet->atoms.bits ^= 1U << (packet->atoms.count - 1);
            packet->inverted ^= 1U << (packet->atoms.count - 1);
        }
        if (packet->kind == ETM_ATOMS || packet->kind == UNSEEN)
            return 0;
    }
    return ETM_OUT_OF_STEP;
}

/* Elements past the trace unit's greatest depth are committed without a packet to say so. */
static int add(struct etm_speculation *speculation, struct etm_follower *follower,
               const struct etm_packet *packet)
{
    uint32_t weight = weight_of(packet, follower->config);
    uint32_t limit = follower->config->max_speculation;
    if (!speculation->count && (!weight || !limit))
        return etm_follower_take(follower, packet);
    int result = append(speculation, packet, weight);
    if (result != 0 || speculation->depth <= limit)
        return result;
    return commit(speculation, follower, speculation->depth - limit);
}

/* An address corrects any earlier one for the same target. */
static int add_address(struct etm_speculation *speculation, struct etm_follower *follower,
                       const struct etm_packet *packet)
{
    for (uint32_t index = speculation->count; index-- > 0;) {
        struct etm_packet *earlier = packet_at(speculation, index);
        if (weight_of(earlier, follower->config) || earlier->kind == ETM_TRACE_ON ||
            earlier->kind == ETM_TRANSACTION_FAILURE)
            break;
        if (earlier->kind == ETM_ADDRESS) {
            earlier->kind = ETM_CONTEXT;
            break;
        }
    }
    return add(speculation, follower, packet);
}

/* This is two elements, and a Cancel of the exception leaves the target. */
static int add_exception_at_target(struct etm_speculation *speculation,
                                   struct etm_follower *follower, struct etm_packet packet)
{
    packet.kind = ETM_ADDRESS;
    int result = add_address(speculation, follower, &packet);
    packet.kind = ETM_EXCEPTION_ADDRESS;
    return result ?: add(speculation, follower, &packet);
}

int etm_speculation_take(struct etm_speculation *speculation, struct etm_follower *follower,
                         const struct etm_packet *packet)
{
    struct etm_packet atoms = {.kind = ETM_ATOMS, .atoms = packet->atoms};
    int result = 0;
    switch (packet->kind) {
    case ETM_IGNORED:
    case ETM_ASYNC:
        return 0;
    case ETM_COMMIT:
        return follower->config->max_speculation ? commit(speculation, follower, packet->count) : 0;
    case ETM_CANCEL:
        return cancel(speculation, follower->config, packet->count);
    case ETM_MISPREDICT:
        if (atoms.atoms.count)
            result = add(speculation, follower, &atoms);
        result = result ?: cancel(speculation, follower->config, packet->count);
        return result ?: mispredict(speculation);
    case ETM_ADDRESS:
        return add_address(speculation, follower, packet);
    case ETM_EXCEPTION_AT_TARGET:
        return add_exception_at_target(speculation, follower, *packet);
    default:
        return add(speculation, follower, packet);
    }
}

int etm_speculation_restart(struct etm_speculation *speculation, uint32_t unseen)
{
    speculation->count = 0;
    speculation->depth = 0;
    speculation->holds_committed = false;
    struct etm_packet packet = {.kind = UNSEEN, .count = unseen};
    return unseen ? append(speculation, &packet, unseen) : 0;
}

void etm_speculation_finish(struct etm_speculation *speculation)
{
    free(speculation->packets);
    *speculation = (struct etm_speculation){0};
}
