/* What the heap checker shares with the supervisor, which finds it by name in the target, and with
 * the agent. Addresses are the target's. HEAP_CONTROL_VERSION stands for the whole layout. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define HEAP_LIBRARY "libhwcov-heap.so"
#define HEAP_CONTROL_SYMBOL "hwcov_heap_control"
#define HEAP_OPTIONS_VARIABLE "HWCOV_HEAP"

/* Stacks name the checker's functions as AddressSanitizer names its own, because tools such as
 * ClusterFuzz and CASR skip those frames by name. C++'s operators have no prefix there. */
#define HEAP_INTERCEPTOR_PREFIX "__interceptor_"

static inline bool heap_is_interceptor(const char *symbol)
{
    return symbol && !(symbol[0] == '_' && symbol[1] == 'Z');
}

/* From Linux 6.13. */
#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102
#define MADV_GUARD_REMOVE 103
#endif

enum {
    HEAP_CONTROL_VERSION = 4,
    HEAP_STACK_FRAMES = 64,
    HEAP_LIFETIME_SLOTS = 1 << 12,
    HEAP_KEPT_PAGES = 1 << 13, /* each may take one of the process's mappings */
    /* The si_code of a SIGSEGV that stands for a failed inline check. */
    HEAP_BAD_READ = 0x4801,
    HEAP_BAD_WRITE,
};

enum heap_status {
    HEAP_NOT_STARTED,
    HEAP_ACTIVE,
    HEAP_OWN_ALLOCATOR, /* the program's malloc() does not lead to the checker */
    HEAP_NO_ROOM,       /* no address space could be reserved */
};

/* How pages between blocks, and freed ones, are kept from the program. */
enum heap_fence {
    HEAP_FENCE_REGIONS,
    HEAP_FENCE_MAPPINGS,
    HEAP_FENCE_NONE, /* translated code checks the shadow */
};

/* Getting a page from the kernel and giving it back costs twice as much as protecting it. So the
 * page of a granule in which a small block lies, a quarter of the way in, is kept between runs. */
enum heap_page {
    HEAP_PAGE_GUARDED,
    HEAP_PAGE_WANTED, /* this run has had a use for it */
    HEAP_PAGE_KEPT,   /* open as a run starts; mprotect() closes its granule */
};

/* The shadow has one of these for each granule of the arena. An access that starts in a granule
 * is good if it lies within these addresses. Both are zero where no block lives. */
struct heap_bounds {
    uint64_t start, end;
};

/* What a run tells the supervisor. */
struct heap_news {
    uint32_t reached_limit;
    uint8_t lifetimes[HEAP_LIFETIME_SLOTS]; /* by a hash of the allocating and the freeing site */
};

enum heap_kind {
    HEAP_NO_FINDING,
    HEAP_OVERFLOW,
    HEAP_USE_AFTER_FREE,
    HEAP_NEGATIVE_SIZE,
    HEAP_DOUBLE_FREE,
    HEAP_BAD_FREE,
    HEAP_WRONG_RELEASE,
    HEAP_WRONG_SIZE,
    HEAP_LEAK,
    HEAP_KIND_COUNT,
};

/* AddressSanitizer's name, which also names buckets; NULL for what is no finding. */
static inline const char *heap_kind_name(uint32_t kind)
{
    static const char *const names[HEAP_KIND_COUNT] = {
        [HEAP_OVERFLOW] = "heap-buffer-overflow",
        [HEAP_USE_AFTER_FREE] = "heap-use-after-free",
        [HEAP_NEGATIVE_SIZE] = "negative-size-param",
        [HEAP_DOUBLE_FREE] = "double-free",
        [HEAP_BAD_FREE] = "bad-free",
        [HEAP_WRONG_RELEASE] = "alloc-dealloc-mismatch",
        [HEAP_WRONG_SIZE] = "new-delete-type-mismatch",
        [HEAP_LEAK] = "memory-leak",
    };
    return kind < HEAP_KIND_COUNT ? names[kind] : NULL;
}

/* Innermost first. Each address lies within its instruction: a return address less one. */
struct heap_stack {
    uint64_t depth;
    uint64_t frames[HEAP_STACK_FRAMES];
};

/* What ends a process. It is whole before the report is printed. */
struct heap_finding {
    uint32_t kind; /* enum heap_kind */
    uint16_t writes;
    uint16_t is_late; /* `stack` is where a write was found, not where it was made */
    uint64_t address;
    uint64_t size;                    /* of the access, or as the program gave it */
    uint64_t block_start, block_size; /* 0 if no block is near */
    struct heap_stack stack;          /* of leaks: where the first was allocated */
    struct heap_stack allocated, freed;
};

/* Where the address lies, in the words "`distance` bytes ... the block". */
static inline const char *heap_finding_side(const struct heap_finding *finding, uint64_t *distance)
{
    *distance = finding->address - finding->block_start;
    if (finding->address < finding->block_start) {
        *distance = -*distance;
        return "to the left of";
    }
    if (*distance < finding->block_size)
        return "inside of";
    *distance -= finding->block_size;
    return "to the right of";
}

typedef long heap_system_call(long, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);

struct heap_control {
    uint32_t version;
    uint32_t status; /* enum heap_status */
    uint32_t fence;  /* enum heap_fence */
    uint32_t granule_shift;
    uint64_t arena, arena_size; /* whole granules */
    uint64_t frontier;          /* no address from here on has been handed out */
    uint64_t shadow;            /* a struct heap_bounds for each granule */
    uint64_t mapped_size;       /* of the arena, the shadow and all the checker's tables */
    uint64_t end_run;    /* void (void): checks slack and leaks of a run that ends without exit() */
    uint64_t copy_input; /* input_copy() of shadow/input.h */

    /* The rest is the agent's to set. */
    uint64_t news; /* a struct heap_news */
    uint64_t counts_lifetimes;
    /* If not 0, the frontier at the entry point. The agent closes what lies above after each run.
     * Below, a snapshot has to be able to undo every change. */
    uint64_t fresh_start;
    /* Earlier runs used addresses up to here. Those are guarded, or if there are no guards, stale.
     */
    uint64_t used_end;
    /* For changes from `fresh_start` on: a heap_system_call that the agent does not see. */
    uint64_t system_call;
    /* With guard regions: an enum heap_page for each of HEAP_KEPT_PAGES granules from
     * `fresh_start`, which lasts from run to run. */
    uint64_t pages;
    uint64_t bad_size; /* of the access that failed an inline check */

    struct heap_finding finding; /* the checker's */
};

enum heap_repeat {
    HEAP_ONCE,
    HEAP_REPEATED,
    HEAP_SEARCHING, /* repeated until a match, so only the first access is certain */
};

/* One access of an instruction. It may miss its block by `margin` bytes. */
struct heap_access {
    uint8_t size, margin;
    uint8_t writes : 1;
    uint8_t repeat : 2; /* enum heap_repeat */
    /* If `element_size` is not 0, only the elements whose top bit is set in the vector register
     * `mask` are accessed. */
    uint8_t mask : 5;
    uint8_t element_size;
};

/* Translated code passes an access to the agent as one word. */
union heap_access_word {
    struct heap_access access;
    uint32_t word;
};
