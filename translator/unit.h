/* A unit is what is translated at once: the code that direct branches reach from one address,
 * mostly a function. It keeps the compiler's order, and so its fall-through paths.
 *
 * Discovery is ahead of execution, so it may run into data. That is no error: bytes that do not
 * decode become a node that faults only if it is reached. */
#pragma once

#include "translator/decode_cache.h"
#include "translator/translator.h"

enum {
    UNIT_REACH = 64 << 10 /* a unit lies within this many bytes around its entry */
};

struct node {
    struct instruction op;
    bool is_invalid;
    bool is_label;  /* something other than the instruction before leads here */
    bool is_target; /* of a branch of the unit */
    bool is_fallen_into;
    bool may_change_code; /* a store, in a mutable unit */
    uint64_t edge_from;   /* the branch whose taken edge has its code just before, or 0 */
    uint64_t edge_code, code, return_landing;
    uint64_t body;          /* of a label: where other code enters it */
    uint64_t past_redirect; /* where the original goes on, if the function is redirected */
};

struct unit {
    const struct region *region;
    struct decode_cache *decoded;
    uint64_t entry;
    struct range readable; /* what `bytes` holds */
    const uint8_t *bytes;
    struct range linkable; /* the same kind of code: branches to it need no look-up */
    bool is_mutable;       /* the code can change, so it compares itself with the original */
    bool in_scope;
    bool uses_scratch;      /* some instruction may use SCRATCH_SECOND */
    VEC(struct node) nodes; /* sorted */
    struct range reach;
    uint64_t starts[UNIT_REACH / 64]; /* a bit for each node, by its distance from reach.start */
    uint16_t ranks[UNIT_REACH / 64];  /* the nodes before each word of those */
};

bool region_in_scope(const struct region *region, uint64_t pc);
/* The addresses around `pc` that are all in scope, or all out of it. */
struct range region_scope_run(const struct region *region, uint64_t pc);

/* Fills `nodes`, stopping at code that `translated` has already; it may be NULL. */
int unit_discover(struct unit *unit, const struct catalog_view *translated);
struct node *unit_find(const struct unit *unit, uint64_t pc);
/* Whether code from `pc` on may read one of `flags` before it writes it. */
bool unit_flags_are_live(const struct unit *unit, uint64_t pc, uint16_t flags);
