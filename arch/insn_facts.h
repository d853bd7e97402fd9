/* What a search for code needs to know of an instruction, beyond its class. */
#pragma once

#include "arch/insn.h"

enum insn_trait {
    TRAIT_PADDING = 1 << 0,  /* fills the space between functions */
    TRAIT_ODD = 1 << 1,      /* compilers all but never emit it, so it suggests data */
    TRAIT_OPENER = 1 << 2,   /* functions commonly start with it */
    TRAIT_ACCESS = 1 << 3,   /* reads or writes the data at `reference` */
    TRAIT_ADDRESS = 1 << 4,  /* computes the address `reference` */
    TRAIT_CONSTANT = 1 << 5, /* loads or stores `constant`, which may be an address */
};

struct insn_facts {
    struct insn insn;
    uint64_t reference;
    uint32_t constant;
    uint8_t traits; /* enum insn_trait */
};

/* The same contract as insn_classify(). */
bool insn_examine(enum isa isa, const uint8_t *bytes, size_t available, uint64_t address,
                  struct insn_facts *facts);

enum {
    INSN_MAX_RUN = 56
};

/* An instruction that branches, pads, is odd, or has a reference. */
struct insn_note {
    uint8_t at, size;
    uint8_t class, traits; /* without TRAIT_OPENER and TRAIT_CONSTANT */
    int32_t distance;      /* from its end to its target or reference, if it has one */
};

/* Instructions in a row. */
struct insn_run {
    size_t size;
    uint64_t starts; /* a bit for the offset of each */
    size_t note_count;
    struct insn_note notes[INSN_MAX_RUN];
};

/* Several times as quick as insn_examine(), but it may stop early, even at once. It takes no
 * instruction that starts at or past `limit` or INSN_MAX_RUN. */
void insn_scan(enum isa isa, const uint8_t *bytes, size_t available, size_t limit,
               struct insn_run *run);

static inline bool insn_falls_through(const struct insn *insn)
{
    return !(1U << insn->class &
             (1U << INSN_JUMP | 1U << INSN_INDIRECT_JUMP | 1U << INSN_RETURN | 1U << INSN_STOP));
}

/* Whether control leaves, and may or may not come back to the next instruction. */
static inline bool insn_may_resume(const struct insn *insn)
{
    return insn->class == INSN_CALL || insn->class == INSN_INDIRECT_CALL || insn->class == INSN_FAR;
}

/* An instruction on a path through the code. */
struct insn_step {
    const uint8_t *bytes;
    uint64_t address;
    uint8_t size;
};

/* Arm i is at base + (entry i << shift). */
struct jump_table {
    uint64_t address, base, count;
    uint8_t entry_size, shift;
    bool is_signed;
};

/* Recognizes the dispatch of a switch statement, with its bounds check. `path` starts at the
 * indirect jump and goes back through the instructions that led to it. */
bool insn_find_jump_table(enum isa isa, const struct insn_step *path, size_t length,
                          struct jump_table *table);

/* Whether the code is a PLT entry, and the address of the slot through which it jumps. */
bool insn_find_stub_slot(enum isa isa, const uint8_t *bytes, size_t available, uint64_t address,
                         uint64_t *slot);
