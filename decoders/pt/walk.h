/* What one packet does to the flow, worked out by walking the code. The result depends only on
 * the state and the packet, so it is kept as a step, and the walk is not made twice. */
#pragma once

#include "decoders/flow.h"

enum {
    PT_RETURN_STACK_SIZE = 64, /* as in hardware */
    PT_STEP_OUTCOMES = 6,      /* the most in one step */
};

/* A state is the id of the block where the flow goes on, or one of these. */
enum pt_state {
    PT_BLOCK_MASK = (1 << 24) - 1,
    /* With a block: a FUP has only reported this position. Tracing may yet prove to be off, under
     * errata BDM70 and APL12. */
    PT_UNCONFIRMED = 1 << 24,
    PT_OFF = (1 << 25) - 4,
    PT_INTERRUPTED, /* after a FUP, whose TIP or TIP.PGD follows */
    PT_OVERFLOWED,
    PT_BLIND, /* in code that the space does not have */
};

enum pt_input {
    PT_INPUT_OUTCOMES, /* the token is as in a TNT */
    PT_INPUT_TIP,      /* this and the rest: the token is an IP */
    PT_INPUT_ENABLE,
    PT_INPUT_DISABLE, /* 0 stands for no IP */
    PT_INPUT_FUP,
    PT_INPUT_POSITION,   /* the FUP in PSB+ */
    PT_INPUT_RETURNED,   /* the target of a compressed return */
    PT_INPUT_EIGHT_TNTS, /* the token is their bytes, the first lowest */
    PT_INPUT_STATUS,     /* a FUP that tells where something happened, which left the flow alone */
    PT_INPUT_PAGING,     /* a PIP; the token is 0 */
};

enum {
    PT_INPUT_SHIFT = 25,
    PT_ISA_SHIFT = 29,
};

/* What steps are looked up by, with the token. `isa` is that of the code at the token. */
static inline uint32_t pt_key(uint32_t state, enum pt_input input, enum isa isa)
{
    return state | input << PT_INPUT_SHIFT | isa << PT_ISA_SHIFT;
}

/* Steps are hashed by the address of their state, not its number. After a packet with an IP, the
 * next look-up then need not wait for this one's result. */
static inline uint32_t pt_block_hash(uint64_t address, bool is_unconfirmed)
{
    return steps_mix(is_unconfirmed ? ~address : address);
}

static inline uint32_t pt_state_hash(const struct flow *flow, uint32_t state)
{
    return state < PT_OFF ? pt_block_hash(blocks_at(&flow->blocks, state & PT_BLOCK_MASK)->start,
                                          state & PT_UNCONFIRMED)
                          : 0;
}

static inline uint32_t pt_step_hash(uint32_t state_hash, enum pt_input input, uint64_t token)
{
    return input == PT_INPUT_OUTCOMES ? state_hash + (uint32_t)token * 0x2545f4a1
                                      : 2 * state_hash + steps_mix(token);
}

/* In the key of a step whose walk did not use up the packet. Its next state is the block where it
 * stopped. The note of any other step is the pt_state_hash() of the next state. */
#define PT_KEY_STOPS (1U << 31)

/* The note of a step that stops: one of these, added to the outcomes that are left. */
enum pt_stop {
    PT_STOP_OUTCOMES = (1 << 24) - 1,
    PT_STOP_RETURN = 1 << 24,   /* an outcome fell to a return */
    PT_STOP_DEFERRED = 2 << 24, /* an outcome fell to a branch that needs a TIP */
    PT_STOP_NO_CODE = 3 << 24,
    PT_STOP_MISMATCH = 4 << 24,
    PT_STOP_BLIND = 5 << 24, /* outcomes of missing code */
};

/* The first extra word of a step's record. The others are the ids of the blocks that end in a
 * call, in order. */
enum pt_effect {
    PT_EFFECT_RETURN = 1, /* after those calls came a return that was not compressed */
    PT_EFFECT_FITS = 2,   /* a packet with an IP came just where the code called for one */
    /* The step is of eight TNTs. Each has 3 bits above this for its number of edges, the first
     * lowest, so that they can be taken back one by one. */
    PT_EFFECT_EIGHT = 4,
};

static inline unsigned pt_effect_shift(unsigned packet)
{
    return 3 + 3 * packet;
}

static inline struct step *pt_find_step(const struct steps *steps, uint32_t hash, uint32_t key,
                                        uint64_t token)
{
    return steps_probe(steps, hash, key, token)
               ?: steps_probe(steps, hash, key | PT_KEY_STOPS, token);
}

/* Walks, and adds the step without taking it. */
int pt_walk(struct flow *flow, uint32_t key, uint64_t token, struct step **step);
/* Walks only to tell the flow's observer. */
int pt_observe(struct flow *flow, uint32_t key, uint64_t token);
