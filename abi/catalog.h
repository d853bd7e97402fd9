/* A program's translations and probes, and the tables that lead to them. The supervisor writes the
 * catalog and the code areas, which are read-only in the target. */
#pragma once

#include "abi/findings.h"

/* ---- Look-up tables, private to each process, at an address that fits 31 bits. ---- */

enum entrance {
    ENTRANCE_RETURN,
    ENTRANCE_JUMP,
    LANDING_KINDS,
    ENTRANCE_CALL = LANDING_KINDS,
    ENTRANCE_BODY,
    ENTRANCE_KINDS,
};

enum {
    LOOKUP_SLOTS = 1 << 16,
    LOOKUP_SAMPLE_PERIOD = 4000,
    LOOKUP_ALIGNMENT = 2 << 20,
};

/* `first` is indexed by the low bits of an address, and its landing checks the rest. */
struct lookup_tables {
    uint64_t first[LANDING_KINDS][LOOKUP_SLOTS];
    struct lookup_pair {
        uint64_t negated_pc, landing;
    } second[LANDING_KINDS][LOOKUP_SLOTS];
};

static inline unsigned lookup_second_slot(uint64_t pc)
{
    return (uint16_t)(pc + __builtin_bswap32((uint32_t)pc));
}

/* ---- The catalog of one program: its translations and probes. ---- */

enum block_flag {
    BLOCK_IN_SCOPE = 1,
    BLOCK_UNTRACEABLE = 2, /* in scope, but no longer the code of its file */
    BLOCK_GUARDED = 4,     /* the CPU would check that an indirect branch may land here */
};

struct block {
    uint64_t pc;
    uint32_t region, next;
    uint64_t entrances[ENTRANCE_KINDS]; /* 0 until emitted */
    uint32_t slot;                      /* numbering_target() */
    uint32_t flags;
    uint32_t probe; /* in native code: its index plus 1. The body then steps over it. */
    /* 0 unless a function is redirected here. In translated code: from the body to the original. */
    int32_t past_redirect;
};

/* With this in its top bits, the address of a redirected function calls the original. Such a call
 * misses every look-up, and so comes to the agent. Only for translated code. A 32-bit pointer has
 * no bits to spare, and is the address of the function's block instead. */
#define ORIGINAL_TAG (0x6877ULL << 48)
#define ORIGINAL_TAG_MASK (0xffffULL << 48)

/* Ties emitted code to the original. A point is a whole original state, or else a partial one
 * where emitted code may fault. The other flags say what to take back from the thread's head. */
enum point_flag {
    POINT_PARTIAL = 1,
    POINT_FIRST_SAVED = 2,
    POINT_SECOND_SAVED = 4,
    POINT_IN_PLACE = 8, /* only a fault goes back to `pc`; a signal's handler returns right here */
    POINT_BEFORE_CALL = 16, /* a fault here is the stub's own, and the system call is to be made */
    POINT_SPARE_SHIFT = 5,  /* above: a register's number plus 1, saved in spare[0] */
};

struct code_point {
    uint32_t offset, flags;
    uint64_t pc;
};

enum {
    AREA_COUNT = 2,
    CATALOG_BUCKETS = 1 << 20,
    PATCH_CAPACITY = 1024,
    HIDING_CAPACITY = 64,
};

/* A system call of native code that has a stub. The rest is as in the supervisor's struct patch. */
struct patched_call {
    uint64_t pc, jump, covered, covered_copy;
};

/* A mapping of the forkserver has got its first patch, or lost them all. */
struct hiding_change {
    struct range code;
    uint32_t hides;
};

struct catalog {
    uint32_t point_counts[AREA_COUNT];
    uint32_t patch_count, hiding_count;
    struct hiding_change hidings[HIDING_CAPACITY];
    struct patched_call patches[PATCH_CAPACITY];
    uint32_t buckets[CATALOG_BUCKETS]; /* an index plus 1 */
};

/* Where the parts of a catalog lie, in one side's memory. */
struct catalog_layout {
    uint64_t catalog, blocks, probes, points[AREA_COUNT];
};

/* The same, for that side's own use. */
struct catalog_view {
    struct catalog *catalog;
    struct block *blocks;
    struct probe_site *probes;
    struct code_point *points[AREA_COUNT]; /* sorted */
};

static inline struct catalog_view catalog_view_of(const struct catalog_layout *layout)
{
    struct catalog_view view = {(struct catalog *)layout->catalog, (struct block *)layout->blocks,
                                (struct probe_site *)layout->probes};
    for (unsigned area = 0; area < AREA_COUNT; area++)
        view.points[area] = (struct code_point *)layout->points[area];
    return view;
}

static inline uint32_t catalog_patch_count(const struct catalog *catalog)
{
    return __atomic_load_n(&catalog->patch_count, __ATOMIC_ACQUIRE);
}

/* Neighbours in the code are neighbours here, as the translator asks for one after the other. */
static inline uint32_t *catalog_bucket(const struct catalog_view *view, uint64_t pc)
{
    return &view->catalog
                ->buckets[(pc / 16 + ((pc >> 20) * 0x9e3779b97f4a7c15ULL >> 40)) % CATALOG_BUCKETS];
}

static inline struct block *catalog_find(const struct catalog_view *view, uint32_t region,
                                         uint64_t pc)
{
    /* Pairs with the supervisor's release, which publishes a block and the code behind it. */
    uint32_t index = __atomic_load_n(catalog_bucket(view, pc), __ATOMIC_ACQUIRE);
    for (; index; index = view->blocks[index - 1].next) {
        struct block *block = &view->blocks[index - 1];
        if (block->pc == pc && block->region == region)
            return block;
    }
    return NULL;
}
