/* Straight runs of code, each classified once. */
#pragma once

#include "base/table.h"
#include "image/space.h"

enum {
    /* Classes of a block's end, after those of enum insn_class. */
    BLOCK_NO_CODE = 16, /* `last` has no code, or only part of an instruction */
    BLOCK_INVALID,      /* the bytes at `last` are no instruction */
    BLOCK_DECODER_CLASS /* the first that a classifier may give a meaning of its own */
};

/* Like insn_classify(), which is the default. Any class but INSN_OTHER ends a block. */
typedef bool (*block_classifier)(enum isa isa, const uint8_t *bytes, size_t available,
                                 uint64_t address, struct insn *insn);

struct block {
    uint64_t start;
    uint64_t last;          /* the address of the instruction that ends it */
    uint64_t target;        /* of that instruction, if it is direct */
    uint32_t successors[2]; /* private: see blocks_follow() */
    uint8_t size;           /* of that instruction */
    uint8_t class;
    uint8_t isa;
};

/* Fill in the first group and zero the rest. */
struct blocks {
    const struct space *space;
    block_classifier classify; /* or NULL */

    VEC(struct block) list; /* by id; 0 is no block's id */
    struct table ids;
    bool met_missing_code; /* so some answers may change if the space grows */
};

/* The id of the block that starts at `address`, below 16 million; or an error. Every address
 * has a block, if only one that ends at once with BLOCK_NO_CODE. */
int blocks_find(struct blocks *blocks, uint64_t address, enum isa isa);
/* The same, quicker, for the block at the target of block `id`, or else the one after it. */
int blocks_follow(struct blocks *blocks, uint32_t id, bool taken);

/* Borrowed until the next block is found. */
static inline const struct block *blocks_at(const struct blocks *blocks, uint32_t id)
{
    return &blocks->list.items[id];
}

void blocks_clear(struct blocks *blocks);
void blocks_finish(struct blocks *blocks);
