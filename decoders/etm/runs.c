/* A step's token is the position before a run, and its state stands for the run's bytes. `next`
 * and `note` are the two halves of the position after it. */
#include "decoders/etm/runs.h"

#include <string.h>

enum {
    RUN_MAX_SIZE = sizeof(uint32_t),
    /* A run, the header of an address, and eight bytes. */
    LOOK_AHEAD = RUN_MAX_SIZE + 1 + sizeof(uint64_t),
};

static inline uint64_t load(const uint8_t *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof(word));
    return word;
}

/* How many of the first four bytes are atom packets, whose two top bits are set. */
static inline unsigned run_size(uint32_t word)
{
    uint64_t others = ~(word & word << 1) & 0x80808080;
    return __builtin_ctzll(others | 1ULL << (8 * RUN_MAX_SIZE)) / 8;
}

/* One to one, and never 0. It moves the later bytes to where the table's hash sees them. */
static inline uint32_t run_state(uint32_t word, unsigned size)
{
    return __builtin_bswap32((uint32_t)(word & ((1ULL << (8 * size)) - 1)) * 0x9e3779b1);
}

__attribute__((noinline)) static int learn_run(struct etm_follower *follower, uint32_t word,
                                               unsigned size)
{
    struct flow *flow = follower->decoder->context.flow;
    uint64_t start = follower->position;
    flow_begin_step(flow);
    for (unsigned i = 0; i < size; i++) {
        struct etm_packet packet = {.kind = ETM_ATOMS, .atoms = etm_atoms_of(word >> (8 * i))};
        int result = etm_follower_take(follower, &packet);
        if (result < 0)
            return result;
    }
    uint64_t next = follower->position;
    /* A loss must be counted each time. */
    if (next == ETM_NOWHERE)
        return 0;
    return flow_end_step(flow, run_state(word, size), start, (uint32_t)next, next >> 32);
}

/* Gives the size of the packet at `at`, or 0 if it is not an A64 address. */
static inline unsigned read_address(const uint8_t *at, const uint64_t *history, uint64_t *address)
{
    uint64_t payload = load(at + 1);
    switch (*at) {
    case ETM_HEADER_SHORT: {
        bool is_wide = payload & 0x80;
        uint64_t bits = (payload & 0xff00) << 1 | (payload & 0x7f) << 2;
        uint64_t mask = is_wide ? 0x1ffff : 0x1ff;
        *address = (history[0] & ~mask) | (bits & mask);
        return 2 + is_wide;
    }
    case ETM_HEADER_LONG_32:
        *address = (history[0] & ~(uint64_t)UINT32_MAX) | etm_long_address((uint32_t)payload);
        return 1 + sizeof(uint32_t);
    case ETM_HEADER_LONG_64:
        *address = etm_long_address(payload);
        return 1 + sizeof(uint64_t);
    case ETM_HEADER_MATCH ... ETM_HEADER_MATCH + ETM_HISTORY_SIZE - 1:
        *address = history[*at - ETM_HEADER_MATCH];
        return *address & ETM_THUMB ? 0 : 1;
    default:
        return 0;
    }
}

int etm_runs_take(struct etm_follower *follower, struct etm_reader *reader, const uint8_t **cursor,
                  const uint8_t *end)
{
    struct flow *flow = follower->decoder->context.flow;
    uint64_t *history = reader->history, position = follower->position;
    const uint8_t *at = *cursor;
    int result = 0;
    while (end - at >= LOOK_AHEAD && result >= 0) {
        uint32_t word = load(at);
        unsigned size = run_size(word);
        if (LIKELY(size)) {
            struct step *step = steps_find(&flow->steps, run_state(word, size), position);
            if (LIKELY(step)) {
                steps_take(&flow->steps, step);
                position = (uint64_t)step->note << 32 | step->next;
            } else {
                follower->position = position;
                result = learn_run(follower, word, size);
                position = follower->position;
            }
            at += size;
            if (*at >= ETM_HEADER_ATOMS || result < 0)
                continue;
        }
        uint64_t address;
        size = read_address(at, history, &address);
        if (!size)
            break;
        at += size;
        history[2] = history[1];
        history[1] = history[0];
        history[0] = address;
        if ((position & ETM_TAG_MASK) == ETM_AFTER_INDIRECT)
            result =
                flow_count(flow, position - ETM_AFTER_INDIRECT, address, EDGE_INDIRECT, ISA_A64);
        position = address;
    }
    follower->position = position;
    *cursor = at;
    return MIN(result, 0);
}
