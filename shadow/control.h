/* What the heap checker shares with the supervisor, which finds it by name in the target. */
#pragma once

#include <stdint.h>

#define HEAP_LIBRARY "libhwcov-heap.so"
#define HEAP_CONTROL_SYMBOL "hwcov_heap_control"
#define HEAP_OPTIONS_VARIABLE "HWCOV_HEAP"

enum {
    HEAP_CONTROL_VERSION = 1
};

enum heap_status {
    HEAP_NOT_STARTED,
    HEAP_ACTIVE,
    HEAP_OWN_ALLOCATOR, /* the program's malloc() does not lead to the checker */
    HEAP_NO_ROOM,       /* no address space could be reserved */
};

/* The shadow has one of these for each granule of the arena. An access that starts in a granule
 * is good if it lies within these addresses. Both are zero where no block lives. */
struct heap_bounds {
    uint64_t start, end;
};

struct heap_control {
    uint32_t version;
    uint32_t status; /* enum heap_status */
    uint64_t arena, arena_size;
    uint64_t granule_shift;
    struct heap_bounds *shadow;
    /* Checks slack and leaks, for a run that ends without exit(). */
    void (*end_run)(void);

    /* Set by the supervisor: counters for pairs of an allocating and a freeing site. */
    uint8_t *lifetime_map;
    uint64_t lifetime_slots;
};
