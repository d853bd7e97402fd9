/* Follows the code along the elements of a trace that are known to have happened. */
#pragma once

#include "decoders/etm/aarch32.h"

/* A position is an address, with one of these in its two low bits. */
enum etm_position_tag {
    ETM_AT_ADDRESS,
    ETM_AFTER_INDIRECT, /* the address is the branch's, and its target will make an edge */
    ETM_AFTER_RETURN,   /* the same, but it will not */
    ETM_NOWHERE,
    ETM_TAG_MASK = 3,
};

enum {
    ETM_RETURN_STACK_SIZE = 16, /* a trace unit has at most 15 entries */
    /* A result: the trace contradicts itself, and nothing is sure until the next sync point. */
    ETM_OUT_OF_STEP = 1,
};

/* Fill in the first group, zero the rest, and call etm_follower_stop(). */
struct etm_follower {
    const struct decoder *decoder;
    const struct etm_config *config;

    uint64_t position;
    enum etm_state state;
    struct etm_aarch32 aarch32;
    /* From a Trace Info to the next address, the trace unit's return stack stays empty. */
    bool return_stack_rests;
    uint8_t return_count, return_top;
    uint64_t returns[ETM_RETURN_STACK_SIZE];
};

/* Forgets where the flow is. */
int etm_follower_stop(struct etm_follower *follower);
void etm_follower_finish(struct etm_follower *follower);
/* 0, ETM_OUT_OF_STEP or an error. Packets that say nothing about the flow are ignored.
 * ETM_EXCEPTION_AT_TARGET must come as an address and an exception. */
int etm_follower_take(struct etm_follower *follower, const struct etm_packet *packet);

/* A block_classifier that ends blocks at whatever may take an atom. */
bool etm_classify(enum isa isa, const uint8_t *bytes, size_t available, uint64_t address,
                  struct insn *insn);
