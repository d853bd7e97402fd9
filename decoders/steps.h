/* What makes a decoder fast: a table from (state, token) to the next state, with a counter that
 * stands for all the edges on the way. The decoder gives the numbers their meaning: a state is
 * usually a block's id, and a token a packet's outcomes or its address. */
#pragma once

#include "decoders/tally.h"

enum {
    STEP_MAX_EDGES = 64
};

struct step {
    uint64_t token;
    uint32_t state; /* never 0, which marks a free entry */
    uint32_t next;
    /* Since the last collection. Without edges it is never 0, so that it is not visited. */
    uint64_t count;
    uint32_t record; /* see steps_record() */
    uint32_t note;   /* the decoder's own */
};

/* What a step stands for. */
struct step_record {
    uint32_t hash;
    uint16_t edge_count, extra_count;
    uint32_t words[]; /* the ids of the edges, then words that are the decoder's own */
};

/* Zero it, then call steps_clear(). */
struct steps {
    struct step *table; /* open addressing */
    uint32_t mask;      /* makes a hash the offset of an entry, in bytes */
    uint32_t used;
    struct step **taken, **taken_end; /* the entries with edges whose count is not zero */
    VEC(uint32_t) records;
};

static inline uint32_t steps_mix(uint64_t number)
{
    return number * 0x9e3779b97f4a7c15 >> 32;
}

static inline uint32_t steps_hash(uint32_t state, uint64_t token)
{
    return steps_mix(token) + state * 5 * (uint32_t)sizeof(struct step);
}

static inline struct step *steps_home(const struct steps *steps, uint32_t hash)
{
    return (struct step *)((char *)steps->table + (hash & steps->mask));
}

/* As steps_find(), for a decoder with a hash of its own. */
static inline struct step *steps_probe(const struct steps *steps, uint32_t hash, uint32_t state,
                                       uint64_t token)
{
    for (;; hash += sizeof(struct step)) {
        struct step *step = steps_home(steps, hash);
        if (LIKELY(step->state == state && step->token == token))
            return step;
        if (!step->state)
            return NULL;
    }
}

/* NULL if it is not known. Borrowed until the next is added. */
static inline struct step *steps_find(const struct steps *steps, uint32_t state, uint64_t token)
{
    return steps_probe(steps, steps_hash(state, token), state, token);
}

/* Counts the step's edges once more. */
static inline void steps_take(struct steps *steps, struct step *step)
{
    *steps->taken_end = step;
    steps->taken_end += step->count++ == 0;
}

/* The index is good until the steps are cleared; the pointer until the next is added. */
static inline const struct step_record *steps_record(const struct steps *steps, uint32_t index)
{
    return (const struct step_record *)&steps->records.items[index];
}

/* Adds a step, of which `token`, `state`, `next` and `note` are read. `words` holds the ids of its
 * edges, then the extra words. NULL, with the error set, if memory ran out. */
struct step *steps_add(struct steps *steps, const struct step *step, uint32_t hash,
                       const uint32_t *words, size_t edge_count, size_t extra_count);
/* Moves the counts to the tally. */
void steps_flush(struct steps *steps, struct tally *tally);
/* Moves the counts straight to a map. */
void steps_flush_to_map(struct steps *steps, const struct tally *tally, uint8_t *map);
/* Forgets all steps and counts. */
int steps_clear(struct steps *steps);
void steps_finish(struct steps *steps);
