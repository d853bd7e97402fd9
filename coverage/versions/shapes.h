/* What a module's functions look like, apart from where the linker has put things. */
#pragma once

#include "coverage/analysis/analysis.h"

/* Something that a function has, and that its next version is likely to have too. */
struct feature {
    uint32_t hash;
    uint32_t weight;
};

/* A call of another function, a jump to it, or the taking of its address. */
struct link {
    uint32_t function, block; /* indexes; the block is the caller's */
};

struct shape {
    uint64_t code;         /* a hash of its instructions, but not of which functions they call */
    struct range features; /* indexes; sorted by hash */
    uint32_t weight;       /* of all those */
    struct range links;    /* indexes, in the order of the code */
    struct range callers, callees; /* indexes in `neighbours`; sorted, each once */
};

/* Both are 0 for padding, and leave out where the block leads. */
struct block_shape {
    uint64_t exact;
    uint64_t loose; /* without registers and stack offsets, which any change may shift */
};

/* Must not move, as the analysis points to the profile. */
struct shapes {
    struct profile profile; /* with no runs, so that the cut into blocks depends on none */
    struct analysis analysis;
    const struct module_analysis *module;
    struct shape *functions;    /* as many as the module has */
    struct block_shape *blocks; /* the same */
    VEC(struct feature) features;
    VEC(struct link) links;
    VEC(uint32_t) neighbours;
};

enum {
    FEATURE_WEIGHT_TEXT = 8 /* only a string weighs as much */
};

/* Finish `shapes` whatever the result. */
int shapes_init(struct shapes *shapes, const struct module *module);
void shapes_finish(struct shapes *shapes);

/* From 0, for no feature in common, to 1. */
double shapes_similarity(const struct shapes *ours, uint32_t our_function,
                         const struct shapes *theirs, uint32_t their_function);

static inline uint64_t shape_mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15 + 1;
    return hash ^ hash >> 32;
}
